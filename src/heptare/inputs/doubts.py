"""The closed list of all that can be said against a result.

Every warning and note has a kind. It is either a `Doubt`, which could explain a good result away,
or it is named in `Harmless`. mypy accepts no other.
"""

from enum import Enum, StrEnum, auto
from typing import Literal, Self


class Effect(Enum):
    """What a doubt does to a comparison that has one of its trials on either side."""

    NO_VERDICT = auto()  # The figure does not answer the question.
    NOT_WITHIN = auto()
    # The others withhold `within` only where they could be the reason for it.
    IF_UNPAIRED = auto()  # The sides shared no blocks, which would have cancelled it.
    IF_DECISIVE = auto()  # Without the trials in doubt, the arm would not be within.
    IF_REVERSIBLE = auto()  # With the sides swapped, the arm would not be within.
    IF_SHORT = auto()  # The metric is not that of a long job, in which a start-up vanishes.
    IF_DILUTED = auto()  # As a share of the baseline's undisturbed time, it might be over.
    IF_ADDED = auto()  # With the cost that the figure leaves out, it might be over.


class Doubt(StrEnum):
    """Its value is the kind of its note. Where several apply, the table names the first."""

    reason: str  # for the column `withheld`
    effect: Effect

    def __new__(cls, kind: str, reason: str, effect: Effect) -> Self:
        doubt = str.__new__(cls, kind)
        doubt._value_, doubt.reason, doubt.effect = kind, reason, effect
        return doubt

    EXTRAPOLATED = "extrapolated", "an extrapolation", Effect.NO_VERDICT
    SHORT_LOOP = "short-loop", "the loop is too short to project", Effect.NO_VERDICT
    CLOSE_SIZES = "close-sizes", "the sizes are too close", Effect.NO_VERDICT
    UNEVEN_MARKS = "uneven-marks", "only some trials marked their events", Effect.NO_VERDICT
    OTHER_PAIRING = "other-pairing", "the pairings differ", Effect.NO_VERDICT
    FLATTERED = "flattered", "it may be flattered", Effect.NO_VERDICT
    SURVEY_OPEN = "survey-open", "", Effect.NO_VERDICT
    EMULATED = "emulated", "emulated", Effect.NO_VERDICT
    FEW_JOBS = "few-jobs", "too few jobs to compare", Effect.NO_VERDICT
    OTHER_CPUS = "other-cpus", "the CPU models differ", Effect.NO_VERDICT
    NO_JOB = "no-job", "start-up alone", Effect.NO_VERDICT
    SAME_KERNELS = "same-kernels", "the kernels are the same", Effect.NO_VERDICT
    MIXED_RELEASES = "mixed-releases", "a side mixes kernel releases", Effect.NO_VERDICT
    FEW_BOOTS = "few-boots", "fewer than 3 nodes or boots a side", Effect.NO_VERDICT

    ENCLOSED = "enclosed", "the baseline is itself in a container", Effect.NOT_WITHIN
    INVALID = "failed-trials", "invalid trials", Effect.NOT_WITHIN
    DID_NOT_START = "did-not-start", "it could not start some jobs", Effect.NOT_WITHIN
    FAILS_MORE = "fails-more", "more of its jobs failed", Effect.NOT_WITHIN
    BASELINE_FAILS_MORE = "baseline-fails", "more of the baseline's jobs failed", Effect.NOT_WITHIN
    CUT_SHORT = "cut-short", "too many jobs hit their time limit", Effect.NOT_WITHIN
    MIXED_ARMS = "mixed-arms", "too many jobs had steps in another arm", Effect.NOT_WITHIN
    OTHER_OUTPUT = "other-output", "its output differs", Effect.NOT_WITHIN
    OTHER_COMMAND = "other-command", "another command, with no equal output", Effect.NOT_WITHIN
    OTHER_MARKS = "other-marks", "it marked another number of events", Effect.NOT_WITHIN
    STRETCHED_START = "stretched-start", "the baseline's start is stretched too", Effect.NOT_WITHIN
    CHANGED_OUTPUT = "changed-output", "the output has changed", Effect.NOT_WITHIN
    IMPLAUSIBLE = "implausible", "far faster, with no proof of the same work", Effect.NOT_WITHIN
    OTHER_NOTES = "other-notes", "the workload noted a difference", Effect.NOT_WITHIN
    UNAVAILABLE = "unavailable", "it could not run on a node", Effect.NOT_WITHIN
    INCOMPLETE = "incomplete", "planned blocks are missing", Effect.NOT_WITHIN
    EDITED_PLAN = "edited-plan", "the plan was edited after it ran", Effect.NOT_WITHIN
    NOT_EVERYWHERE = "not-everywhere", "a workload or node was not measured", Effect.NOT_WITHIN
    ARM_NOT_STARTED = "arm-not-started", "an arm's jobs had not started", Effect.NOT_WITHIN
    UNMEASURED_TYPE = "unmeasured-type", "a node type was not measured", Effect.NOT_WITHIN
    MISSING_RUNS = "missing-runs", "some runs have no result", Effect.NOT_WITHIN
    UNMATCHED = "unmatched-slower", "its slower trials have no pair", Effect.NOT_WITHIN
    UNKNOWN_COLUMN = "unknown-column", "a column is not understood", Effect.NOT_WITHIN
    CONTROL_DIFFERS = "control-differs", "the control differs", Effect.NOT_WITHIN
    LUCKY = "lucky", "too few rounds or nodes for the control's noise", Effect.NOT_WITHIN
    CARRY_OVER = "carry-over", "carry-over", Effect.NOT_WITHIN
    CACHED = "page-cache", "served by a cache", Effect.NOT_WITHIN
    PARTLY_COLD = "partly-cold", "the cache may not have been cold", Effect.NOT_WITHIN
    THROTTLED = "throttling", "the CPUs were throttled", Effect.NOT_WITHIN
    SWAPPED = "swapping", "the node swapped", Effect.NOT_WITHIN
    MEMORY_LIMIT = "memory-limit", "the job was at its memory limit", Effect.NOT_WITHIN
    PART_OF_NODE = "part-of-node", "the full load was only part of a node", Effect.NOT_WITHIN
    LEFT_CGROUP = "left-cgroup", "outside the job's cgroup, on a busy node", Effect.NOT_WITHIN
    UNLIKE_NODES = "unlike-nodes", "the nodes are not known to be alike", Effect.NOT_WITHIN
    GROWING_ENDS = "growing-ends", "its launch or teardown may grow with the job", Effect.NOT_WITHIN
    RATE_OVER = "rate-over", "its rate or total time is over", Effect.NOT_WITHIN
    LOAD_OVER = "load-over", "a slot count is over", Effect.NOT_WITHIN
    NODE_TYPE = "node-type", "a node type is not within", Effect.NOT_WITHIN

    DRIFT = "drift", "unpaired, and the times drift", Effect.IF_UNPAIRED
    STEAL_TIME = "steal-time", "unpaired, and CPU time was stolen", Effect.IF_UNPAIRED
    OTHER_LOAD = "other-load", "unpaired, beside another load", Effect.IF_UNPAIRED
    SHARED_NODE = "shared-node", "unpaired, on a shared node", Effect.IF_UNPAIRED
    CVMFS_REVISION = "cvmfs-revision", "unpaired, and CVMFS changed", Effect.IF_UNPAIRED
    CVMFS_UNKNOWN = "cvmfs-unknown", "unpaired, with an unknown CVMFS cache", Effect.IF_UNPAIRED
    UNVERIFIED = "unverified", "a kernel setting is not verified", Effect.IF_UNPAIRED
    GUEST = "guest", "measured in a guest", Effect.IF_UNPAIRED

    OUTLIERS = "outliers", "it rests on outliers", Effect.IF_DECISIVE
    ODD_NODE = "odd-node", "it rests on an odd node", Effect.IF_DECISIVE
    IDENTICAL_RUNS = "identical-runs", "it rests on identical rows", Effect.IF_DECISIVE
    CVMFS_CACHE = "cvmfs-cache", "the CVMFS cache was not as planned", Effect.IF_DECISIVE

    GUESSED = "guessed-baseline", "the baseline is a guess", Effect.IF_REVERSIBLE
    NO_UNIT = "no-unit", "the numbers may not be times", Effect.IF_REVERSIBLE

    APART = "apart", "the container's start was not timed", Effect.IF_SHORT

    CONTENDED = "contended", "other work slowed both sides", Effect.IF_DILUTED

    LONG_ENDS = "long-ends", "one size cannot show that its fixed cost is fixed", Effect.IF_ADDED
    OWN_CPU = "own-cpu", "its own CPU time could pass the budget", Effect.IF_ADDED


