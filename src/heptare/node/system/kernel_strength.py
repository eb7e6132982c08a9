"""Which of two values of a setting protects more, so that a site's stronger one is kept."""

from __future__ import annotations

import re

from heptare.node.system.weakening import OFF, ON

# From the weakest value to the strongest.
SMT_TOO = ("full", "full,nosmt")
ORDERS = {
    "lockdown": ("integrity", "confidentiality"),
    "mitigations": ("auto", "auto,nosmt"),
    "nosmt": ("", "force"),
    "pti": ("auto", "on"),
    "spectre_v2": ("auto", "on"),
    "spectre_v2_user": ("auto", "prctl", "prctl,ibpb", "seccomp", "seccomp,ibpb", "on"),
    "spec_store_bypass_disable": ("auto", "prctl", "seccomp", "on"),
    "ssbd": ("kernel", "force-on"),
    "l1tf": ("flush,nowarn", "flush", "flush,nosmt", "full", "full,force"),
    "mds": SMT_TOO,
    "tsx_async_abort": SMT_TOO,
    "mmio_stale_data": SMT_TOO,
    "retbleed": ("auto", "auto,nosmt"),
    "tsx": ("auto", "off"),
    "vsyscall": ("xonly", "none"),
    "debugfs": ("on", "no-mount", "off"),
    "hash_pointers": ("auto", "always"),
    "proc_mem.force_override": ("ptrace", "never"),
    "kernel.unprivileged_bpf_disabled": ("0", "2", "1"),  # Root can take back 2, and not 1.
    "fs.suid_dumpable": ("1", "2", "0"),
}
HIGHER_IS_STRONGER = re.compile(
    r"kernel\.(kptr_restrict|dmesg_restrict|perf_event_paranoid|randomize_va_space"
    r"|yama\.ptrace_scope|(kexec_load|modules|io_uring)_disabled|apparmor_restrict_\w+)"
    r"|fs\.protected_\w+|net\.core\.bpf_jit_harden|vm\.(mmap_min_addr|mmap_rnd_\w+|memfd_noexec)"
)
LOWER_IS_STRONGER = re.compile(
    r"user\.max_\w+_namespaces|kernel\.unprivileged_userns_clone|vm\.unprivileged_userfaultfd"
    r"|dev\.tty\.(ldisc_autoload|legacy_tiocsti)"
)
LOWER_BUT_NOT_ZERO = ("kernel.warn_limit", "kernel.oops_limit", "kfence.sample_interval")
SWITCHES = (
    *("kpti", "init_on_alloc", "init_on_free", "hardened_usercopy", "randomize_kstack_offset"),
    *("page_alloc.shuffle", "iommu.strict", "iommu.passthrough"),
)


def is_stronger(name: str, value: str, other: str, *, or_more: bool = False) -> bool:
    """Whether `value` protects more than `other`. With `or_more`, a higher number does."""
    if name == "slub_debug":  # Each letter is a check, and no letter means the usual ones.
        return "," not in value and set((value or "FZPU").upper()) > set((other or "FZPU").upper())
    if name == "kernel.sysrq":
        return value == "0" != other
    order = ORDERS.get(name, ())
    if value in order and other in order:
        return order.index(value) > order.index(other)
    if not (re.fullmatch(r"-?\d+", value) and re.fullmatch(r"-?\d+", other)):
        return False
    if name in LOWER_BUT_NOT_ZERO:
        return int(value) > 0 and (int(other) == 0 or int(value) < int(other))
    if LOWER_IS_STRONGER.fullmatch(name):
        return int(value) < int(other)
    return (or_more or bool(HIGHER_IS_STRONGER.fullmatch(name))) and int(value) > int(other)


def name_of(word: str) -> str:
    """To the kernel, a hyphen in a parameter's name is an underscore."""
    return word.partition("=")[0].replace("-", "_")


def parameters(command_line: str) -> dict[str, str]:
    """Each name's word. The last of a name holds, and what follows -- is for init."""
    return {name_of(word): word for word in command_line.partition(" -- ")[0].split()}


def covers(own: dict[str, str], word: str) -> bool:
    """Whether these parameters have that word, in any spelling, or a stronger one."""
    name = name_of(word)
    if name not in own:
        return False
    had, wanted = own[name].partition("=")[2], word.partition("=")[2]
    if name in SWITCHES:
        return any(re.fullmatch(side, had) and re.fullmatch(side, wanted) for side in (ON, OFF))
    return had == wanted or is_stronger(name, had, wanted)
