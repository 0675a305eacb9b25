"""Telling the user how far a call has come."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .float_mode import in_default_float_mode
from .options import WrongTypeError, missing_extra
from .pickling import PickledByPublicName


@dataclass(frozen=True)
class ProgressEvent(PickledByPublicName):
    """What a `progress` function receives. If the function returns true, the run ends early.

    Attributes
    ----------
    stage : str
        "seeding" once the seeds are chosen; "sample" for a step on a sample of the rows; "lloyd",
        "hartigan" or "macqueen" for a step on all of them; "restarts" and "breathing" for a new
        start and for a round of ``effort="best"``; "sweep" for one k of `choose_k`; "split" for a
        round of `xmeans`; "optimum" for an exact fit; "cells" for a step of `codebook`; "swaps"
        for a sweep of `kmedoids`, or a round of the best effort for anything but plain k-means.
    step : int
        Counts from 1 within a stage. It is 0 for "seeding", and k for "sweep".
    inertia : float
        After that step. On a sample it is an estimate.
    """

    stage: str
    step: int
    inertia: float


type ProgressOption = bool | Callable[[ProgressEvent], Any] | None


class Progress:
    """Hands events to the user's function. `stopped` stays set once that has asked to end."""

    stopped = False

    def __init__(self, function: Callable[[ProgressEvent], Any]) -> None:
        self.function = in_default_float_mode(function)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        pass

    def report(self, stage: str, step: int, inertia: float) -> bool:
        if not self.stopped:
            self.stopped = bool(self.function(ProgressEvent(stage, step, inertia)))
        return self.stopped

    def count(self, stage: str, done: int, total: int) -> None:
        """Work of a known amount, which only a bar shows."""

    def begin_start(self, number: int, total: int) -> None:
        """Which of several starts is next, from 0, which only a bar shows."""

    def finish(self, inertia: float) -> None:
        """The result's inertia, which need not be that of the last step."""


class Bar(Progress):
    """One tqdm bar, which starts again with each stage."""

    def __init__(self) -> None:
        try:
            from tqdm import tqdm  # tqdm.auto warns in a notebook that lacks ipywidgets
        except ModuleNotFoundError as error:
            raise missing_extra("progress bars", "tqdm", "progress") from error
        self.bar, self.stage, self.start = tqdm(desc="starting"), "", ""

    def __exit__(self, *error: object) -> None:
        self.bar.close()

    def report(self, stage: str, step: int, inertia: float) -> bool:
        self.finish(inertia)
        if stage not in ("seeding", "sweep"):  # those are counted
            self.count(stage, step, 0)
        return False

    def begin_start(self, number: int, total: int) -> None:
        self.start = f"start {number + 1} of {total}, " if total > 1 else ""

    def finish(self, inertia: float) -> None:
        self.bar.set_postfix_str(f"inertia {inertia:.6g}", refresh=False)

    def count(self, stage: str, done: int, total: int) -> None:
        stage = self.start + stage
        if stage != self.stage or done < self.bar.n:
            self.stage, self.bar.total = stage, total or None
            self.bar.set_description_str(stage, refresh=False)
            self.bar.reset()
        self.bar.update(done - self.bar.n)


def open_progress(option: ProgressOption) -> Progress | None:
    if callable(option):
        return Progress(option)
    if option is not None and not isinstance(option, bool | np.bool_):
        raise WrongTypeError(f"progress must be True, False or a function, but is {option!r}")
    return Bar() if option else None
