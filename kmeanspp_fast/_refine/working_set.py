"""Several of Lloyd's steps for each pass over a file, on a working set of the rows in doubt.

Each pass keeps in memory the rows that lie nearest to a boundary between clusters. Steps on those
alone follow, while every other row stays in its cluster's sums. Such a step cannot raise the
inertia either. The stop rule is still tested on all the rows, after each pass.
"""

import numpy as np

from .._data.memory import Data, rows_like
from .._data.source import Source
from .._kernels.update.totals import adopt_totals
from .._ops.dispatch import make_search
from .._ops.draws import Picked, join, pick
from .._util.types import Array
from .chunked import ChunkedLloyd, Totals, totals_for
from .lloyd import Lloyd

# The working set may take this much memory, and as much again while it is joined or clustered.
WORKING_BYTES, WORKING_BYTES_PER_ROW, PICKED_ROW_BYTES = 48 << 20, 16, 16
MAX_WORKING_SHARE = 0.15  # of the rows; more would make the steps slower, and hardly longer
PLAIN_PASSES = 2  # come first, since data with clear clusters needs no more
MAX_STEPS_PER_PASS = 30  # by then, the boundaries have mostly moved out of the working set


class WorkingSetLloyd(ChunkedLloyd):
    def __init__(self, source: Source, k: int, tol: float) -> None:
        super().__init__(source, k)
        self.tol, self.n_passes = tol, 0
        row_bytes = source.d * source.dtype.itemsize + PICKED_ROW_BYTES
        room = WORKING_BYTES / source.n + WORKING_BYTES_PER_ROW
        self.share = min(room / row_bytes, MAX_WORKING_SHARE)
        self.in_doubt: list[Picked] = []
        self.labelling_centers = self.centers.copy()

    def _next_pass(self) -> None:
        self.n_passes += 1
        if self.n_passes <= PLAIN_PASSES:
            return super()._next_pass()
        if self.in_doubt:
            self._step_in_memory()
        self.labelling_centers = self.centers.copy()
        totals, self.in_doubt = self.source.scan(
            _totals_and_doubts, _merge, self.labelling_centers, self.share
        )
        self._adopt(totals)

    def _relocate_empty(self) -> float:
        self.in_doubt = []  # their labels are about to change
        return super()._relocate_empty()

    def _step_in_memory(self) -> None:
        """Take the step from the last pass again, and then go on."""
        picked, self.in_doubt = join(self.in_doubt), []
        assert picked.rows is not None
        data = rows_like(self.source, picked.rows)
        data.weights = None if self.source.weights is None else picked.weights
        lloyd = Lloyd(data, len(self.centers))
        lloyd.variance = self.variance = self.variance or self._mean_variance()
        lloyd.jump(self.labelling_centers)
        adopt_totals(lloyd.sums, self.totals.lines)
        lloyd.descend(MAX_STEPS_PER_PASS, self.tol, 0)
        self.centers[...] = lloyd.centers


type Summary = tuple[Totals, list[Picked]]


def _totals_and_doubts(chunk: Data, centers: Array, share: float) -> Summary:
    labels, leads = np.empty(chunk.n, np.int32), np.empty(chunk.n, np.float32)
    search = make_search(chunk, centers, for_leads=True)
    search.assign(labels, leads)
    chunk.check(search, 0.0, centers)
    count = int(share * chunk.n)
    in_doubt = [pick(chunk, np.sort(leads.argpartition(count)[:count]))] if count else []
    return totals_for(chunk, centers, labels), in_doubt


def _merge(left: Summary, right: Summary) -> Summary:
    return left[0].merge(right[0]), left[1] + right[1]
