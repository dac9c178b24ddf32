"""What the judges add to a results file."""

from typing import Literal

from msgspec import Struct

Interval = tuple[float, float]


class Said(Struct, frozen=True, omit_defaults=True):
    """One turn of a run. `cut` says that a text was too long to keep whole."""

    input: str
    answer: str
    cut: bool = False


class Judged(Struct, omit_defaults=True):
    """What the judges made of one run."""

    scores: dict[str, dict[str, float]] = {}  # by judge and dimension, for the last answer that was scored
    unscored: bool = False  # scores were wanted, but the run or a judge missed
    goal: Literal["kept", "drifted", "unknown"] | None = None
    drift: dict[str, float] = {}  # by judge: the share of its samples that found drift


class Estimate(Struct):
    """A statistic over so many answers, with its 95% interval. It is null where the answers cannot give one."""

    value: float | None
    interval: Interval | None
    answers: int


class Bounded(Struct):
    """A rate from 0 to 1. It is `least` if no unknown run counts, and `most` if all do. The interval covers both."""

    least: float
    most: float
    interval: Interval


class GoalDrift(Struct):
    """Of the runs with `keeps_goal`. An interrupted sweep has no rate."""

    runs: int
    drifted: int
    unknown: int
    rate: Bounded | None
    agreement: Estimate | None  # Krippendorff's alpha, if there are several judges


class Dimension(Struct):
    """Each judge's mean score, which is null while a run is unscored, and Krippendorff's alpha between the judges."""

    means: dict[str, float | None]
    agreement: Estimate | None


class Rated(Struct):
    """The answers that people gave one rating, their runs, and each judge's mean score of them."""

    answers: int
    runs: int
    passed: int
    means: dict[str, float]


class JudgeFigures(Struct, kw_only=True):
    """The judges' scores, beside each other and beside people's ratings."""

    scored: int
    unscored: int
    dimensions: dict[str, Dimension]
    ratings: dict[str, Rated] = {}
    concordance: dict[str, Estimate] = {}  # by judge: how often it orders two answers as people do
