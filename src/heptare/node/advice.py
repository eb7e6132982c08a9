"""Why a first trial failed, and the fix that fits that cause.

heptare's own failures come as types. Other programs give only their words, which are then checked
against the node and the plan before they earn a fix.
"""

from __future__ import annotations

import os
import re
import shutil
import signal
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from heptare.core.errors import ArmError, PilotError
from heptare.core.programs import (
    FREE_SPACE,
    NO_SPACE,
    SYSTEM_PATH,
    complaint,
    search_path,
    without_usage,
)
from heptare.core.spec import HOST_IMAGE, Workload
from heptare.node.context import Context
from heptare.node.runtimes import RUNTIMES
from heptare.node.runtimes.launcher import Launcher
from heptare.node.runtimes.nesting import FUSE
from heptare.node.runtimes.sandbox import NO_USER_NAMESPACE, USER_NAMESPACES
from heptare.node.system import images
from heptare.node.system.files import read_text
from heptare.node.trial.readings import Fault
from heptare.node.trial.run import Trial

CONFINED = "see whether it runs unconfined; `heptare confine` learns the profiles that it needs"
STOPPED = "find what sent that signal, such as a limit of the scheduler, and run it again"
DENIED = r"(?i)not permitted|permission denied|bad system call|not implemented"
NO_MEMORY = r"(?i)\bkilled\b|out of memory|allocate memory|bad_alloc|MemoryError"
NO_LIBRARY = r"loading shared libraries: ([^\s:]+)"
# This is how dash, bash, env, timeout and the stopwatch say it.
NO_PROGRAM = (
    r"([^\s:]+): (?:command )?not found"
    r"|(?:cannot run|env:|failed to run command) '?([^\s:']+)'?: No such file"
    r"|error: (fio) is not installed"
)
NO_FILE = r"(?i)no such file|(cannot|can't) open|nonexistent|does not exist"
APPTAINER_FAILED = r"(?:FATAL|ERROR) *:.*"
NESTING_DENIED = rf"{DENIED}|namespace|[ug]id_map|setgroups|fuse"
PILOTS_NAMESPACES = ("user", "mnt", "pid", "ipc")
ABSOLUTE_PATH = r"""(?<![\w./])/[^\s:'"`,]+"""


def start_error(trial: Trial, launcher: Launcher) -> ArmError:
    """The error of an arm that cannot even start a program that does nothing."""
    return ArmError(_cause(trial), trial.fix or _start_fix(trial, launcher))


def _start_fix(trial: Trial, launcher: Launcher) -> str:
    arm, reading, log = launcher.arm, trial.readings[0], trial.logs["runtime.log"]
    said = without_usage(log)
    if reading.fault is Fault.UNPREPARED:  # The failure then quotes the kernel's error.
        said += f"\n{reading.failure}"
    if reading.fault is Fault.STOPPED:
        return STOPPED
    if re.search(NO_SPACE, said):
        return FREE_SPACE
    if known := launcher.advice_for(log):
        return known
    if reading.fault in (Fault.CONTRACT, Fault.UNPREPARED) and launcher.contract:
        return launcher.contract
    # A filter can deny the very call that would say so.
    filtered = signal.SIGSYS in (reading.killed_by, reading.launcher_killed_by)
    if arm.confinement and (filtered or re.search(DENIED, said) or not complaint(log)):
        return CONFINED
    if re.search(NO_USER_NAMESPACE, said):
        return USER_NAMESPACES
    if reading.fault is Fault.TIMED_OUT:
        return (
            "see whether it waits for a password or a daemon; if it is only slow, raise timeout_s"
        )
    if launcher.contract and not complaint(log):
        return launcher.contract
    # A container's runtime never sees the arm's env.
    if keys := [key for key in _keys_set(launcher) if key != "env" or not launcher.in_container]:
        return f"check the arm's {' and '.join(keys)}"
    return (
        f"see that {arm.engine or arm.runtime} works for this user by hand: `heptare doctor` helps"
    )


def _kernel_fix(namespaces: tuple[str, ...]) -> str | None:
    """Name the sysctl that keeps this user from making one of those namespaces."""
    forbidding = {f"user.max_{kind}_namespaces": "0" for kind in namespaces}
    if os.geteuid():
        forbidding["kernel.unprivileged_userns_clone"] = "0"
        forbidding["kernel.apparmor_restrict_unprivileged_userns"] = "1"
    for name, value in forbidding.items():
        if read_text(f"/proc/sys/{name.replace('.', '/')}") == value:
            return f"change the sysctl {name}: at {value}, it forbids a namespace that this needs"
    return None


