"""Compiles a seccomp profile with the node's libseccomp, as runc does."""

from __future__ import annotations

import ctypes
import os
from pathlib import Path

from heptare.core.errors import ArmError
from heptare.node.system.seccomp_profile import (
    ACTIONS,
    OPERATORS,
    Action,
    Rule,
    SeccompProfile,
    SeccompProfileError,
    read_seccomp_profile,
)

LIBRARY = "libseccomp.so.2"
UNKNOWN_CALL = -1  # Lower numbers stand for calls that only other architectures have.
CORRECT = "correct the profile"


class _Comparison(ctypes.Structure):
    _fields_ = (
        ("index", ctypes.c_uint),
        ("operator", ctypes.c_int),
        ("value", ctypes.c_uint64),
        ("second_value", ctypes.c_uint64),
    )


def for_this_node(text: str) -> SeccompProfile:
    try:
        seccomp_profile = read_seccomp_profile(text)
    except SeccompProfileError as error:
        raise ArmError(f"the seccomp profile cannot be used: {error}", CORRECT) from error
    return seccomp_profile.on_node(os.uname().machine, os.uname().release)


def check_denials(text: str) -> None:
    """A name that is no system call is passed over, and so a mistyped one would deny nothing."""
    seccomp_profile = for_this_node(text)
    if not seccomp_profile.default.passes:
        return
    try:
        resolve = ctypes.CDLL(LIBRARY).seccomp_syscall_resolve_name
    except OSError:
        return
    for name in (
        name for rule in seccomp_profile.rules if not rule.action.passes for name in rule.names
    ):
        if resolve(name.encode()) == UNKNOWN_CALL:
            cause = f"the seccomp profile denies {name}, which libseccomp does not know"
            raise ArmError(cause, "correct that name, or remove it")


def compile_profile(text: str, program: Path) -> None:
    """Writes the BPF program, for a workload with none of the capabilities that it names."""
    seccomp_profile = for_this_node(text).without_capabilities()
    if seccomp_profile.listener:
        cause = "heptare cannot hand a seccomp profile's calls to its listener"
        raise ArmError(cause, "give that profile to Docker or podman")
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise ArmError("this node has no libseccomp", "install libseccomp") from error
    library.seccomp_init.restype = ctypes.c_void_p
    rules = ctypes.c_void_p(library.seccomp_init(_number_of(seccomp_profile.default)))
    if not rules:
        raise ArmError(
            f"this node does not know {seccomp_profile.default.name}", "use another action"
        )
    try:
        for name in seccomp_profile.architectures:
            _add_architecture(library, rules, name)
        for rule in seccomp_profile.rules:
            if _number_of(rule.action).value != _number_of(seccomp_profile.default).value:
                _add_rule(library, rules, rule)
        with program.open("wb") as file:
            _check(library.seccomp_export_bpf(rules, file.fileno()), "the filter")
    finally:
        library.seccomp_release(rules)


def _number_of(action: Action) -> ctypes.c_uint32:
    return ctypes.c_uint32(ACTIONS[action.name] | (action.errno or 0))


def _check(result: int, what: str) -> None:
    if result:
        cause = f"libseccomp refuses {what} of the seccomp profile: {os.strerror(-result)}"
        raise ArmError(cause, CORRECT)


def _add_architecture(library: ctypes.CDLL, rules: ctypes.c_void_p, name: str) -> None:
    token = library.seccomp_arch_resolve_name(name.removeprefix("SCMP_ARCH_").lower().encode())
    if not token:
        raise ArmError(f"this node's libseccomp does not know {name}", "remove it from the profile")
    if library.seccomp_arch_exist(rules, token) != 0:
        _check(library.seccomp_arch_add(rules, token), name)


def _add_rule(library: ctypes.CDLL, rules: ctypes.c_void_p, rule: Rule) -> None:
    """A call that libseccomp does not know keeps the default action."""
    tests = [
        _Comparison(c.index, 1 + OPERATORS.index(c.operator), c.value, c.second_value)
        for c in rule.comparisons
    ]
    array, action = (_Comparison * len(tests))(*tests), _number_of(rule.action)
    for name in rule.names:
        number = library.seccomp_syscall_resolve_name(name.encode())
        if number != UNKNOWN_CALL:
            result = library.seccomp_rule_add_array(rules, action, number, len(tests), array)
            _check(result, f"the rule for {name}")
