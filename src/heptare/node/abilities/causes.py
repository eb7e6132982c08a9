"""Which kernel setting makes a need fail, and what would cure a need or stop a threat."""

from __future__ import annotations

import errno
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from heptare.core.messages import listed
from heptare.core.spec import Arm, Setting
from heptare.node.abilities.answers import Answer
from heptare.node.runtimes import RUNTIMES
from heptare.node.system.files import read_text
from heptare.node.system.kernel_state import RunningKernel

NESTING = "nesting = true"
NAME_REPOSITORIES = "name the repositories under [cvmfs]"
AS_JOBS_ACCOUNT = "run heptare as a job's account"
MOVE_SOFTWARE = "keep the software, and heptare's cache, outside /tmp"
ADD_STOCK_BINDS = "give the arm an /etc/localtime and an /etc/hosts, which Apptainer binds"
NAMESPACE_NEEDS = ("nested_apptainer", "user_namespaces")
USER_NAMESPACES = (*NAMESPACE_NEEDS, "fuse")


@dataclass(frozen=True)
class Switch:
    """A sysctl that takes a need from ordinary users."""

    name: str
    forbidding: tuple[str, ...]
    allowing: str
    needs: tuple[str, ...]


SWITCHES = (
    Switch("user.max_user_namespaces", ("0",), "15000", USER_NAMESPACES),
    Switch("kernel.unprivileged_userns_clone", ("0",), "1", USER_NAMESPACES),
    Switch("kernel.apparmor_restrict_unprivileged_userns", ("1",), "0", USER_NAMESPACES),
    Switch("user.max_mnt_namespaces", ("0",), "15000", USER_NAMESPACES),
    Switch("user.max_ipc_namespaces", ("0",), "15000", ("nested_apptainer",)),
    Switch("user.max_pid_namespaces", ("0",), "15000", ("nested_apptainer",)),
    Switch("kernel.yama.ptrace_scope", ("2", "3"), "1", ("ptrace",)),
    Switch("kernel.io_uring_disabled", ("1", "2"), "0", ("io_uring",)),
)
# An arm's options that open the node to a job, by the threat that they let through.
SHARED_PROCESSES = r"--pid[= ](false|host)\b"
SHARED_TMP = r"(--bind|-B|--volume|-v)[= ]/tmp(:\S*|(?!\S))"
OPENING_OPTIONS = {
    "see_processes": SHARED_PROCESSES,
    "signal_processes": SHARED_PROCESSES,
    "read_tmp": rf"--contain=false|{SHARED_TMP}|{SHARED_PROCESSES}",
}


def kernels_part(need: str, answer: Answer, hazards: Iterable[Setting]) -> tuple[list[str], str]:
    """The active settings that are known to make a need fail in this way, and their cure."""
    values = {s: read_text(f"/proc/sys/{s.name.replace('.', '/')}") for s in SWITCHES}
    if active := [s for s in SWITCHES if need in s.needs and values[s] in s.forbidding]:
        cure = " ".join(f"{switch.name}={switch.allowing}" for switch in active)
        return [f"{switch.name}={values[switch]}" for switch in active], f"sysctl {cure}"
    if need not in NAMESPACE_NEEDS:
        return [], ""
    if answer.error == errno.EINVAL and not os.path.exists("/proc/self/ns/user"):
        return ["CONFIG_USER_NS=n"], "a kernel with CONFIG_USER_NS=y"
    # Each limit on namespaces gives the same error, and those that matter are among the switches.
    system = RunningKernel()
    blamed = [
        hazard.label
        for hazard in hazards
        if hazard.symptom
        and not hazard.name.startswith("user.max_")
        and re.search(hazard.symptom, answer.detail)
        and system.find(hazard).chosen
    ]
    return blamed, f"leave out {', '.join(blamed)}" if blamed else ""


def cure_of_need(need: str, answer: Answer, arm: Arm) -> str:
    """What the arm must have, where the node itself allows the need."""
    runtime = RUNTIMES[arm.runtime]
    has_profile = bool(arm.confinement and arm.confinement.seccomp)
    if need in USER_NAMESPACES:
        if answer.error == errno.ENOSPC:
            return "raise user.max_user_namespaces, or the arm's own limit on namespaces"
        if runtime.takes_nesting and not arm.nesting and not arm.engine:
            with_profile = f"{NESTING}, and allow that in the arm's seccomp profile"
            return with_profile if has_profile else NESTING
        if need == "fuse" and answer.error in (errno.ENOENT, errno.EACCES):
            return "give the arm a /dev/fuse that its user may open"
    # A filter answers with one of these errors, or kills.
    if has_profile and answer.error in (0, errno.EPERM, errno.ENOSYS):
        return "allow that in the arm's seccomp profile"
    if need == "io_uring" and runtime.is_engine:
        return "give the arm a seccomp profile that allows io_uring"
    if need == "socket" and runtime.is_engine:
        return 'options = ["--network=host"]'
    if need == "proxy_file" and runtime.is_engine:
        return 'options = ["--tmpfs=/tmp:mode=1777"]'
    if runtime.may_lack_syscalls and need in (*USER_NAMESPACES, "io_uring", "ptrace"):
        return "use a runtime whose kernel has it"
    return {
        **dict.fromkeys(USER_NAMESPACES, "let the arm's jobs make namespaces, and mount in them"),
        "cvmfs": "bind /cvmfs into the arm",
        "shared_memory": "give the arm a /dev/shm to write in",
        "ptrace": "allow ptrace in the arm",
        "io_uring": "allow io_uring in the arm",
        "socket": "give the arm a network",
        "proxy_file": "give the arm a /tmp to write in",
    }[need]


def cure_of_threat(threat: str, arm: Arm, *, in_container: bool) -> str:
    keys = RUNTIMES[arm.runtime].keys
    if threat == "gain_privileges":
        can_set = "no_new_privileges" in keys
        if arm.confinement and arm.confinement.no_new_privileges:
            return "run the arm's jobs as an ordinary user"
        return "no_new_privileges = true" if can_set else "start the arm with no_new_privs"
    if not in_container:
        return 'runtime = "apptainer"'
    pattern = OPENING_OPTIONS.get(threat)
    if pattern and (found := [o[0] for o in re.finditer(pattern, " ".join(arm.options))]):
        return f"remove {listed(found)} from the arm's options"
    return {
        "see_processes": "give the arm a PID namespace, with its own /proc",
        "signal_processes": "give the arm a PID namespace, with its own /proc",
        "read_tmp": "do not bind the node's /tmp",
        "read_home": "do not bind the home",
    }[threat]
