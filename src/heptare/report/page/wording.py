"""Notes and doubts in the words of a reader who does not know heptare's own."""

from heptare.analysis.result import Result
from heptare.core.messages import listed
from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.measurements import Note

# These stand in for the notes that speak of arms.
TEXTS: dict[Kind, str] = {
    "too-few-rounds": "A figure rests on under five rounds or runs, so its interval is erratic.",
    "too-few-nodes": "A figure rests on fewer than five nodes, which makes its interval erratic.",
    "too-few-boots": "A figure rests on fewer than five boots, which makes its interval erratic.",
    "remedy": "heptare had to add options for some choices to run. The full report lists them.",
    "own-load": "Some choices fill a node with other slot counts, so the cost is per node.",
    "cvmfs-cold": "Each trial had an empty CVMFS cache.",
    "shared-nodes-only": "Not every choice ran on every node.",
    Doubt.ENCLOSED: "heptare itself ran in a container, so the baseline paid for isolation too.",
    Doubt.UNKNOWN_COLUMN: "A column of the input is not understood, and may explain the times.",
}
# Likewise for the reasons that withhold a verdict, and for those that need their table.
REASONS: dict[Kind, str] = {
    Doubt.ARM_NOT_STARTED: "the jobs of one choice had not started",
    Doubt.FLATTERED: "taking turns may have hidden a part of the cost",
    Doubt.EMULATED: "the CPU is emulated",
    Doubt.NODE_TYPE: "a node type does not fit",
}
# The name of a note that is not spelled out. A doubt's own reason may say more than its note does.
BRIEFS: dict[Kind, str] = REASONS | {
    Doubt.DRIFT: "the times drifted",
    Doubt.STEAL_TIME: "CPU time was stolen",
    Doubt.OTHER_LOAD: "other load on the node",
    Doubt.SHARED_NODE: "a shared node",
    Doubt.CVMFS_REVISION: "CVMFS changed",
    Doubt.CVMFS_UNKNOWN: "an unknown CVMFS cache",
    Doubt.OUTLIERS: "outliers",
    Doubt.ODD_NODE: "an odd node",
    Doubt.IDENTICAL_RUNS: "identical rows",
    Doubt.UNAVAILABLE: "a choice could not run on a node",
    "host-image": "a lower bound for jobs with an image",
    "own-load": "another number of slots",
    "rare-runs": "rare slow runs could have been missed",
    "own-command": "a choice ran its own command",
    "by-root": "started by root, which costs less",
    "other-image": "the images differ",
    "remedy": "heptare had to add options",
    "first-stage": "more rounds may follow",
    "may-differ": "outputs may differ",
    "shared-nodes-only": "not every choice ran on every node",
    "speculation": "other speculation flags",
    "already": "settings that both kernels have",
    "lacking": "settings that a kernel lacks",
    "workload": "notes by the workload",
    "assumed": "assumptions about the input",
    "skipped": "skipped input",
    "damaged": "damaged records",
}


def text_of(note: Note, result: Result) -> str:
    if note.kind is Doubt.UNMEASURED_TYPE and result.fleet:
        names = listed(kind.name for kind in result.fleet.unmeasured)
        return f"Nothing was measured on {names} of the fleet, so no loss there is counted."
    if note.kind is Doubt.GUESSED:
        references = listed(result.headlines["versus"].unique())
        return f"Nothing says what to compare with, so the first was taken: {references}."
    return TEXTS.get(note.kind, note.text)


def brief_of(kind: Kind) -> str:
    if kind in BRIEFS:
        return BRIEFS[kind]
    return kind.reason if isinstance(kind, Doubt) else kind.replace("-", " ")