Harmless = Literal[
    # The interval, or the lack of one, already shows it.
    "too-few-rounds",
    "too-few-nodes",
    "too-few-boots",
    "nodes",
    "unpaired",
    "rare-runs",
    "first-stage",
    "summary",
    # It says what was measured, and the verdict is about just that.
    "more-slots-than-cpus",
    "mixed-hardware",
    "shared-nodes-only",
    "other-image",
    "host-image",
    "by-root",
    "speculation",
    "remedy",
    "releases",
    "already",
    "lacking",
    "cvmfs-cold",
    "workload",
    "may-differ",
    "own-command",
    "own-load",
    "resources",
    "same-name",
    "client-only",
    "no-projection",
    "no-profile",
    # It is not about the cost. The headline says it.
    "stops-pilots",
    # It says how the input was read. Whatever is then missing has a doubt of its own.
    "assumed",
    "skipped",
    "unnamed",
    "copies",
    "repeated",
    "rerun",
    "not-started",
    "still-running",
    "uncounted",
    "damaged",
    "unmatched",
    "no-baseline",
    # A run that broke off unnoticed shows as an outlier, or as an arm that is far faster.
    "unknown-outcome",
    # Of real jobs, where the survey draws the arms by lot.
    "self-reported",
    "users-records",
    "other-arms",
    "spool-full",
    "survey-over",
    "pilots",
    # Of an explanation, which has no verdicts.
    "other-node",
    "detour",
]
Kind = Doubt | Harmless
