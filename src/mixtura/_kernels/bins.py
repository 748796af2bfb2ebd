"""Which bin a value falls in."""

import numpy as np

from mixtura._kernels.compile import kernel


@kernel
def count_cuts(x: np.ndarray, cuts: np.ndarray, bins: np.ndarray) -> None:
    """Write how many of cuts[j] are at most x[j, i] to bins[j, i], which arrive as zeros.

    Each line of `cuts` rises, and is padded with infinities to one less than a power of 2. All rows
    halve their range together, so the search has no branch to mispredict.
    """
    for j in range(len(x)):
        step = (cuts.shape[1] + 1) // 2
        while step:
            for i in range(x.shape[1]):
                bins[j, i] += step * (cuts[j, np.uint64(bins[j, i] + step - 1)] <= x[j, i])
            step //= 2
