"""Find equal rows by hashing, which is far quicker than sorting the rows themselves."""

import numpy as np

from swarmlearn.kernels.draws import fold_in
from swarmlearn.kernels.runtime.jit import kernel
from swarmlearn.utils.arrays import Floats, Ints, kernel_input
from swarmlearn.utils.memory import row_blocks
from swarmlearn.utils.parallel import map_blocks


@kernel
def _mix_rows(table: Floats, hashes: Ints) -> None:
    """Mix each row of ``table`` into its hash."""
    for i in range(len(table)):
        mixed = 0
        for j in range(table.shape[1]):
            value = table[i, j] + 0.0 if table[i, j] == table[i, j] else np.nan  # One NaN for all.
            bits = np.float64(value).view(np.int64)  # Adding 0 turns -0 into 0.
            mixed += fold_in(bits, j)  # type: ignore[arg-type]
        hashes[i] = fold_in(hashes[i], mixed)


def row_hashes(*tables: Floats) -> Ints:
    """Hash each row of some tables that stand side by side."""
    hashes = np.zeros(len(tables[0]), np.int64)

    def mix(rows: slice) -> None:
        for table in tables:
            _mix_rows(kernel_input(table[rows]), hashes[rows])

    map_blocks(mix, row_blocks(len(hashes), tables[0].shape[1] + 1))
    return hashes
