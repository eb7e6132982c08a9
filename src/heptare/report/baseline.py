"""Says what the baseline is, where a reader would otherwise take it for the bare node."""

import os

from heptare.analysis.result import Result
from heptare.core.spec import HOST_IMAGE
from heptare.inputs.files import printable


def if_isolated(result: Result) -> str:
    """A clause for the headline, or an empty text."""
    if "arm" not in set(result.headlines["compares"]):
        return ""
    for origin in result.measurements.origins:
        for arm in origin.arms:
            if arm["arm"] == result.baseline and {"rootfs", "kernel"} & set(arm["expect"]):
                image = printable(os.path.basename(arm["image"]))
                on = "" if arm["image"] == HOST_IMAGE else f" on {image}"
                return f", and beside {arm['arm']} ({arm['runtime']}{on}), not the bare node"
    return ""
