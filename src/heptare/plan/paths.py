"""A plan's paths are relative to the plan's own folder."""

import os
from pathlib import Path

from heptare.plan.read import PlanFile


def beside(file: PlanFile, path: str) -> Path:
    return Path(os.path.abspath(file.path.parent / os.path.expanduser(path)))


def program(file: PlanFile, name: str) -> str:
    """A bare name is left for the node to find in its PATH."""
    return str(beside(file, name)) if "/" in name else name
