"""How the scheduler plugins start a real job. Its SLOT is a folder for the runtime alone."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from heptare.core.errors import ArmError
from heptare.core.spec import HOST_IMAGE, Arm
from heptare.node.runtimes import selinux
from heptare.node.runtimes.launcher import REMEDIES, SLOT, Launcher, bind_mount, has_option
from heptare.node.runtimes.tree import Root
from heptare.node.system import images

# Further placeholders.
INSTALLED = "\0installed\0"  # the plugins' folder
BINDS = "\0binds\0"  # where the site's and the job's folders go
BOUND = "\0bound\0"  # one of those
BOUND_IN_CSV = "\0quoted\0"
SOURCE_IN_CSV = "\0source\0"  # where it is on the node

PROGRAM = "heptare-isolate"
INNER = f"{INSTALLED}/{PROGRAM}"
ROOT = f"{SLOT}/root"


@dataclass(frozen=True)
class Difference:
    """One way in which an arm's command for real jobs is not the one that a campaign times."""

    reason: str
    added: tuple[str, ...] = ()  # options that only real jobs get
    dropped: tuple[str, ...] = ()  # options that only a campaign has


@dataclass(frozen=True)
class RealJobLauncher(Launcher):
    """How to wrap a real job in an arm. Its `argv` ends with the inner launcher."""

    root: Root = field(default_factory=Root)  # put together for each task in ROOT
    bind_words: tuple[list[str], ...] = ()  # for a writable bind, and for a read-only one
    differences: tuple[Difference, ...] = ()


def mount_words(*options: str) -> tuple[list[str], ...]:
    writable = bind_mount(SOURCE_IN_CSV, BOUND_IN_CSV, *options)
    read_only = bind_mount(SOURCE_IN_CSV, BOUND_IN_CSV, *options, "ro")
    return writable, read_only


def check_is_ready(image: str, *kinds: str) -> None:
    if images.kind_of(image) not in ("host", *kinds):
        raise ArmError(
            f"each job would have to fetch or unpack {image}",
            "unpack it once where all workers see it, with `apptainer build --sandbox`, and name "
            "that folder as the image",
        )


PODMAN_DIFFERENCES = (
    Difference(
        "a task is handed over through a socket, and no store keeps its container",
        ("--preserve-fds",),
        ("--interactive", "--name", "--label"),
    ),
    Difference(
        "the image is bound folder by folder, where a campaign imports it beforehand",
        ("--rootfs",),
        ("--entrypoint",),
    ),
    Difference("what a job wrote into its container would be lost", ("--read-only",)),
    Difference(
        "podman has a single UID, and the task takes its own again in a second user namespace",
        ("--cap-add",),
    ),
)
NO_LABEL = "--security-opt=label=disable"
WITHOUT_SELINUX = Difference(
    "SELinux keeps a container out of a job's folders, which are not heptare's to relabel; give "
    "the arm this option, and a campaign times it too",
    (NO_LABEL,),
)


def podman_options(arm: Arm) -> list[str]:
    """Return what real jobs need of `podman run`. A campaign has the same, to time the same."""
    options = ["--events-backend", "none", "--log-driver", "none", "--passwd=false"]
    if not has_option(arm, "--uts", "--hostname", "-h"):
        options += ["--uts", "host"]  # Slurm and MPI find a node by its name.
    if arm.image == HOST_IMAGE and not has_option(arm, "--network", "--net", "--dns", "--add-host"):
        options += ["--no-hosts", "--dns", "none"]  # The image has the node's files for these.
    return options


def with_podmans_needs(launcher: RealJobLauncher) -> RealJobLauncher:
    arm, argv, differences = launcher.arm, list(launcher.argv), list(PODMAN_DIFFERENCES)
    # A trial could pass where a job's home, which is on NFS, would still be closed.
    if selinux.SWITCH_OFF in launcher.symptoms:
        argv.insert(argv.index(REMEDIES), NO_LABEL)
        differences.append(WITHOUT_SELINUX)
    apart = [kind for kind in ("pid", "ipc") if not has_option(arm, f"--{kind}")]
    return replace(
        launcher,
        argv=argv,
        evidence=(*launcher.evidence, *apart, "user"),
        symptoms=tuple(s for s in launcher.symptoms if s != selinux.SWITCH_OFF),
        differences=tuple(differences),
    )
