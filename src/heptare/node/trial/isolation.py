"""Compares what the stopwatch saw inside an arm with what the worker sees."""

from __future__ import annotations

from collections.abc import Mapping

from heptare.core.spec import Confinement
from heptare.node.system import capabilities

# Each kind of evidence, as a plan's `expect` names it.
EVIDENCE = {
    "rootfs": "another root file system",
    "mnt": "a mount namespace",
    "pid": "a PID namespace",
    "user": "a user namespace",
    "net": "a network namespace",
    "ipc": "an IPC namespace",
    "uts": "a UTS namespace",
    "cgroup": "a cgroup namespace",
    "seccomp": "a seccomp filter",
    "no_new_privs": "the no-new-privileges flag",
    "lsm": "another AppArmor or SELinux label",
    "kernel": "another kernel",
}
CONTAINER = ("rootfs", "mnt")
SANDBOX = (*CONTAINER, "pid")

_READINGS = {"kernel": ("boot_id", "kernel_release"), "seccomp": ("seccomp", "seccomp_filters")}
# Worth keeping in a record. Namespace and inode numbers are not: they mean nothing afterwards.
KEPT = (
    "uid",
    "cpus",
    "kernel_release",
    "lsm",
    "seccomp",
    "capabilities",
    "capability_bound",
    "no_new_privs",
    "store_bypass",
    "indirect_branch",
)


def evidence(inside: Mapping[str, str], outside: Mapping[str, str]) -> list[str]:
    """What could not be read on either side proves nothing."""
    return [
        kind
        for kind in EVIDENCE
        if any(
            key in inside and key in outside and inside[key] != outside[key]
            for key in _READINGS.get(kind, (kind,))
        )
    ]


def unconfined(wanted: Confinement | None, inside: Mapping[str, str]) -> list[str]:
    """What of an arm's confinement the workload did not have."""
    if not wanted:
        return []
    label, held = inside.get("lsm", ""), int(inside.get("capabilities", "0"), 16)
    lacking = {
        "a seccomp filter": wanted.seccomp and inside.get("seccomp") != "2",
        f"the AppArmor profile {wanted.apparmor}, enforced": wanted.apparmor
        and label != f"{wanted.apparmor} (enforce)",
        f"the SELinux type {wanted.selinux}": wanted.selinux
        and f":{wanted.selinux}:" not in f"{label}:",
        "the loss of its capabilities": held & capabilities.mask_of(wanted.drop_capabilities),
        EVIDENCE["no_new_privs"]: wanted.no_new_privileges and inside.get("no_new_privs") != "1",
    }
    return [what for what, lacks in lacking.items() if lacks]
