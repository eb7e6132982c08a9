"""What works in each arm, and what would not if user or network namespaces were switched off.

A seccomp filter stands in for the sysctl, and gives its error. That needs no root, and holds only
for the processes that are started under it.
"""

from __future__ import annotations

import errno
import json
import os
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from heptare.core.abilities import FAILS, NEEDS, WORKS
from heptare.core.errors import ArmError
from heptare.core.messages import listed
from heptare.core.record_types import Attempt
from heptare.node.abilities import summary
from heptare.node.abilities.in_campaign import run_in, subject_of
from heptare.node.abilities.tries import Command, Tries
from heptare.node.doctor.check import OK, WARNING, Check
from heptare.node.runtimes.apptainer import BY_ROOT, SETUID
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system import seccomp
from heptare.node.system.files import read_text
from heptare.node.trial.executor import Executor

CLONE_FLAGS = {"user": 0x10000000, "net": 0x40000000}  # by the name of the evidence


@dataclass(frozen=True)
class TriedArm:
    launcher: Launcher
    attempts: list[Attempt]


@dataclass
class Losses:
    """The names of the arms, by what would become of them."""

    stopped: list[str] = field(default_factory=list)
    reduced: dict[str, list[str]] = field(default_factory=dict)  # by the needs that they lose
    by_root: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)


def check_of(arm: TriedArm, *, has_pilots: bool) -> Check:
    name, text = f"in {arm.launcher.arm.name}", summary.summary(arm.attempts)
    if has_pilots and (stopping := summary.among(arm.attempts, summary.PILOTS_NEEDS, FAILS)):
        return Check(name, WARNING, text, summary.cures(stopping))
    if has_pilots and (unknown := summary.why_nesting_is_unknown(arm.attempts)):
        fix = summary.how_to_know_nesting(arm.attempts) or 'run the workload "pilot" in it'
        return Check(name, WARNING, f"{text}; pilots may not start ({unknown})", fix)
    return Check(name, OK, text)


def without_namespaces(executor: Executor, tries: Tries, arms: list[TriedArm]) -> Iterator[Check]:
    for kind in CLONE_FLAGS if arms else ():
        name = f"{kind} namespaces off"
        if read_text(f"/proc/sys/user/max_{kind}_namespaces") == "0":
            yield Check(name, OK, "they are off already")
            continue
        try:
            program = _filter(tries, kind)
        except ArmError as error:
            yield Check(name, WARNING, f"that cannot be tried: {error.cause}", error.fix)
            continue
        losses = Losses()
        for arm in arms:
            _add_losses(losses, executor, tries, arm, kind, program)
        yield Check(name, OK, _in_words(losses))


def _filter(tries: Tries, kind: str) -> str:
    """A filter cannot read clone3's flags. With ENOSYS, programs fall back on clone."""
    flag = CLONE_FLAGS[kind]
    has_flag = {"index": 0, "op": "SCMP_CMP_MASKED_EQ", "value": flag, "valueTwo": flag}
    deny = {"action": "SCMP_ACT_ERRNO"}
    rules = [
        {**deny, "names": ["clone", "unshare"], "errnoRet": errno.ENOSPC, "args": [has_flag]},
        {**deny, "names": ["clone3"], "errnoRet": errno.ENOSYS},
    ]
    program = tries.stopwatch.with_name(f"no-{kind}-namespaces.bpf")  # Every arm shows this folder.
    profile = {"defaultAction": "SCMP_ACT_ALLOW", "syscalls": rules}
    seccomp.compile_profile(json.dumps(profile), program)
    program.chmod(0o644)
    return str(program)


def _add_losses(
    losses: Losses, executor: Executor, tries: Tries, arm: TriedArm, kind: str, program: str
) -> None:
    launcher, name = arm.launcher, arm.launcher.arm.name
    own_kernel = subject_of(executor, launcher).own_kernel
    by_daemon = launcher.has_daemon or launcher.only_a_client
    privilege = launcher.facts.get("privilege", "")
    # An ordinary user's filter needs no_new_privs, which would take the setuid starter away.
    filters_launcher = not by_daemon and privilege != SETUID
    if own_kernel and not filters_launcher:
        losses.unknown.append(name)
        return
    confine = [str(tries.stopwatch), "confine", *(["no-new-privileges"] if os.geteuid() else [])]
    evidence: list[str] = []

    def run(command: Command) -> str:
        if filters_launcher:
            prefix = [*confine, "seccomp", program, "--"]
            printed, seen = run_in(executor, _behind(prefix, launcher), command)
        else:
            prefix = [
                str(tries.stopwatch),
                "confine",
                "no-new-privileges",
                "seccomp",
                program,
                "--",
            ]
            printed, seen = run_in(executor, launcher, Command([*prefix, *command.argv]))
        evidence.extend(seen)
        return printed

    try:
        answers = tries.needs_answered(run)
    except ArmError:
        at_fault = filters_launcher and _starts_with_other_filter(
            executor, tries, launcher, confine
        )
        (losses.stopped if at_fault else losses.unknown).append(name)
        return
    # A daemon may have made the namespace, or podman's pause process may hold an old one.
    if kind in evidence and not own_kernel:
        losses.stopped.append(name)
        return
    if kind == "user" and privilege == BY_ROOT:
        losses.by_root.append(name)
    working = summary.among(arm.attempts, NEEDS, WORKS)
    if lost := [attempt for attempt in working if answers[attempt["name"]].outcome == FAILS]:
        pilots = ", and so pilots" if summary.among(lost, summary.PILOTS_NEEDS, WORKS) else ""
        losses.reduced.setdefault(summary.labels(lost) + pilots, []).append(name)


def _behind(prefix: list[str], launcher: Launcher) -> Launcher:
    """The stopwatch searches no PATH, and a launcher may begin with a bare name."""
    search = ["/usr/bin/env"] if launcher.argv and "/" not in launcher.argv[0] else []
    return replace(launcher, argv=[*prefix, *search, *launcher.argv])


def _starts_with_other_filter(
    executor: Executor, tries: Tries, launcher: Launcher, confine: list[str]
) -> bool:
    """An arm that bears no filter at all, as one that begins with sudo, has shown nothing."""
    program = tries.stopwatch.with_name("allow-all.bpf")
    seccomp.compile_profile(json.dumps({"defaultAction": "SCMP_ACT_ALLOW"}), program)
    filtered = _behind([*confine, "seccomp", str(program), "--"], launcher)
    try:
        run_in(executor, filtered, Command([str(tries.stopwatch), "look"]))
    except ArmError:
        return False
    return True


def _in_words(losses: Losses) -> str:
    parts = [f"{listed(losses.stopped)} would not start"] if losses.stopped else []
    parts += [f"{listed(names)} would lose {lost}" for lost, names in losses.reduced.items()]
    if losses.by_root:
        parts.append(
            f"{listed(losses.by_root)} would start for root, but for a job's user only if setuid"
        )
    if losses.unknown:
        parts.append(f"that cannot be tried for {listed(losses.unknown)}")
    return "; ".join(parts) or "nothing that was tried would break"
