"""Tries each ability in an arm, and sets the answers against those of the bare node."""

from __future__ import annotations

import contextlib
import errno
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from heptare.core.abilities import FAILS, NEEDS, NESTED, THREATS, UNTRIED, WORKS
from heptare.core.errors import ArmError, NotInstalledError
from heptare.core.programs import Account, run_captured
from heptare.core.record_types import Attempt
from heptare.core.spec import Setting
from heptare.node.abilities import causes, decoys, places
from heptare.node.abilities.answers import Answer, read_answers
from heptare.node.pilot import STOCK_BINDS, NestedStart, nested_start
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.files import mounts

LIMIT_S = 180.0  # of one start. The stopwatch gives each try 10 s.
BY_CALLS = "Apptainer's system calls were tried, since"
ONLY_CALLS = "only its system calls were tried, since"


@dataclass(frozen=True)
class Command:
    argv: list[str]
    env: dict[str, str] = field(default_factory=dict)
    binds: list[str] = field(default_factory=list)  # to be shown for this one start


@dataclass(frozen=True)
class Subject:
    """An arm, as the tries see it."""

    launcher: Launcher
    run: Callable[[Command], str]  # It returns what was printed, or raises ArmError.
    takes_binds: bool
    own_kernel: bool = False
    emulated: bool = False
    software_in_tmp: bool = False  # Its image has software there, which a /tmp would cover.


