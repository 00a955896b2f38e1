"""Optimizers that wrap another, which works by ask and tell, and add one thing to it."""
