"""Linux's capabilities, by name and as a mask."""

from __future__ import annotations

import re

# In the order of their bits, as in capabilities(7).
CAPABILITIES = """
    chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio
    sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config
    mknod lease audit_write audit_control setfcap mac_override mac_admin syslog wake_alarm
    block_suspend audit_read perfmon bpf checkpoint_restore
""".split()  # noqa: SIM905


def named(mask: str) -> list[str] | None:
    """The names in a mask, which is hexadecimal as in /proc/PID/status."""
    if not re.fullmatch(r"[0-9a-f]{1,16}", mask):
        return None
    names = dict(enumerate(CAPABILITIES))
    return [names.get(bit, str(bit)) for bit in range(64) if int(mask, 16) >> bit & 1]


def mask_of(names: list[str]) -> int:
    return (1 << 64) - 1 if "all" in names else sum(1 << CAPABILITIES.index(n) for n in set(names))
