"""Tries each arm as a job would get it, and only then puts the arms file in place."""

import os
import pwd
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from heptare.core.errors import ArmError, InputError
from heptare.core.messages import say
from heptare.core.programs import SLOW_S, SYSTEM_PATH, complaint
from heptare.core.spec import Arm
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.confinement import check_enforceable
from heptare.node.runtimes.real_jobs import RealJobLauncher
from heptare.plan.read import PlanFile
from heptare.production.arms_file import arms_text
from heptare.production.plan import Policy, resolve_policy

NOT_STARTED = "error: the task was not started"
LEAVE_OUT = "or leave the arm out of the plugin's list: [plugin] arms = [...]"


@dataclass(frozen=True)
class Trying:
    launcher: Path
    account: str


def render(file: PlanFile, output: Path, trying: Trying | None) -> Policy:
    policy = resolve_policy(file)
    _check_is_ours(output)
    os.umask(0o022)  # every job's user reads all this
    draft = output.with_name(f".{output.name}.{os.getpid()}")
    launchers = [_for_jobs(file, arm, output) for arm in policy.arms]
    output.parent.mkdir(parents=True, exist_ok=True)
    try:
        if trying:
            _make_folders(policy)
            launchers = [_tried(launcher, policy, draft, trying) for launcher in launchers]
        with draft.open("w", encoding="utf-8") as written:
            written.write(arms_text(policy, launchers))
            written.flush()
            os.fsync(written)
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
    return policy


def _check_is_ours(output: Path) -> None:
    if output.exists() and not (output.is_file() and b"\nheptare-arms " in output.read_bytes()):
        raise InputError(f"{output} is no arms file", "move it away, or name another --output")


def _for_jobs(file: PlanFile, arm: Arm, output: Path) -> RealJobLauncher:
    def profiles() -> Path:
        (folder := Path(f"{output}.d")).mkdir(parents=True, exist_ok=True)
        return folder

    try:
        if not (prepare := RUNTIMES[arm.runtime].for_real_jobs):
            takers = "use native, apptainer, podman or command"
            raise ArmError(f"the plugins do not start {arm.runtime}", takers)
        return prepare(arm, profiles)
    except ArmError as error:
        cause = f"cannot isolate real jobs: {error.cause}"
        raise file.error(["arms", arm.name], cause, f"{error.fix}, {LEAVE_OUT}") from error


def _make_folders(policy: Policy) -> None:
    spool = Path(policy.table.spool)
    modes = {spool / "slurm": 0o700, spool / "htcondor": 0o1777, Path(policy.table.scratch): 0o1777}
    for folder, mode in modes.items():
        if not folder.exists():
            folder.mkdir(parents=True)
            folder.chmod(mode)
            say(f"Made {folder}, with mode {mode:o}. Every worker needs it.")


def _as_account(name: str) -> dict[str, Any]:
    try:
        entry = pwd.getpwnam(name)
    except KeyError:
        raise InputError(f'there is no account "{name}"', "name one that runs jobs") from None
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}


def _tried(
    launcher: RealJobLauncher, policy: Policy, draft: Path, trying: Trying
) -> RealJobLauncher:
    """Starts the arm once, and returns its launcher with the remedies that this node needs."""
    arm = launcher.arm
    if arm.confinement:
        check_enforceable(arm.confinement)
    draft.write_text(arms_text(policy, [launcher]), "utf-8")
    done = subprocess.run(
        [trying.launcher, draft, arm.name, "/proc/self/exe", "--version"],
        env={"PATH": SYSTEM_PATH},
        cwd="/",
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=SLOW_S,
        check=False,
        **_as_account(trying.account),
    )
    if done.returncode == 0:
        how = [f"with {' '.join(s.remedy)}, because {s.advice}" for s in launcher.remedied]
        say(", ".join([f"{arm.name} starts", *how]) + ".")
        return launcher
    said, _, ours = done.stderr.partition(NOT_STARTED)
    if remedied := launcher.remedied_for(said):
        return _tried(remedied, policy, draft, trying)
    causes = [ours.partition(": ")[2].partition("\n")[0], complaint(said).removeprefix("error: ")]
    if not ours:  # the launcher did not get as far as the arm
        fix = f"see that {draft.parent} and the folders above it are root's, and readable to all"
        raise ArmError(causes[1].replace(draft.name, "the arms file"), fix)
    raise ArmError(
        f'arm "{arm.name}" does not start for {trying.account}: {": ".join(filter(None, causes))}',
        f"{launcher.advice_for(said) or 'check its options and image'}, {LEAVE_OUT}",
    )
