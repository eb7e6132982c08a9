"""A pilot's payload: the scripts that start it in Apptainer, and the proof that it ran there."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SYSTEM_PATH
from heptare.core.spec import HOST_IMAGE, PILOT_FOLDER, STOPWATCH, Workload
from heptare.node import pilot
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, tree
from heptare.node.runtimes.launcher import path_mount
from heptare.node.system import images
from heptare.node.system.files import read_text
from heptare.node.trial import isolation
from heptare.node.trial.outputs import InvalidTrialError
from heptare.node.trial.readings import seen_in
from heptare.node.trial.slot import Slot

SEEN = ".payload-seen"  # It is in the work folder, since a VM hands only that back.
# The payload's shell is the first process. Apptainer's own would pass on each turn's SIGCONT, and
# exit with an error if the payload has just ended.
NO_INIT = "--no-init"
# These two bytes tell the stopwatch where the payload lies within the pilot's time.
BEGINS, ENDS = (f"printf '\\00{byte}' >&\"$HEPTARE_EVENT_FD\"" for byte in (2, 3))


def lay_out(context: Context, workload: Workload, slot: Slot, env: Mapping[str, str]) -> None:
    """Write the script that the workload's command names. `env` is for the payload."""
    folder = slot.path / PILOT_FOLDER
    folder.mkdir()
    folder.chmod(0o777)  # An arm may run under another user ID.
    scripts = {
        "start": _start(context, workload, slot, _image(context, workload, folder)),
        "payload": _payload(context, workload, slot, env),
    }
    for name, lines in scripts.items():
        (folder / name).write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))
        (folder / name).chmod(0o644)


def _image(context: Context, workload: Workload, folder: Path) -> str:
    image = workload.payload_image
    if image == HOST_IMAGE:
        tree.make_tree(tree.root_from(HOST_IMAGE), folder / "root")
        return str(folder / "root")
    if workload.mounts_sif or (image.startswith("/") and _is_root_folder(image)):
        return image
    return _unpacked(context, image)


def _is_root_folder(image: str) -> bool:
    return os.path.isdir(image) and images.kind_of(image) == "folder"


def _unpacked(context: Context, image: str) -> str:
    """Unpack it once, as CVMFS does for pilots, into the stopwatch's folder: all arms show that."""
    key = ("payload", image)
    if key not in context.images:
        try:
            folder = apptainer.converted(context, image, folder=True)
        except ArmError as error:
            raise ArmError(error.cause, "correct the workload's payload_image") from error
        shown = context.stopwatch.parent / os.path.basename(folder)
        shutil.copytree(folder, shown, symlinks=True, copy_function=os.link)
        context.images[key] = str(shown)
    return context.images[key]


def _start(context: Context, workload: Workload, slot: Slot, image: str) -> Iterator[str]:
    """The pilot. Only it can tell which folders its arm has, so it looks before it binds."""
    program, folder = pilot.find_apptainer(context.software), slot.path / PILOT_FOLDER
    cvmfs = context.campaign.cvmfs.mount_dir
    system, options = [], [*pilot.OPTIONS, NO_INIT, "--workdir", str(folder)]
    if workload.payload_image == HOST_IMAGE:
        system = [*(path for path, _ in tree.root_from(HOST_IMAGE).binds), images.HOST_ETC]
        # Where one of these is missing, Apptainer would make it in the /etc that is bound.
        options += ["--no-mount", "/etc/localtime,/etc/hosts"]
    own = [p for p in context.binds if p != image and not Path(p).is_relative_to(cvmfs)]
    yield 'set -- "$HEPTARE_READY_FD" "$HEPTARE_EVENT_FD" "$@"'
    yield _in_front([*path_mount(str(slot.path), str(slot.path)), image, "sh", f"{folder}/payload"])
    for path in reversed(dict.fromkeys([*system, cvmfs, *own])):
        yield f"[ ! -e {shlex.quote(path)} ] || {_in_front(path_mount(path, path, 'ro'))}"
    yield from _exports(pilot.apptainer_env(program, str(folder)))
    yield _in_front([program, "exec", *options])
    yield 'exec "$@"'


def _payload(
    context: Context, workload: Workload, slot: Slot, env: Mapping[str, str]
) -> Iterator[str]:
    """What runs inside. Apptainer would evaluate or refuse some variables, so they are set here."""
    env, stopwatch = dict(env), shlex.quote(str(context.stopwatch))
    if workload.payload_image != HOST_IMAGE and env.get("PATH") == SYSTEM_PATH:
        del env["PATH"]  # The image's own holds, unless the plan names one.
    # A shell cannot set a variable such as a.b.
    odd = [f"{name}={env.pop(name)}" for name in list(env) if not _is_shell_name(name)]
    yield f"cd {shlex.quote(str(slot.work))} && {stopwatch} look >{SEEN} || exit"
    yield 'export HEPTARE_READY_FD="$1" HEPTARE_EVENT_FD="$2" && shift 2'
    yield from _exports(env)
    yield f'[ "$1" != {shlex.quote(STOPWATCH)} ] || {{ shift; set -- {stopwatch} "$@"; }}'
    if odd:
        yield _in_front(["env", *odd])
    yield from (BEGINS, '(exec "$@") || exit', ENDS)


def _is_shell_name(name: str) -> bool:
    return name.isascii() and name.isidentifier()


def _in_front(words: list[str]) -> str:
    return f'set -- {shlex.join(words)} "$@"'


def _exports(env: Mapping[str, str]) -> list[str]:
    return [f"export {name}={shlex.quote(value)}" for name, value in env.items()]


def check_contained(slot: Slot, pilot_saw: Mapping[str, str]) -> None:
    """Raise InvalidTrialError, unless the payload saw another container than its pilot."""
    path = slot.work / SEEN
    payload_saw = seen_in(read_text(path)) if path.is_file() else {}
    found = isolation.evidence(payload_saw, pilot_saw)
    if lacking := [isolation.EVIDENCE[kind] for kind in pilot.EVIDENCE if kind not in found]:
        raise InvalidTrialError(
            f"the payload did not run in a container of its own: it lacked {', '.join(lacking)}",
            "see that `apptainer` is the real one, that apptainer.conf allows those, and that "
            f"the payload leaves its file {SEEN} alone",
        )