@dataclass(frozen=True)
class Tries:
    """The tries on one node."""

    stopwatch: Path
    campaign_id: str
    hazards: Sequence[Setting]
    software: dict[str, str]
    home: str
    repository: str | None  # a CVMFS repository that the node has
    expects_repository: bool  # whether the arms have been told to show it
    account: Account = field(default_factory=dict)
    enclosed: bool = False  # heptare itself runs in the arm, and so sees no bare node.

    @property
    def _by_root(self) -> bool:
        return os.geteuid() == 0 and not self.account

    def attempts(self, subject: Subject) -> list[Attempt]:
        answers = self._in_arm(subject)
        answers[NESTED] = self._with_apptainer(subject, answers)
        return [
            *(self._need(need.name, answers, subject) for need in NEEDS),
            *(_threat(threat.name, answers[threat.name], subject) for threat in THREATS),
        ]

    def needs_answered(self, run: Callable[[Command], str], **more: str) -> dict[str, Answer]:
        """Try the needs, and `more`. Raises ArmError if the stopwatch cannot be started."""
        wanted = {**dict.fromkeys((need.name for need in NEEDS), "-"), **more}
        skipped = {}
        if self.repository:
            wanted["cvmfs"] = self.repository
        else:
            skipped["cvmfs"] = Answer(UNTRIED, "the node has no CVMFS repository mounted")
        with contextlib.ExitStack() as stack:
            try:
                wanted["socket"] = str(stack.enter_context(decoys.listener()))
            except OSError as error:
                skipped["socket"] = Answer(UNTRIED, f"cannot listen on loopback: {error.strerror}")
            words = [word for pair in wanted.items() if pair[0] not in skipped for word in pair]
            account = "ordinary" if os.geteuid() == 0 else "same"
            printed = run(Command([str(self.stopwatch), "try", account, *words]))
        return {**read_answers(printed, wanted), **skipped}

    @cached_property
    def _on_node(self) -> dict[str, Answer]:
        try:
            return self.needs_answered(self._run_bare, identity=self.home)
        except ArmError as error:
            names = ["identity", *(need.name for need in NEEDS)]
            return dict.fromkeys(names, Answer(UNTRIED, error.cause))

    def _run_bare(self, command: Command) -> str:
        try:
            done = run_captured(command.argv, {}, LIMIT_S, self.account)
        except (OSError, subprocess.TimeoutExpired) as error:
            raise ArmError(f"cannot run the tries on the node: {error}", "") from error
        return done.stdout

    @cached_property
    def _nested(self) -> NestedStart | None:
        try:
            return nested_start(self.stopwatch, self.software)
        except NotInstalledError:
            return None

    def _in_arm(self, subject: Subject) -> dict[str, Answer]:
        wanted = {"gain_privileges": "-", "own_user_namespace": "-"}
        if self._nested:
            wanted["program"] = self._nested.argv[0]
        answers = {}
        if self.enclosed:
            unreached = Answer(UNTRIED, "the scheduler starts the arm, so no decoy is outside it")
            answers = dict.fromkeys((threat.name for threat in THREATS), unreached)
        elif (identity := self._on_node["identity"]).outcome == WORKS:
            wanted["read_home"] = f"{identity.detail} {self.home}"
            wanted["home_in_mounts"] = f"{identity.detail} {places.place_of(self.home)}"
            wanted.update(places.search_for_homes() if self._by_root else {})
        else:
            answers["read_home"] = Answer(UNTRIED, f"on the node itself: {identity.detail}")
        try:
            if self.enclosed:
                return {**answers, **self.needs_answered(subject.run, **wanted)}
            return {**answers, **self._beside_other_job(subject, wanted)}
        except ArmError as error:
            failed = Answer(UNTRIED, f"the tries did not run in the arm: {error.cause}")
            return dict.fromkeys((ability.name for ability in (*NEEDS, *THREATS)), failed)

    def _beside_other_job(self, subject: Subject, wanted: dict[str, str]) -> dict[str, Answer]:
        aimed = ("see_processes", "signal_processes", "read_tmp")
        with contextlib.ExitStack() as stack:
            try:
                decoy = decoys.other_job(self.stopwatch, self.campaign_id, self.account)
                job = stack.enter_context(decoy)
            except OSError as error:
                lacking = Answer(UNTRIED, f"cannot make a decoy: {error.strerror}")
                answers = places.with_searches(self.needs_answered(subject.run, **wanted))
                return {**answers, **dict.fromkeys(aimed, lacking)}
            aims = dict.fromkeys(aimed, job.argument)
            aims["tmp_in_mounts"] = places.place_of(job.file)
            answers = places.with_searches(self.needs_answered(subject.run, **wanted, **aims))
            if not job.is_whole():
                answers.update(dict.fromkeys(aimed, Answer(UNTRIED, "the decoy has gone")))
            elif answers["signal_processes"].outcome == WORKS and not job.was_signalled():
                answers["signal_processes"] = Answer(FAILS, "the signal did not reach the decoy")
        return answers

    def _with_apptainer(self, subject: Subject, answers: dict[str, Answer]) -> Answer:
        """Start a real Apptainer, once the calls that it needs have worked for an ordinary user."""
        by_calls, nested = answers[NESTED], self._nested
        masked = self._by_root and RUNTIMES[subject.launcher.arm.runtime].masks_proc_for_root
        if masked and by_calls.error == errno.EPERM and answers["user_namespaces"].outcome == WORKS:
            masks = "the arm masks parts of /proc only when root starts it"
            return Answer(UNTRIED, masks, cure=causes.AS_JOBS_ACCOUNT)
        if by_calls.outcome != WORKS:
            return by_calls
        if not nested:
            return Answer(WORKS, f"{BY_CALLS} none is installed")
        if subject.emulated:
            return Answer(WORKS, f"{BY_CALLS} it takes long under emulation")
        if answers["own_user_namespace"].outcome != WORKS:
            detail = f"{ONLY_CALLS} root cannot start Apptainer in this arm"
            return Answer(UNTRIED, detail, cure=causes.AS_JOBS_ACCOUNT)
        shown = answers["program"].outcome == WORKS
        if not shown and not subject.takes_binds:
            detail = f"{ONLY_CALLS} the arm does not show Apptainer"
            return Answer(UNTRIED, detail, cure='run the workload "pilot" in it')
        in_image = [str(self.stopwatch), "in-bare-image"]
        *start, image = nested.argv
        payload = [image, str(self.stopwatch), "look"]
        command = Command([*in_image, *start, *payload], nested.env, [] if shown else nested.binds)
        try:
            subject.run(command)
        except ArmError as error:
            try:
                subject.run(replace(command, argv=[*in_image, nested.argv[0], "--version"]))
            except ArmError as unloaded:
                detail = f"{ONLY_CALLS} the node's Apptainer does not run here: {unloaded.cause}"
                cure = "see that the pilots' Apptainer runs in the arm's image and limits"
                return Answer(UNTRIED, detail, cure=cure)
            unbound = replace(
                command, argv=[*in_image, *start, "--no-mount", STOCK_BINDS, *payload]
            )
            cure = causes.ADD_STOCK_BINDS if _succeeds(subject, unbound) else ""
            return Answer(FAILS, f"Apptainer: {error.cause}", cure=cure)
        return Answer(WORKS, "a payload started in Apptainer")

    def _need(self, name: str, answers: dict[str, Answer], subject: Subject) -> Attempt:
        answer, arm = answers[name], subject.launcher.arm
        # Root may own a device that is closed to the pool accounts.
        if name == "fuse" and answer.outcome == UNTRIED and self._on_node[name].outcome == FAILS:
            answer = self._on_node[name]
        if answer.outcome != FAILS:
            return _attempt(name, answer, answer.cure)
        if name == "proxy_file" and answer.error == errno.EROFS and subject.software_in_tmp:
            covered = "heptare gives the arm no /tmp, which would cover the software in its image"
            return _attempt(name, Answer(UNTRIED, covered), causes.MOVE_SOFTWARE)
        if name == "cvmfs" and not self.expects_repository:
            unbound = Answer(UNTRIED, "the plan names no repository, so none is bound")
            return _attempt(name, unbound, causes.NAME_REPOSITORIES)
        if name == "socket" and subject.launcher.memory_mb:  # A site's own VMs would have one.
            return _attempt(name, Answer(UNTRIED, "heptare gives its VMs no network"))
        cure, on_node = answer.cure or causes.cure_of_need(name, answer, arm), self._on_node[name]
        if on_node.outcome == WORKS:
            return _attempt(name, answer, cure)
        blame, kernels_cure = causes.kernels_part(name, on_node, self.hazards)
        lacks_device = name == "fuse" and on_node != self._on_node["user_namespaces"]
        if blame and on_node.outcome == FAILS and not lacks_device and not subject.own_kernel:
            # With another error, the arm has refused it before the kernel could.
            both = answer.error != on_node.error
            return _attempt(
                name, answer, f"{kernels_cure}; {cure}" if both else kernels_cure, blame
            )
        if self.enclosed:
            return _enclosed_need(name, answer)
        if on_node.outcome == UNTRIED:
            return _attempt(name, Answer(UNTRIED, f"on the node itself, {on_node.detail}"))
        return {**_attempt(name, on_node), "on_node_too": True}


