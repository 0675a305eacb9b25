"""Groups nearby centres for Yinyang k-means (Ding et al. 2015), by putting them in order."""

import numpy as np

from .._util.types import Array

# More rounds of refining a split's direction give better groups, but are serial work.
GROUP_SPLIT_ROUNDS = 2


def group_order(centers: Array, size: int) -> Array:
    """An order of the centres in which each run of `size` lies close together.

    It splits them recursively by balanced 2-means, always at a multiple of `size`.
    """
    order = np.arange(len(centers), dtype=np.int32)
    pending = [order]
    # einsum keeps clear of BLAS, whose threads would spin against ours. Overflow or NaN only
    # makes the groups worse.
    with np.errstate(all="ignore"):
        while pending:
            members = pending.pop()
            if len(members) <= size:
                continue
            cut = size * (-(-len(members) // size) // 2)
            points = centers[members]
            points -= np.einsum("ij->j", points) / len(points)
            direction = points[np.einsum("ij,ij->i", points, points).argmax()]
            for _ in range(GROUP_SPLIT_ROUNDS):
                signs = np.sign(np.einsum("ij,j->i", points, direction))
                direction = np.einsum("ij,i->j", points, signs)
            members[:] = members[np.einsum("ij,j->i", points, direction).argpartition(cut)]
            pending += [members[:cut], members[cut:]]
    return order
