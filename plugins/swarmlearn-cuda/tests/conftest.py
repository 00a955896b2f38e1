"""Tests run on the GPU where there is one, and else under Triton's interpreter."""

import os

import numpy as np
import pytest
import torch

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"  # Triton reads this when it is imported.
torch.set_num_threads(1)


@pytest.fixture(autouse=True)
def _tensor_core_precision(monkeypatch):
    """Make the interpreter drop the bits that tensor cores drop from a "tf32" product's factors."""
    from triton.runtime.interpreter import InterpreterBuilder, TensorHandle

    exact = InterpreterBuilder.create_dot

    def truncated(factor):
        bits = np.ascontiguousarray(factor.data).view(np.int32) & -0x2000
        return TensorHandle(bits.view(np.float32), factor.dtype)

    def create_dot(builder, left, right, sums, precision, *rest):
        if precision.name == "TF32":
            left, right = truncated(left), truncated(right)
        return exact(builder, left, right, sums, precision, *rest)

    monkeypatch.setattr(InterpreterBuilder, "create_dot", create_dot)
