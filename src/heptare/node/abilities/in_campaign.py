"""The tries of a worker. They start an arm as a trial does."""

from __future__ import annotations

import functools
import os
import pwd
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.core.programs import complaint
from heptare.core.spec import Workload
from heptare.node.abilities.decoys import NODES_TMP
from heptare.node.abilities.tries import LIMIT_S, Command, Subject, Tries, mounted_repository
from heptare.node.context import Context
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.launcher import (
    INNER_REMEDIES,
    REMEDIES,
    Launcher,
    Symptom,
    read_only_mounts,
)
from heptare.node.trial.crew import Entry
from heptare.node.trial.executor import Executor
from heptare.node.trial.slot import STDOUT_LOG
from heptare.node.trial.slot_logs import TAIL_BYTES
from heptare.node.trial.work_files import open_plain


def tries_of(context: Context, *, enclosed: bool = False) -> Tries:
    campaign, named = context.campaign, context.cvmfs.mounts
    return Tries(
        stopwatch=context.stopwatch,
        campaign_id=campaign.id,
        hazards=campaign.hazards,
        software=context.software,
        home=_home(),
        repository=str(named[0]) if named else mounted_repository(campaign.cvmfs.mount_dir),
        expects_repository=bool(named),
        enclosed=enclosed,
    )


def _home() -> str:
    """HTCondor sets no HOME, or sets it to the job's folder."""
    try:
        return pwd.getpwuid(os.geteuid()).pw_dir
    except KeyError:
        return os.environ.get("HOME", "")


def subject_of(executor: Executor, launcher: Launcher) -> Subject:
    in_tmp = any(Path(path).is_relative_to(NODES_TMP) for path in executor.context.delivered)
    return Subject(
        launcher,
        functools.partial(_printed, executor, launcher),
        takes_binds=RUNTIMES[launcher.arm.runtime].takes_nesting,
        own_kernel="kernel" in launcher.expected or "guest_kernel" in launcher.facts,
        emulated=launcher.emulated or executor.context.emulated,
        software_in_tmp=launcher.arm.holds_software and in_tmp,
    )


def _printed(executor: Executor, launcher: Launcher, command: Command) -> str:
    return run_in(executor, launcher, command)[0]


def run_in(executor: Executor, launcher: Launcher, command: Command) -> tuple[str, list[str]]:
    """Return what the command printed, and the isolation that it had. Raises ArmError."""
    printed = bytearray()

    def gather(slot: Path) -> None:
        if launcher.gather:
            launcher.gather(slot)
        try:
            with open_plain(slot / STDOUT_LOG) as log:
                printed.extend(log.read(TAIL_BYTES))
        except OSError as error:
            raise ArmError(f"cannot read what was printed: {error.strerror}", "") from error

    reading = replace(_showing(launcher, command.binds), gather=gather)
    workload = Workload("abilities", command.argv, env=command.env)
    trial = executor.whole(Entry(reading, workload, 1, LIMIT_S))
    if trial.failure:
        said = complaint(trial.logs["stderr.log"] or trial.logs["runtime.log"])
        raise ArmError(said or trial.failure, "")
    return printed.decode(errors="replace"), trial.evidence


def _showing(launcher: Launcher, binds: list[str]) -> Launcher:
    """The runtimes that take `nesting` have one syntax for binds."""
    if not binds:
        return launcher
    place = INNER_REMEDIES if INNER_REMEDIES in launcher.argv else REMEDIES
    options = tuple(read_only_mounts([(path, path) for path in binds]))
    shown = Symptom("", "a pilot brings its Apptainer", options, place)
    return replace(launcher, remedied=(*launcher.remedied, shown))
