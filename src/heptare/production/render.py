"""Tries each arm as a job would get it, and only then puts the arms file in place."""

import os
import pwd
import subprocess
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from heptare.core.errors import ArmError, InputError
from heptare.core.messages import say
from heptare.core.programs import SLOW_S, SYSTEM_PATH, complaint
from heptare.core.record_types import Attempt
from heptare.core.spec import Arm
from heptare.node.abilities.summary import summary
from heptare.node.abilities.tries import Command, Subject, Tries
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.confinement import check_enforceable
from heptare.node.runtimes.real_jobs import RealJobLauncher
from heptare.plan.read import PlanFile
from heptare.production.abilities import check_pilots, tries_for
from heptare.production.arms_file import OWN_FOLDERS, arms_text
from heptare.production.plan import Policy, resolve_policy
from heptare.production.slurm_folders import SlurmFolders, ask_slurm

CANNOT_ISOLATE = 125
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
    for launcher in launchers:
        if launcher.arm.name in policy.enforced.values():
            _check_holds(file, launcher)
    slurm = ask_slurm()
    output.parent.mkdir(parents=True, exist_ok=True)
    attempts: dict[str, list[Attempt]] = {}
    try:
        if trying:
            _make_folders(policy)
            launchers = [_tried(launcher, policy, draft, trying) for launcher in launchers]
            with tries_for(_as_account(trying.account)) as tries:
                for launcher in launchers:
                    name = launcher.arm.name
                    attempts[name] = tries.attempts(
                        _subject(launcher, policy, draft, trying, tries)
                    )
                    say(f"In {name}: {summary(attempts[name])}.")
        for name in dict.fromkeys(policy.enforced.values()):
            check_pilots(file, name, attempts.get(name))
        with draft.open("w", encoding="utf-8") as written:
            written.write(arms_text(policy, launchers, slurm))
            written.flush()
            os.fsync(written)
        draft.replace(output)
    finally:
        draft.unlink(missing_ok=True)
    for launcher in launchers:
        _say_differences(launcher)
    return policy


def _check_holds(file: PlanFile, launcher: RealJobLauncher) -> None:
    """Setuid Apptainer makes no user namespace, so /proc/PID/root of any process would be open."""
    if launcher.in_container and not {"pid", "user"} & set(launcher.expected):
        raise file.error(
            ["arms", launcher.arm.name],
            "is enforced, but a job could reach the node's files through other processes",
            'remove the option --pid=false, or add the option --userns and expect = "user"',
        )


def _say_differences(launcher: RealJobLauncher) -> None:
    if launcher.differences:
        say(f"For real jobs, {launcher.arm.name} differs from what a campaign times:")
    for difference in launcher.differences:
        changes = [f"with {option}" for option in difference.added]
        changes += [f"without {option}" for option in difference.dropped]
        say(f"  {', '.join(changes)}: {difference.reason}.")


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
        if arm.holds_software or arm.software_from:
            cause = "real jobs bring their own software"
            raise ArmError(cause, "remove the arm's delivery and software_from")
        if arm.pin:
            fix = "remove the arm's pin, and have the scheduler bind jobs to CPUs"
            raise ArmError("the plugins do not pin real jobs", fix)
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


def _run_as_job(
    argv: list[str | Path],
    account: str,
    task: Command | None = None,
    *,
    has_folders: bool,
) -> subprocess.CompletedProcess[str]:
    """With no task, it writes in each folder that a job would have: SELinux may keep it out."""
    ids = _as_account(account)
    with tempfile.TemporaryDirectory(prefix="heptare-try-", dir="/tmp") as home:
        os.mkdir(work := f"{home}/work")
        for folder in (home, work):
            os.chown(folder, ids["user"], ids["group"])
        folders = [home, work, *filter(os.path.isdir, OWN_FOLDERS)]
        own = ["--write-in", *folders] if has_folders else ["--version"]
        task = task or Command(["/proc/self/exe", *own])
        return subprocess.run(
            [*argv, *task.argv],
            env={"PATH": SYSTEM_PATH, "HOME": home, **task.env},
            cwd=work if has_folders else "/",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=SLOW_S,
            check=False,
            **ids,
        )


def _subject(
    launcher: RealJobLauncher, policy: Policy, draft: Path, trying: Trying, tries: Tries
) -> Subject:
    """The arm as it is deployed, with the stopwatch's folder and a pilot's Apptainer bound too."""
    folder = tries.stopwatch.parent

    def run(command: Command) -> str:
        binds = [*policy.table.read_only_binds, str(folder), *command.binds]
        showing = replace(policy, table=policy.table.model_copy(update={"read_only_binds": binds}))
        draft.write_text(arms_text(showing, [launcher], SlurmFolders()), "utf-8")
        argv: list[str | Path] = [trying.launcher, draft, launcher.arm.name]
        has_folders = policy.table.usual_binds or not launcher.in_container
        done = _run_as_job(argv, trying.account, command, has_folders=has_folders)
        if done.returncode:
            raise ArmError(complaint(done.stderr) or f"exit status {done.returncode}", "")
        return done.stdout

    return Subject(launcher, run, takes_binds=launcher.in_container)


def _tried(
    launcher: RealJobLauncher, policy: Policy, draft: Path, trying: Trying
) -> RealJobLauncher:
    """Starts the arm once, and returns its launcher with the remedies that this node needs."""
    arm = launcher.arm
    if arm.confinement:
        check_enforceable(arm.confinement)
    draft.write_text(arms_text(policy, [launcher], SlurmFolders()), "utf-8")
    has_folders = launcher.in_container and policy.table.usual_binds
    done = _run_as_job([trying.launcher, draft, arm.name], trying.account, has_folders=has_folders)
    if done.returncode == 0:
        how = [f"with {' '.join(s.remedy)}, because {s.advice}" for s in launcher.remedied]
        say(", ".join([f"{arm.name} starts", *how]) + ".")
        return launcher
    said, _, ours = done.stderr.partition(NOT_STARTED)
    if remedied := launcher.remedied_for(said):
        return _tried(remedied, policy, draft, trying)
    causes = [ours.partition(": ")[2].partition("\n")[0], complaint(said).removeprefix("error: ")]
    if not ours and done.returncode == CANNOT_ISOLATE:  # the launcher did not get as far as the arm
        fix = f"see that {draft.parent} and the folders above it are root's, and readable to all"
        raise ArmError(causes[1].replace(draft.name, "the arms file"), fix)
    raise ArmError(
        f'arm "{arm.name}" does not start for {trying.account}: {": ".join(filter(None, causes))}',
        f"{launcher.advice_for(said) or 'check its options and image'}, {LEAVE_OUT}",
    )
