"""A pilot's payload: the scripts that start it in Apptainer, and the proof that it ran there."""

from __future__ import annotations

import os
import shlex
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SYSTEM_PATH
from heptare.core.spec import HOST_IMAGE, PILOT_FOLDER, STOPWATCH, Arm, Workload
from heptare.node import pilot
from heptare.node.context import Context
from heptare.node.runtimes import apptainer, tree
from heptare.node.runtimes.launcher import Launcher, path_mount
from heptare.node.system import images
from heptare.node.system.files import read_text
from heptare.node.system.images import SYSTEM_FOLDERS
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
PILOTS_VARIABLES = "variables"  # The pilot writes that file for its payload.
BIND_PATH = (
    r'set -- --mount "type=bind,\"source=$heptare_path\",\"destination=$heptare_path\",ro" "$@"'
)
# The loader would go on without a library that it cannot find, and its cost would be lost.
BIND_PRELOADED = f"""IFS=': '
for heptare_path in $LD_PRELOAD; do
    case "$heptare_path" in /*) [ ! -f "$heptare_path" ] || {BIND_PATH} ;; esac
done"""


def lay_out(context: Context, workload: Workload, slot: Slot, launcher: Launcher) -> None:
    """Write the script that the workload's command names."""
    folder = slot.path / PILOT_FOLDER
    folder.mkdir()
    folder.chmod(0o777)  # An arm may run under another user ID.
    scripts = {
        "start": _start(context, workload, slot, launcher.arm),
        "payload": _payload(context, workload, slot, _variables(context, workload, slot, launcher)),
    }
    for name, lines in scripts.items():
        (folder / name).write_bytes(os.fsencode("".join(f"{line}\n" for line in lines)))
        (folder / name).chmod(0o644)


def _variables(
    context: Context, workload: Workload, slot: Slot, launcher: Launcher
) -> dict[str, str]:
    """What the payload's script sets, over its image's variables or over its pilot's."""
    env = slot.environment(context, workload, launcher.arm, in_container=True)
    if workload.payload_image != HOST_IMAGE:
        if env["PATH"] == SYSTEM_PATH:
            del env["PATH"]  # The image's own holds, unless the plan names one.
        return env
    of_pilot = slot.environment(context, workload, launcher.arm, in_container=launcher.in_container)
    # A shell does not hand on a variable such as a.b.
    given = {**launcher.image_env.variables, **env}
    odd = {name: value for name, value in given.items() if not _is_shell_name(name)}
    return {**odd, **{name: value for name, value in env.items() if value != of_pilot[name]}}


def _image(context: Context, workload: Workload) -> str:
    image = workload.payload_image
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


def _start(context: Context, workload: Workload, slot: Slot, arm: Arm) -> Iterator[str]:
    """The pilot. Only it can tell which folders its arm has, so it looks before it binds."""
    program, folder = pilot.find_apptainer(context.software), slot.path / PILOT_FOLDER
    cvmfs, on_arm = context.campaign.cvmfs.mount_dir, workload.payload_image == HOST_IMAGE
    options = [*pilot.OPTIONS, NO_INIT, "--workdir", str(folder)]
    if on_arm:
        image = str(folder / "root")
        # Where one of these is missing, Apptainer would make it in the /etc that is bound.
        options += ["--no-mount", pilot.STOCK_BINDS]
        yield f"export -p >{shlex.quote(str(folder / PILOTS_VARIABLES))} || exit"
        yield from _choose_root(folder)
    else:
        image = _image(context, workload)
        yield f"heptare_root={shlex.quote(image)}"
    own = [p for p in context.binds if p != image and not Path(p).is_relative_to(cvmfs)]
    yield 'set -- "$HEPTARE_READY_FD" "$HEPTARE_EVENT_FD" "$@"'
    yield _in_front(["sh", f"{folder}/payload"])
    yield 'set -- "$heptare_root" "$@"'
    yield _in_front(path_mount(str(slot.path), str(slot.path)))
    if on_arm:
        yield BIND_PRELOADED
    yield from _binding([cvmfs, *own])
    if on_arm:
        yield from _bind_system(arm, [cvmfs, *own])
    yield from _exports(pilot.apptainer_env(program, str(folder)))
    yield _in_front([program, "exec", *options])
    yield 'exec "$@"'


def _choose_root(folder: Path) -> Iterator[str]:
    """Make two empty trees. One has the node's links into /usr, for an arm that has them too."""
    like_node = tree.root_from(HOST_IMAGE)
    links = {name: to for name, to in like_node.links.items() if f"/{name}" in SYSTEM_FOLDERS}
    others = {name: to for name, to in like_node.links.items() if name not in links}
    tree.make_tree(like_node, folder / "root")
    tree.make_tree(replace(like_node, links=others), folder / "unmerged", *SYSTEM_FOLDERS)
    yield f"heptare_root={shlex.quote(str(folder / 'root'))}"
    unmerged = f"heptare_root={shlex.quote(str(folder / 'unmerged'))}"
    for name, target in links.items():
        linked = shlex.quote(os.path.join("/", target))
        yield f"[ ! -e /{name} ] || [ /{name} -ef {linked} ] || {unmerged}"


def _bind_system(arm: Arm, bound: list[str]) -> Iterator[str]:
    etc = ["/etc", images.HOST_ETC, tree.IMAGES_ETC]
    yield from _binding([path for path in etc if path not in bound])
    if arm.image == HOST_IMAGE:
        tops, left_out = shlex.join(SYSTEM_FOLDERS), [*etc, *bound]
    else:  # Its software may be anywhere, such as in /app.
        tops, left_out = "/*", [*etc, *bound, *(f"/{name}" for name in tree.OWN_FOLDERS)]
    yield f"for heptare_path in {tops}; do"
    yield f'    case "$heptare_path" in {"|".join(map(shlex.quote, left_out))}) continue ;; esac'
    yield f'    [ ! -d "$heptare_path" ] || [ -L "$heptare_root$heptare_path" ] || {BIND_PATH}'
    yield "done"


def _binding(paths: list[str]) -> Iterator[str]:
    for path in reversed(dict.fromkeys(paths)):
        yield f"[ ! -e {shlex.quote(path)} ] || {_in_front(path_mount(path, path, 'ro'))}"


def _payload(
    context: Context, workload: Workload, slot: Slot, env: Mapping[str, str]
) -> Iterator[str]:
    """What runs inside. Apptainer would evaluate or refuse some variables, so they are set here."""
    env, stopwatch = dict(env), shlex.quote(str(context.stopwatch))
    # A shell cannot set a variable such as a.b.
    odd = [f"{name}={env.pop(name)}" for name in list(env) if not _is_shell_name(name)]
    yield f"cd {shlex.quote(str(slot.work))} && {stopwatch} look >{SEEN} || exit"
    if workload.payload_image == HOST_IMAGE:
        yield "alias export='command export'"  # Else bash would end at one of its own, such as UID.
        yield f". {shlex.quote(str(slot.path / PILOT_FOLDER / PILOTS_VARIABLES))}"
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