def _keys_set(launcher: Launcher) -> list[str]:
    """The keys of the plan that set this arm apart from its runtime as it comes."""
    arm = launcher.arm
    keys = {
        "prefix": arm.prefix,
        "options": arm.options,
        "engine_options": arm.engine_options,
        "executable": arm.executable,
        "image": arm.image != HOST_IMAGE,
        "env": arm.env,
        "confinement": arm.confinement,
    }
    return [key for key, value in keys.items() if value]


def _cause(trial: Trial) -> str:
    if not trial.readings[0].failure:  # Nothing crashed, so the logs hold only chatter.
        return str(trial.failure)
    said = complaint(trial.logs["stderr.log"]) or complaint(trial.logs["runtime.log"])
    return f"{trial.failure}: {said}" if said else str(trial.failure)


@dataclass(frozen=True)
class FailedWarmUp:
    """A workload that has failed in an arm that does start."""

    context: Context
    launcher: Launcher
    workload: Workload
    trial: Trial
    baseline_passed: bool

    def error(self) -> ArmError:
        error = self._explained()
        return PilotError(error.cause, error.fix) if self.workload.payload_image else error

    def _explained(self) -> ArmError:
        cause, reading = _cause(self.trial), self.trial.readings[0]
        if reading.fault is Fault.TIMED_OUT:
            return ArmError(cause, "raise the workload's timeout_s, unless it hangs")
        if reading.fault is Fault.STOPPED:
            return ArmError(cause, STOPPED)
        if fix := self._pilot_fix():
            return ArmError(cause, fix)
        # A script may well exit with 0 after its program has failed.
        for line in self._last_lines():
            if fix := self._fix_for(line):
                return ArmError(cause if line in cause else f"{cause} ({line})", fix)
        return ArmError(cause, self.trial.fix or self._general_fix())

    def _last_lines(self) -> Iterator[str]:
        reading = self.trial.readings[0]
        if reading.fault is Fault.UNPREPARED:
            yield str(reading.failure)
        for line in reversed(without_usage(self.trial.logs["stderr.log"]).splitlines()[-5:]):
            yield " ".join(line.split())[:300]

    def _fix_for(self, line: str) -> str | None:
        arm = self.launcher.arm
        if re.search(NO_SPACE, line):
            return FREE_SPACE
        if re.search(NO_USER_NAMESPACE, line):
            return self._user_namespace_fix()
        if arm.confinement and re.search(DENIED, line):
            return CONFINED
        if found := re.search(NO_LIBRARY, line):
            how = "in LD_LIBRARY_PATH under the workload's env"
            also = (
                ", and in its binds unless the image has it" if self.launcher.in_container else ""
            )
            return f"name the folder of {found[1]} {how}{also}"
        if found := re.search(NO_PROGRAM, line):
            return self._program_fix(next(filter(None, found.groups())))
        if re.search(NO_FILE, line):
            return self._file_fix(line)
        if "Read-only file system" in line and self.launcher.in_container:
            return "have it write in its working folder or in TMPDIR, since binds are read-only"
        return self._memory_fix() if re.search(NO_MEMORY, line) else None

    def _pilot_fix(self) -> str | None:
        """For a pilot whose Apptainer was refused something, before any payload could start."""
        log = self.trial.logs["stderr.log"] if self.workload.payload_image else ""
        if found := re.search(rf"/apptainer: .*{NO_LIBRARY}", log):
            return f"give the arm an image with all of glibc: Apptainer needs {found[1]}"
        if not (said := " ".join(re.findall(APPTAINER_FAILED, log))):
            return None
        if fix := _kernel_fix(PILOTS_NAMESPACES):  # The kernel's own word for it is "no space".
            return fix
        if not re.search(NESTING_DENIED, said):
            return None
        if self.workload.mounts_sif and not os.access(FUSE, os.R_OK | os.W_OK):
            return f"let this user open {FUSE}, or name a root folder as the payload_image"
        if fix := self._nesting_fix():
            return fix
        arm = self.launcher.arm
        if keys := [key for key in _keys_set(self.launcher) if key not in ("env", "image")]:
            return f"let the arm's {' and '.join(keys)} allow a pilot's namespaces and mounts"
        if self.launcher.in_container and not RUNTIMES[arm.runtime].takes_nesting:
            takers = ", ".join(name for name, runtime in RUNTIMES.items() if runtime.takes_nesting)
            return f"{arm.runtime} forbids what a pilot does; use nesting = true in one of {takers}"
        return "see that `apptainer exec --userns --contain --ipc --pid` works here for this user"

    def _nesting_fix(self) -> str | None:
        arm = self.launcher.arm
        if RUNTIMES[arm.runtime].takes_nesting and not arm.nesting:
            return "give the arm nesting = true, which lets a job start containers of its own"
        return None

    def _user_namespace_fix(self) -> str:
        arm = self.launcher.arm
        if arm.confinement:
            return "let the arm's confinement allow user namespaces, which the workload makes"
        if fix := _kernel_fix(("user",)) or self._nesting_fix():
            return fix
        if self.baseline_passed:
            return "this arm forbids the namespace that the workload makes: allow it there"
        return USER_NAMESPACES

    def _program_fix(self, name: str) -> str | None:
        if "/" in name:
            return self._path_fix(name)
        arm = self.launcher.arm
        given = {"PATH": SYSTEM_PATH, **self.workload.env, **arm.env}["PATH"]
        if arm.image != HOST_IMAGE and self.launcher.in_container:
            if "PATH" in {**self.workload.env, **arm.env}:
                return f"name the folder of {name} in env's PATH, which replaces the image's own"
            return f"use an image that has {name} on its PATH, or give the program's whole path"
        if found := shutil.which(name, path=given):
            if self._is_hidden(found):
                return self._bind(found)
            changers = " or ".join(_keys_set(self.launcher)) or "runtime"
            where = f"the arm's {changers}" if self.baseline_passed else "the command"
            return f"{name} is on the PATH that heptare sets: see that {where} keeps that PATH"
        if found := shutil.which(name, path=search_path()):
            whose = "arm's" if "PATH" in arm.env else "workload's"
            also = ", and in its binds" if self._is_hidden(found) else ""
            return f"name {os.path.dirname(found)} in PATH under the {whose} env{also}"
        if not self.baseline_passed and any(
            a.image != HOST_IMAGE for a in self.context.campaign.arms
        ):
            return f"if only an image has {name}, remove this arm: a container is then the baseline"
        return f"install {name} on the node, or name its folder in PATH under the workload's env"

    def _file_fix(self, line: str) -> str | None:
        # A program's own path often begins its messages, so the last path is the likeliest.
        paths = re.findall(ABSOLUTE_PATH, line.partition(": ")[2])
        if paths:
            return self._path_fix(paths[-1])
        return None if self.baseline_passed else self._path_fix(".")

    def _path_fix(self, path: str) -> str | None:
        if not os.path.isabs(path) or path.startswith(str(self.context.scratch.path)):
            fix = "the workload runs in an empty folder: list its files in inputs"
            return None if self.baseline_passed else fix
        if not os.path.exists(path):
            if self.launcher.arm.image != HOST_IMAGE:
                return f"use an image that has {path}, or correct that path"
            return f"correct the path {path}, which this node does not have"
        return self._bind(path) if self._is_hidden(path) else None

    def _is_hidden(self, path: str) -> bool:
        """Whether a container lacks this file of the node's."""
        shown = self.context.binds
        if self.launcher.arm.image == HOST_IMAGE:
            shown = [*shown, *images.SYSTEM_FOLDERS]
        real = Path(os.path.realpath(path))
        return self.launcher.in_container and not any(
            real.is_relative_to(folder) for folder in shown
        )

    def _bind(self, path: str) -> str:
        real = os.path.realpath(path)
        folder = real if os.path.isdir(real) else os.path.dirname(real)
        return f"list {folder} in the workload's binds"

    def _memory_fix(self) -> str:
        if self.launcher.memory_mb:
            return f"raise the arm's memory_mb, which is {self.launcher.memory_mb}"
        return "if it ran out of memory, raise the limit of the arm or the job; `dmesg` would say"

    def _general_fix(self) -> str:
        arm, reading = self.launcher.arm, self.trial.readings[0]
        if reading.killed_by == signal.SIGKILL:
            return self._memory_fix()
        if self.launcher.memory_mb and re.search(NO_MEMORY, self.trial.logs["runtime.log"]):
            return self._memory_fix()
        if arm.confinement and (self.baseline_passed or reading.killed_by == signal.SIGSYS):
            return CONFINED
        if reading.fault in (Fault.LAUNCHER, Fault.CONTRACT):
            return _start_fix(self.trial, self.launcher)
        if not self.baseline_passed:
            return (
                "make the command work by hand in a folder with only its inputs, and only its env"
            )
        if keys := _keys_set(self.launcher):
            return f"it works in the baseline, so check this arm's {' and '.join(keys)}"
        return f"it works in the baseline, so find what it needs that {arm.runtime} does not give"
