"""Choosing, from the data's shape, how Lloyd's steps skip work. All choices give the same labels."""

import os

import numpy as np

from .._data import Data
from .._kernels.assign import TileSearch
from .._kernels.lloyd import Strategy
from .._kernels.lloyd_bounds import OneBound
from .._kernels.lloyd_boxes import Boxes
from .._kernels.lloyd_groups import GROUP_UNIT, GroupBounds
from .._types import Array
from .grouping import group_order


def choose_strategy(data: Data, centers: Array) -> Strategy:
    k = len(centers)
    search, labels = data.search(centers), np.empty(data.n, np.int32)
    force = os.environ.get("FORCE")
    if force == "one": return OneBound(search, labels)
    if force == "brute": return Strategy(search, labels)
    if force == "boxes": return Boxes(search, labels)
    if force: return GroupBounds(search, labels, int(force))
    if data.n < 500:
        return Strategy(search, labels)
    if data.d <= 4 and k >= 16:
        boxes = Boxes(search, labels)
        if boxes.in_range:
            return boxes
    if k >= 128:
        return GroupBounds(search, labels, GROUP_UNIT * (2 if data.d < 64 else 1))
    return OneBound(search, labels)


def restart(strategy: Strategy) -> None:
    """Prepare for a run from the centres that the strategy's search now holds."""
    strategy.restart()
    if isinstance(strategy, GroupBounds):
        strategy.search.arrange(group_order(strategy.search.center_array, strategy.group_size))
