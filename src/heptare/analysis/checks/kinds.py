"""The closed set of warnings, each with its advice."""

from heptare.analysis.sides import Mask
from heptare.inputs.doubts import Doubt, Kind
from heptare.inputs.measurements import Note

LEVEL = 0.01  # of each kind's tests together
ADVICE: dict[Kind, str] = {
    Doubt.CONTROL_DIFFERS: "So no arm is within. Repeat the campaign on a quiet node.",
    Doubt.DRIFT: "Pairing takes a slow drift out, but unpaired arms and kernels take it for a "
    "cost or a gain, and are not within. Look for heat, another job or a cache that fills.",
    Doubt.CARRY_OVER: "So no arm is within. Look for what that arm leaves running or cached, and "
    "measure it in a campaign of its own.",
    Doubt.OUTLIERS: "None is dropped, and an arm is within only if it is so without them too. "
    "Find their cause, or run more rounds.",
    Doubt.STEAL_TIME: "The hypervisor ran other guests: measure on hardware, or on dedicated "
    "cores.",
    Doubt.THROTTLED: "Lift the job's CPU quota, or see to the node's cooling.",
    Doubt.SWAPPED: "Use fewer slots, or free some memory.",
    Doubt.MEMORY_LIMIT: "Give the job more memory, or use fewer slots.",
    Doubt.OTHER_LOAD: "Measure on a whole node that is otherwise idle.",
    "more-slots-than-cpus": "Those rows show a crowded node, where a copy's launch also slows the "
    "others.",
    Doubt.CACHED: "Those figures are the cache's, and such an arm is never within. A scratch "
    "folder in memory or on the network has the same effect.",
    Doubt.INVALID: "An arm is never within if it, the baseline or the control has an invalid "
    "trial. Find the cause, or let unfinished jobs end, and repeat.",
    "too-few-rounds": "Use five rounds or more.",
    "too-few-nodes": "Measure on five nodes or more. More rounds do not help.",
    "too-few-boots": "Boot each side five times or more, or measure on as many nodes.",
    "mixed-hardware": "Each type is judged by itself. Pooled rows hold for this mix alone: see "
    "all rows of each with --by node-type.",
}


def warning(kind: Kind, text: str, about: Mask | bool = True) -> Note:
    return Note(kind, text, ADVICE[kind], first=kind is Doubt.CONTROL_DIFFERS, about=about)
