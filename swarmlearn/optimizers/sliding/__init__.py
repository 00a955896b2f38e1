"""The parts of `~swarmlearn.optimizers.VSL`."""
