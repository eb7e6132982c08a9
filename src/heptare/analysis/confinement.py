"""What each arm buys, from the records of how it was started and of what its trials saw."""

import re
from dataclasses import dataclass

import pandas as pd

from heptare.inputs.measurements import Origin

# In the order of their bits, as in capabilities(7).
CAPABILITIES = """
    chown dac_override dac_read_search fowner fsetid kill setgid setuid setpcap linux_immutable
    net_bind_service net_broadcast net_admin net_raw ipc_lock ipc_owner sys_module sys_rawio
    sys_chroot sys_ptrace sys_pacct sys_admin sys_boot sys_nice sys_resource sys_time sys_tty_config
    mknod lease audit_write audit_control setfcap mac_override mac_admin syslog wake_alarm
    block_suspend audit_read perfmon bpf checkpoint_restore
""".split()  # noqa: SIM905
SEEN = ["isolation", "seccomp", "capabilities", "lsm"]


@dataclass(frozen=True)
class Confinement:
    arm: str
    runtime: str
    privilege: str
    storage: str
    isolation: list[str]
    seccomp: str
    capabilities: list[str] | None
    lsm: str
    command: list[str]  # as on the first of the nodes
    nodes: list[str]


def confinements(trials: pd.DataFrame, origins: list[Origin], arms: list[str]) -> list[Confinement]:
    """One for each arm, or more where its nodes differ."""
    if not origins:
        return []
    seen: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    valid = trials.loc[trials["failure"] == "", ["input", "arm", "node", *SEEN]]
    for row in valid.drop_duplicates().to_numpy():
        seen.setdefault(tuple(row[:3]), []).append(tuple(row[3:]))
    found: dict[tuple[str, ...], Confinement] = {}
    for origin, record in ((each, record) for each in origins for record in each.arms):
        arm, host, facts = record["arm"], record["host"], record["facts"]
        storage = f"{facts['storage']} storage" if "storage" in facts else facts.get("mount", "")
        how = arm, facts.get("version", record["runtime"]), facts.get("privilege", ""), storage
        for isolation, seccomp, mask, lsm in seen.get((origin.input, arm, host), ()):
            own = Confinement(
                *how, isolation.split(), seccomp, _named(mask), lsm, record["command"], []
            )
            # SELinux gives each container categories of its own.
            key = (*how, isolation, seccomp, mask, re.sub(r":c\d+,c\d+$", "", lsm))
            if host not in (nodes := found.setdefault(key, own).nodes):
                nodes.append(host)
    return sorted(found.values(), key=lambda each: arms.index(each.arm))


def _named(mask: str) -> list[str] | None:
    if not re.fullmatch(r"[0-9a-f]{1,16}", mask):
        return None
    names = dict(enumerate(CAPABILITIES))
    return [names.get(bit, str(bit)) for bit in range(64) if int(mask, 16) >> bit & 1]
