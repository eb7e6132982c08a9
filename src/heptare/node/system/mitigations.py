"""The speculation mitigations that a process can switch on for itself, and whether a node lets it.

plugins/process/mitigations.c switches them on.
"""

from __future__ import annotations

import ctypes
import errno
from collections.abc import Iterable

from heptare.core.errors import ArmError
from heptare.node.system.files import read_text

STORE_BYPASS, INDIRECT_BRANCH = "store_bypass", "indirect_branch"
L1D_FLUSH, CORE_SCHEDULING = "l1d_flush", "core_scheduling"
MITIGATIONS = (STORE_BYPASS, INDIRECT_BRANCH, L1D_FLUSH, CORE_SCHEDULING)  # in the kernel's order

GET_SPECULATION, SCHED_CORE = 52, 62
NOT_AFFECTED, PER_PROCESS, ENABLED = 0, 1, 2
SMT_ACTIVE = "/sys/devices/system/cpu/smt/active"
PARAMETERS = {
    STORE_BYPASS: "spec_store_bypass_disable=prctl",
    INDIRECT_BRANCH: "spectre_v2_user=prctl",
}
REMOVE = "remove the arm"
INHERITED = "is on for heptare itself, and so for every arm", "start heptare without it"

Obstacle = tuple[str, str]  # what is the matter with a mitigation, and the fix


def check_switchable(names: Iterable[str]) -> None:
    """A mitigation that changes nothing here would look free, so its arm must not run."""
    for name in names:
        if found := obstacle(name, _state(name), smt=read_text(SMT_ACTIVE) == "1"):
            raise ArmError(f"the mitigation {name} {found[0]}", found[1])


def _state(name: str) -> int:
    """Ask the kernel about this process. A negative number is an errno."""
    prctl, word = ctypes.CDLL(None, use_errno=True).prctl, ctypes.c_ulong
    if name == CORE_SCHEDULING:
        cookie = ctypes.c_uint64()
        failed = prctl(SCHED_CORE, word(0), word(0), word(0), ctypes.byref(cookie)) < 0
        return -ctypes.get_errno() if failed else cookie.value
    state: int = prctl(GET_SPECULATION, word(MITIGATIONS.index(name)), word(0), word(0), word(0))
    return -ctypes.get_errno() if state < 0 else state


def obstacle(name: str, state: int, *, smt: bool) -> Obstacle | None:
    """Why switching it on would fail or change nothing, for a process in this state."""
    if name == CORE_SCHEDULING:
        return _of_core_scheduling(state, smt=smt)
    if state < 0:
        return "is one that this kernel cannot switch", f"use a newer kernel, or {REMOVE}"
    if name == L1D_FLUSH:
        return _of_l1d_flush(state, smt=smt)
    if state == NOT_AFFECTED:
        return "does nothing here, as this CPU is not affected", REMOVE
    if state & PER_PROCESS:
        return None if state & ENABLED else INHERITED
    boot = f"boot with {PARAMETERS[name]}"
    if state & ENABLED:
        return "is off for the whole node", f"{boot}, without mitigations=off, on current microcode"
    return "is always on here, and so in the baseline too", f"{boot}, or {REMOVE}"


def _of_l1d_flush(state: int, *, smt: bool) -> Obstacle | None:
    if not state & PER_PROCESS:
        return "is off for the whole node", "boot with l1d_flush=on nosmt, on a CPU with flush_l1d"
    if smt:
        return "kills a process on a core with a second thread", f"turn SMT off, or {REMOVE}"
    return INHERITED if state & ENABLED else None


def _of_core_scheduling(cookie: int, *, smt: bool) -> Obstacle | None:
    if not smt or cookie == -errno.ENODEV:
        return "does nothing here, as no core has a second thread", REMOVE
    if cookie < 0:
        return "is not in this kernel", "use a kernel with CONFIG_SCHED_CORE"
    return INHERITED if cookie else None
