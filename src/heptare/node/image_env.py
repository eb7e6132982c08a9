"""Learns, once for each arm and untimed, which variables its image gives a workload.

Apptainer sets them itself, and so does an engine for an image in its own store. Any other runtime
has been handed only the image's files, so the stopwatch sets them.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import SYSTEM_PATH, complaint
from heptare.core.redaction import REDACTOR, secrets_in
from heptare.core.spec import HOST_IMAGE, Arm, Workload
from heptare.node.runtimes import RUNTIMES, sandbox
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system import image_config, images
from heptare.node.trial.crew import Entry
from heptare.node.trial.environment import SLOT_IN_VALUE, ImageEnv
from heptare.node.trial.executor import Executor

SCRIPTS = ".singularity.d/env"
SCRIPTS_HAVE_RUN = "SINGULARITY_CONTAINER"  # Apptainer sets it, as Singularity did.
# Apptainer's interpreter is like bash, so scripts may count on that.
BEST_SHELL = '[ -x /bin/bash ] && exec /bin/bash -c "$0" "$@"; exec /bin/sh -c "$0" "$@"'
SOURCING = f"""
[ -n "$BASH_VERSION" ] || source() {{ . "$@"; }}
heptare_stopwatch=$0
export PATH={SYSTEM_PATH} HOME="$PWD" TMPDIR="${{PWD%/*}}/tmp" HEPTARE_SLOT="${{PWD%/*}}"
for heptare_script in /{SCRIPTS}/*.sh; do
    [ ! -f "$heptare_script" ] || . "$heptare_script"
done >&2
exec "$heptare_stopwatch" env
"""
OF_THE_SHELL = ("_", "SHLVL", "OLDPWD", "PS1")


def with_image_env(executor: Executor, launcher: Launcher, limit_s: float) -> Launcher:
    """`launcher` must be known to start."""
    arm = launcher.arm
    if arm.image == HOST_IMAGE or not (launcher.in_container or launcher.surrounding):
        return launcher
    if launcher.surrounding:  # The worker is in the container too.
        variables = _of_root(executor, launcher, Path("/"), limit_s)
        return _with(launcher, variables, set_by_runtime=False)
    kind = images.kind_of(arm.image)
    in_own_store = kind in ("name", "registry") and not RUNTIMES[arm.runtime].needs_apptainer(arm)
    inherited = _printed_by(executor, launcher, [], limit_s)
    if in_own_store or SCRIPTS_HAVE_RUN in inherited:
        return _with(launcher, inherited, set_by_runtime=True)
    if kind in image_config.OCI_KINDS:
        variables = image_config.variables_of_oci(arm.image, kind)
    else:
        root = Path(sandbox.root_folder(arm, executor.context))
        variables = _of_root(executor, launcher, root, limit_s)
    # As by hand, an option such as --env overrides the image.
    variables |= {name: inherited[name] for name in inherited if _is_in_options(name, arm)}
    return _with(launcher, variables, set_by_runtime=False)


def _with(launcher: Launcher, variables: dict[str, str], *, set_by_runtime: bool) -> Launcher:
    REDACTOR.add(secrets_in(variables))  # A workload may print them.
    return replace(launcher, image_env=ImageEnv(variables, set_by_runtime))


def _is_in_options(name: str, arm: Arm) -> bool:
    pattern = rf"(^|^-e|[=,]){re.escape(name)}(=|$)"
    return any(re.search(pattern, word) for word in (*arm.options, *arm.engine_options))


def _of_root(executor: Executor, launcher: Launcher, root: Path, limit_s: float) -> dict[str, str]:
    """An image's scripts are its code, so they run in the arm's container and nowhere else."""
    if not os.path.isdir(root / SCRIPTS):
        return {}
    if not os.path.lexists(root / "bin/sh"):
        return image_config.variables_of_converted(root)
    command = ["/bin/sh", "-c", BEST_SHELL, SOURCING, str(executor.context.stopwatch)]
    variables = _printed_by(executor, launcher, command, limit_s)
    if not (slot := variables.pop("HEPTARE_SLOT", "")):
        raise ArmError(
            f"a script in the image's /{SCRIPTS} ends the shell that reads it",
            "take the `exit` or `exec` out of the image's %environment",
        )
    return {
        name: value.replace(slot, SLOT_IN_VALUE)
        for name, value in variables.items()
        if name not in OF_THE_SHELL
    }


def _printed_by(
    executor: Executor, launcher: Launcher, command: list[str], limit_s: float
) -> dict[str, str]:
    """The variables that the container starts with, or that `command` makes from none."""
    workload = Workload("environment", [str(executor.context.stopwatch), "env", *command])
    trial = executor.whole(Entry(launcher, workload, 1, limit_s, is_probe=True))
    if trial.failure:
        said = complaint(trial.logs["stderr.log"]) or complaint(trial.logs["runtime.log"])
        raise ArmError(
            f"the image's environment cannot be set up: {said or trial.failure}",
            f"see that the image's /bin/sh runs, and can read the scripts in /{SCRIPTS}",
        )
    return image_config.assignments(os.fsdecode(trial.printed).split("\0"))
