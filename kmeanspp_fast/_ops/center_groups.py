"""Ordering centres so that each run of a given size lies close together."""

import numpy as np

from .._util.types import Array

ROUNDS = 2  # of refining a split's direction: better groups, against a serial start


def group_order(centers: Array, size: int) -> Array:
    """Halve the centres by balanced 2-means, again and again, at multiples of `size`."""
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
            for _ in range(ROUNDS):
                signs = np.sign(np.einsum("ij,j->i", points, direction))
                direction = np.einsum("ij,i->j", points, signs)
            members[:] = members[np.einsum("ij,j->i", points, direction).argpartition(cut)]
            pending += [members[:cut], members[cut:]]
    return order
