"""How the scheduler plugins start a real job. Its SLOT is a folder for the runtime alone."""

from __future__ import annotations

from dataclasses import dataclass, field

from heptare.core.errors import ArmError
from heptare.node.runtimes.launcher import SLOT, Launcher, bind_mount
from heptare.node.runtimes.tree import Root
from heptare.node.system import images

# Further placeholders.
INSTALLED = "\0installed\0"  # the plugins' folder
BINDS = "\0binds\0"  # where the site's and the job's folders go
BOUND = "\0bound\0"  # one of those
BOUND_IN_CSV = "\0quoted\0"

PROGRAM = "heptare-isolate"
INNER = f"{INSTALLED}/{PROGRAM}"
ROOT = f"{SLOT}/root"


@dataclass(frozen=True)
class RealJobLauncher(Launcher):
    """How to wrap a real job in an arm. Its `argv` ends with the inner launcher."""

    root: Root = field(default_factory=Root)  # put together for each task in ROOT
    bind_words: tuple[list[str], ...] = ()  # for a writable bind, and for a read-only one


def mount_words(*options: str) -> tuple[list[str], ...]:
    writable = bind_mount(BOUND_IN_CSV, BOUND_IN_CSV, *options)
    read_only = bind_mount(BOUND_IN_CSV, BOUND_IN_CSV, *options, "ro")
    return writable, read_only


def check_is_ready(image: str, *kinds: str) -> None:
    if images.kind_of(image) not in ("host", *kinds):
        raise ArmError(
            f"each job would have to fetch or unpack {image}",
            "unpack it once where all workers see it, with `apptainer build --sandbox`, and name "
            "that folder as the image",
        )
