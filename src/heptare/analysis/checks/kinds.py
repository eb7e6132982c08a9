"""The closed set of warnings, each with its advice."""

from heptare.inputs.measurements import Note

LEVEL = 0.01  # of each kind's tests together
ADVICE = {
    "control-differs": "Distrust overheads of that size, and repeat the campaign on a quiet node.",
    "drift": "Pairing takes a slow drift out, but unpaired arms and kernels take it for a cost. "
    "Look for heat, another job or a cache that fills.",
    "carry-over": "So no arm is within. Look for what that arm leaves running or cached, and "
    "measure it in a campaign of its own.",
    "outliers": "None is dropped, and with rare spikes an interval covers less than 95%. Find "
    "their cause, or run more rounds.",
    "steal-time": "The hypervisor ran other guests: measure on hardware, or on dedicated cores.",
    "throttling": "Lift the job's CPU quota, or see to the node's cooling.",
    "swapping": "Use fewer slots, or free some memory.",
    "other-load": "Measure on a whole node that is otherwise idle.",
    "more-slots-than-cpus": "Those rows show a crowded node, where a copy's launch also slows the "
    "others.",
    "page-cache": "Those figures are the cache's, and such an arm is never within. A scratch "
    "folder in memory or on the network has the same effect.",
    "failed-trials": "An arm with an invalid trial is never within, and one of the baseline's "
    "costs its pairs. Find the cause, or let unfinished jobs end, and repeat.",
    "too-few-rounds": "Use five rounds or more; where those are the unit, five nodes or boots.",
    "mixed-hardware": "Pooled rows hold for this mix alone: see each with --by node-type.",
}


def warning(kind: str, text: str) -> Note:
    return Note(kind, text, ADVICE[kind], first=kind == "control-differs")
