"""A seccomp profile that is as strict as Docker's own, but lets Apptainer start.

Docker's is compiled into its daemon, and cannot be read or added to. So this one is made of the
calls that the node's libseccomp knows, without those that any Docker since 20.10 denies.
"""

from __future__ import annotations

import ctypes
import errno
import json
import os

from heptare.core.errors import ArmError
from heptare.node.system.seccomp import LIBRARY
from heptare.node.system.seccomp_profile import ALLOW, ERRNO, Json

# Docker denies these too, and clone with any namespace.
FOR_APPTAINER = ("mount", "umount2", "pivot_root", "unshare")
DENIED = """
    _sysctl acct add_key afs_syscall bdflush bpf break clock_settime clock_settime64 create_module
    delete_module fanotify_init finit_module fsconfig fsmount fsopen fspick ftime get_kernel_syms
    get_mempolicy getpmsg gtty idle init_module io_uring_enter io_uring_register io_uring_setup
    ioperm iopl kcmp kexec_file_load kexec_load keyctl lock lookup_dcookie mbind migrate_pages
    mount_setattr move_mount move_pages mpx name_to_handle_at nfsservctl nice oldfstat oldlstat
    oldolduname oldstat olduname open_by_handle_at open_tree pciconfig_iobase pciconfig_read
    pciconfig_write perf_event_open pidfd_getfd process_madvise prof profil putpmsg query_module
    quotactl quotactl_fd readdir reboot request_key security set_mempolicy set_mempolicy_home_node
    setdomainname sethostname setns settimeofday sgetmask sigaction signal sigpending sigsuspend
    ssetmask stime stty swapoff swapon sysfs syslog tuxcall ulimit umount uselib userfaultfd ustat
    vhangup vm86 vm86old vserver
"""
CALL_NUMBERS = range(457)  # Later calls are unknown to this list, and so denied.
ARCHITECTURES = {"x86_64": ("x86_64", "x86"), "aarch64": ("aarch64", "arm")}
OTHER_NAMESPACES = 0x40000000 | 0x04000000 | 0x02000000  # network, UTS and cgroup
PERSONALITIES = (0, 0x8, 0x20000, 0x20008, 0xFFFFFFFF)  # None of them weakens the address space.
AF_VSOCK = 40


def nesting_profile() -> str:
    machine = os.uname().machine
    architectures = ARCHITECTURES.get(machine, (machine,))
    special = [
        _allow_if(["clone", "unshare"], "MASKED_EQ", OTHER_NAMESPACES),
        _allow_if(["socket"], "NE", AF_VSOCK),
        *(_allow_if(["personality"], "EQ", value) for value in PERSONALITIES),
        # A filter cannot read its flags. With this error, the C library falls back on clone.
        {"names": ["clone3"], "action": ERRNO, "errnoRet": errno.ENOSYS},
    ]
    allowed = _known_calls(architectures) - set(DENIED.split())
    allowed -= {name for rule in special for name in rule["names"]}
    profile = {
        "defaultAction": ERRNO,
        "architectures": [f"SCMP_ARCH_{name.upper()}" for name in architectures],
        "syscalls": [{"names": sorted(allowed), "action": ALLOW}, *special],
    }
    return json.dumps(profile)


def _allow_if(names: list[str], operator: str, value: int) -> Json:
    """The test is of the first argument. With a mask, none of its bits may be set."""
    test = {"index": 0, "op": f"SCMP_CMP_{operator}", "value": value, "valueTwo": 0}
    return {"names": names, "action": ALLOW, "args": [test]}


def _known_calls(architectures: tuple[str, ...]) -> set[str]:
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as error:
        raise ArmError("this node has no libseccomp", "install libseccomp") from error
    name_of = library.seccomp_syscall_resolve_num_arch
    name_of.restype = ctypes.c_char_p
    tokens = [library.seccomp_arch_resolve_name(name.encode()) for name in architectures]
    names = (name_of(token, number) for token in tokens for number in CALL_NUMBERS)
    return {name.decode() for name in names if name}
