"""Choose the device, and move arrays to and from it."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
import triton
from numpy.typing import NDArray
from torch import Tensor

from swarmlearn.core import Floats

_TF32_CAPABILITY = (8, 0)
# The driver's and cuBLAS's words, when they run out while loading a kernel or making a context.
_OUT_OF_MEMORY = re.compile(r"out[ _]of[ _]memory|ALLOC_FAILED", re.IGNORECASE)


def choose_device() -> torch.device:
    """Give the current GPU, or the CPU if ``TRITON_INTERPRET=1`` asks for the interpreter."""
    if triton.knobs.runtime.interpret:
        return torch.device("cpu")
    if torch.version.hip:  # It answers to torch.cuda too.
        raise RuntimeError(
            f"backend='cuda' needs an NVIDIA GPU, and PyTorch {torch.__version__} is a ROCm build. "
            "Use backend='cpu'."
        )
    if not torch.cuda.is_available():
        raise RuntimeError(
            f"backend='cuda' needs an NVIDIA GPU, and PyTorch {torch.__version__} finds none. "
            "Check the driver, CUDA_VISIBLE_DEVICES and that PyTorch is a CUDA build, "
            "or use backend='cpu'."
        )
    if torch.cuda.get_device_capability() < _TF32_CAPABILITY:
        raise RuntimeError(
            "backend='cuda' needs compute capability 8.0 (Ampere) or later, which "
            f"{torch.cuda.get_device_name()} lacks. Use backend='cpu'."
        )
    return torch.device("cuda", torch.cuda.current_device())


@contextmanager
def memory_for(purpose: str) -> Iterator[None]:
    """Raise ``MemoryError`` if the device runs out. This is also a decorator."""
    try:
        yield
    except RuntimeError as error:
        if not (isinstance(error, torch.OutOfMemoryError) or _OUT_OF_MEMORY.search(str(error))):
            raise
        raise MemoryError(
            f"The GPU has too little free memory for {purpose}. Free some, train on fewer rows or "
            f"units, or use backend='cpu'. {error}"
        ) from None


def blocks(n_items: int, step: int) -> Iterator[slice]:
    step = max(step, 1)
    return (slice(start, start + step) for start in range(0, n_items, step))


def empty(*shape: int, device: torch.device) -> Tensor:
    return torch.empty(shape, dtype=torch.float32, device=device)


def staging(*shape: int, device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Allocate host memory that the device can copy from while the host goes on."""
    return torch.empty(shape, dtype=dtype, device="cpu", pin_memory=device.type == "cuda")


def upload(array: NDArray[Any], device: torch.device, dtype: torch.dtype = torch.float32) -> Tensor:
    """Copy to the device, without waiting for it."""
    staged = staging(*array.shape, device=device, dtype=dtype)
    with np.errstate(over="ignore"):
        staged.numpy()[...] = array
    return staged.to(device, non_blocking=True)


def upload_indices(indices: NDArray[np.integer[Any]], device: torch.device) -> Tensor:
    return upload(indices, device, torch.int64)


def download(tensor: Tensor) -> Floats:
    return np.array(tensor.cpu().numpy(), np.float64, order="C")
