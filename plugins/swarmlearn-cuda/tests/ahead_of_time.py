"""Compile every kernel that a network launches, with no GPU, and print what each needs as JSON.

    python ahead_of_time.py 90 "20-16-2 relu softmax log_loss" "8-9-1 tanh relu squared_error all"

"all" goes beyond scoring a swarm. The backend's own code makes the launches, so the
specialisations are the real ones.
"""

import json
import re
import subprocess
import sys
import tempfile
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import torch
import triton
from cases import points, problems
from triton.backends.compiler import GPUTarget


def launch(sizes, activation, head, everything):
    problem, _ = problems(2500, sizes, activation, head)
    problem.data_losses(points(problem, 9))
    if not everything:
        return
    point = points(problem, 1)[0]
    if problem.model.differentiable:
        problem.gradient(point)
    layers = problem.last_layers(point[: problem.n_frozen])
    hidden, output = layers.split(point[problem.n_frozen :])
    layer = layers.output_layer(hidden, output)
    layer.newton_system()
    unit = layer.sweep_rows().subproblem(hidden[0], output[:, 0], 1)
    unit.project(np.ones((8, len(layers.center))), 0.1).score(np.ones((16, 9)))
    unit.replace(hidden[0], 1, 0)


def describe(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as file:
        file.write(kernel.asm["cubin"])
        file.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "--dump-resource-usage", file.name]
        usage = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    ptx = kernel.asm["ptx"]
    return {
        "name": kernel.name,
        "shared_bytes": kernel.metadata.shared,
        "registers": int(re.search(r"REG:(\d+)", usage)[1]),
        "spilled_bytes": int(re.search(r"STACK:(\d+)", usage)[1]),
        "tensor_cores": "mma" in ptx,
        "atomics": bool(re.search(r"\s(atom|red)\.", ptx)),
    }


def compiled(network):
    kernels, run = {}, triton.JITFunction.run

    def compile_only(function, *arguments, warmup, **options):
        assert options["enable_fp_fusion"], function
        kernel = run(function, *arguments, warmup=True, **options)
        kernels[kernel.hash] = kernel

    sizes, activation, head, loss, *everything = network.split()
    with (
        patch.object(triton.JITFunction, "run", compile_only),
        patch("swarmlearn_cuda.problem.choose_device", lambda: torch.device("cpu")),
        np.errstate(all="ignore"),  # Nothing runs, so the results are whatever memory held.
    ):
        launch(tuple(map(int, sizes.split("-"))), activation, (head, loss), everything)
    return [describe(kernel) for kernel in kernels.values()]


if __name__ == "__main__":
    capability, *networks = sys.argv[1:]
    triton.runtime.driver.set_active(
        SimpleNamespace(
            get_current_device=lambda: 0,
            get_current_stream=lambda device: 0,
            get_current_target=lambda: GPUTarget("cuda", int(capability), 32),
        )
    )
    print(json.dumps({network: compiled(network) for network in networks}))
