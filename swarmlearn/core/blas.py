"""Keep BLAS on one thread while any fit runs.

NumPy's and SciPy's idle BLAS threads spin, and starve each other and the kernels. Rounding may also
depend on their number, which a seeded model must not.
"""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock

from threadpoolctl import ThreadpoolController


class _Limit:
    """The limit is process-wide, so the first fit in sets it and the last one out lifts it."""

    def __init__(self) -> None:
        self.controller, self.lock, self.held = ThreadpoolController(), Lock(), ExitStack()
        self.n_fits = 0

    def count(self, change: int) -> None:
        with self.lock:
            if not self.n_fits:
                self.held.enter_context(self.controller.limit(limits=1, user_api="blas"))
            self.n_fits += change
            if not self.n_fits:
                self.held.close()


_LIMITS: dict[int, _Limit] = {}  # By process, because a fork may copy a held lock.


@contextmanager
def one_blas_thread() -> Iterator[None]:
    limit = _LIMITS.get(os.getpid()) or _LIMITS.setdefault(os.getpid(), _Limit())
    limit.count(+1)
    try:
        yield
    finally:
        limit.count(-1)