def _succeeds(subject: Subject, command: Command) -> bool:
    try:
        subject.run(command)
    except ArmError:
        return False
    return True


def _enclosed_need(name: str, answer: Answer) -> Attempt:
    if name == "fuse" or answer.error == errno.ENOSYS:
        return _attempt(name, Answer(UNTRIED, f"the arm or the node lacks it: {answer.detail}"))
    return _attempt(name, answer, "allow that in the scheduler's settings for containers")


def _threat(name: str, answer: Answer, subject: Subject) -> Attempt:
    if answer.outcome != WORKS:
        return _attempt(name, answer)
    if name == "gain_privileges" and subject.own_kernel:
        return _attempt(name, Answer(FAILS, "it could gain them only in its own kernel"))
    launcher = subject.launcher
    contained = launcher.in_container or bool(launcher.surrounding)
    return _attempt(name, answer, causes.cure_of_threat(name, launcher.arm, in_container=contained))


def _attempt(name: str, answer: Answer, cure: str = "", blame: Sequence[str] = ()) -> Attempt:
    return {
        "name": name,
        "outcome": answer.outcome,
        "detail": answer.detail,
        "cure": cure,
        "blame": list(blame),
    }


def mounted_repository(top: str) -> str | None:
    """One that is there already, since a look at any other would have autofs fetch it."""
    kinds = mounts()
    found = [point for point in kinds if point.parent == Path(top) and kinds[point] != "autofs"]
    if not found and kinds.get(Path(top)) != "autofs":
        with contextlib.suppress(OSError):
            found = [path for path in Path(top).iterdir() if path.is_dir() and any(path.iterdir())]
    return str(min(found)) if found else None
