"""Compiles a seccomp profile in Docker's format with the node's libseccomp, as the runtimes do."""

from __future__ import annotations

import ctypes
import errno
import json
from pathlib import Path
from typing import Any

from heptare.node.errors import ArmError

ACTIONS = {
    "SCMP_ACT_KILL": 0,
    "SCMP_ACT_KILL_THREAD": 0,
    "SCMP_ACT_KILL_PROCESS": 0x80000000,
    "SCMP_ACT_TRAP": 0x30000,
    "SCMP_ACT_ERRNO": 0x50000,
    "SCMP_ACT_LOG": 0x7FFC0000,
    "SCMP_ACT_ALLOW": 0x7FFF0000,
}
OPERATORS = ["NE", "LT", "LE", "EQ", "GE", "GT", "MASKED_EQ"]  # libseccomp counts them from 1
LIBRARY = "libseccomp.so.2"
UNKNOWN_CALL = -1


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("second_value", ctypes.c_uint64),
    )


def _action(name: str, code: int | None) -> ctypes.c_uint32:
    returned = (errno.EPERM if code is None else code) if name == "SCMP_ACT_ERRNO" else 0
    return ctypes.c_uint32(ACTIONS[name] | returned)


def check_denials(text: str) -> None:
    """A name that is no system call is passed over, and so a mistyped one would deny nothing."""
    try:
        resolve = ctypes.CDLL(LIBRARY).seccomp_syscall_resolve_name
    except OSError:
        return
    profile = json.loads(text)
    for rule in (profile.get("syscalls") or []) * (profile["defaultAction"] == "SCMP_ACT_ALLOW"):
        for name in rule.get("names") or [rule["name"]]:
            if resolve(str(name).encode()) == UNKNOWN_CALL:
                cause = f"the seccomp profile denies {name}, which libseccomp does not know"
                raise ArmError(cause, "correct that name, or remove it")


def compile_profile(text: str, program: Path) -> None:
    """Writes the BPF program, for this machine's own architecture."""
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise ArmError("this node has no libseccomp", "install libseccomp") from error
    library.seccomp_init.restype = ctypes.c_void_p
    profile = json.loads(text)
    try:
        default = _action(profile["defaultAction"], profile.get("defaultErrnoRet"))
        rules = ctypes.c_void_p(library.seccomp_init(default))
        for rule in profile.get("syscalls") or []:
            _add(library, rules, rule, default.value)
    except (KeyError, ValueError, TypeError, AttributeError) as error:
        fix = "correct the profile, or give it to a container runtime"
        raise ArmError(f"heptare cannot compile the seccomp profile: {error!r}", fix) from error
    with program.open("wb") as file:
        failed = library.seccomp_export_bpf(rules, file.fileno())
    library.seccomp_release(rules)
    if failed:
        raise ArmError("libseccomp refuses the seccomp profile", "correct the profile")


def _add(library: ctypes.CDLL, rules: ctypes.c_void_p, rule: dict[str, Any], default: int) -> None:
    """As for a workload with no capabilities. A call that this machine lacks is passed over."""
    action = _action(rule["action"], rule.get("errnoRet"))
    if action.value == default or (rule.get("includes") or {}).get("caps"):
        return
    tests = [
        _Comparison(
            each["index"],
            1 + OPERATORS.index(each["op"].removeprefix("SCMP_CMP_")),
            each["value"],
            each.get("valueTwo", 0),
        )
        for each in rule.get("args") or []
    ]
    for name in rule.get("names") or [rule["name"]]:
        number = library.seccomp_syscall_resolve_name(name.encode())
        array = (_Comparison * len(tests))(*tests)
        if number > UNKNOWN_CALL:
            failure = -library.seccomp_rule_add_array(rules, action, number, len(tests), array)
            if failure not in (0, errno.EEXIST):
                raise ValueError(f"libseccomp refuses the rule for {name}")
