"""Steinbach, Karypis and Kumar (2000), *A comparison of document clustering techniques*: split
one cluster in two, again and again."""

import heapq
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._data.centers import adopt_centers
from .._data.memory import Data
from .._ops.passes import label
from .._util.result import Solution
from .._util.types import Array

# Takes some rows, a number of clusters and the split's number; returns a fit and its costs.
type SplitFit = Callable[[Data, int, int], tuple[Solution, list[float]]]


class Tree(NamedTuple):
    """Split i sends a row to the nearer of centers[i], and so on to that side of children[i].

    A child is a later split's number, or ~label for a leaf. The first split is the root.
    """

    centers: Array
    children: Array


def grow(data: Data, k: int, by_size: bool, fit: SplitFit) -> tuple[Tree, Array, Array, float, int]:
    """The tree, its leaves' centres, the labels, the inertia and the number of leaves.

    Each split takes the leaf with the most cost, or with the most rows. If the rows run out, the
    last centre is repeated.
    """
    split_centers = np.empty((k - 1, 2, data.d), data.dtype)
    children: list[list[int]] = []
    members: dict[tuple[int, int], tuple[Array, float]] = {}  # by leaf: a split and a side
    queue: list[tuple[float, int, int]] = []

    def split(rows: Array, part: Data) -> bool:
        result, costs = fit(part, 2, len(children))
        sides = _by_side(rows, result.labels)
        if not all(len(own) and (data.weights is None or data.weights[own].any()) for own in sides):
            return False
        for side, own in enumerate(sides):
            cost = costs[side] * part.weight_unit
            members[len(children), side] = own, cost
            if cost > 0 and len(own) > 1:  # `max_iter` may leave a lone row off its centre
                heapq.heappush(queue, (-len(own) if by_size else -cost, len(children), side))
        split_centers[len(children)] = result.centers
        children.append([-1, -1])
        return True

    if k == 1 or not split(np.arange(data.n), data):
        whole, _ = fit(data, 1, 0)
        tree = Tree(split_centers[:0], np.empty((0, 2), np.intp))
        return tree, whole.centers.repeat(k, axis=0), whole.labels, whole.inertia, 1
    while queue and len(members) < k:
        _, parent, side = heapq.heappop(queue)
        rows = members[parent, side][0]
        if split(rows, data.subset(rows)):
            del members[parent, side]
            children[parent][side] = len(children) - 1

    centers: list[Array] = []
    labels = np.empty(data.n, np.int32)
    pending = [(0, 1), (0, 0)]
    while pending:  # numbers the leaves from left to right
        parent, side = pending.pop()
        if (parent, side) in members:
            children[parent][side] = ~len(centers)
            labels[members[parent, side][0]] = len(centers)
            centers.append(split_centers[parent][side])
        else:
            pending += [(children[parent][side], 1), (children[parent][side], 0)]
    inertia = sum(cost for _, cost in members.values())
    centers += centers[-1:] * (k - len(centers))
    return (
        Tree(split_centers[: len(children)], np.array(children)),
        np.array(centers),
        labels,
        inertia,
        len(members),
    )


def descend(data: Data, tree: Tree, first_center: Array) -> tuple[Array]:
    """Each row's leaf."""
    if not len(tree.centers):
        return (label(data, adopt_centers(data, first_center)),)
    split_centers = adopt_centers(data, tree.centers.reshape(-1, data.d)).reshape(
        tree.centers.shape
    )
    labels = np.empty(data.n, np.int32)
    pending = [(0, np.arange(data.n))]
    while pending:
        node, rows = pending.pop()
        if node < 0:
            labels[rows] = ~node
        elif len(rows):
            sides = _by_side(rows, label(data.subset(rows) if node else data, split_centers[node]))
            pending += zip(tree.children[node].tolist(), sides, strict=True)
    return (labels,)


def _by_side(rows: Array, labels: Array) -> list[Array]:
    return [rows.compress(labels == side) for side in (0, 1)]  # several times a mask's speed
