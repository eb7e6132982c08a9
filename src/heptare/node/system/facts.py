"""What a record says about its node."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from pathlib import Path

from heptare.core.record_types import NodeFacts
from heptare.node.system.capacity import Capacity
from heptare.node.system.enclosure import enclosure
from heptare.node.system.files import file_system_of, os_name, read_fields, read_text
from heptare.node.system.topology import cache_counts, cores_of

CPU = Path("/sys/devices/system/cpu")
SECRET_PARAMETER = re.compile(
    r"(\S*(?:pass(?!through)|secret|token|key|cred|auth)[^\s=]*=)\S+|://\S+@", re.IGNORECASE
)


def boot_id() -> str:
    return read_text("/proc/sys/kernel/random/boot_id")


def cpu_is_named_emulated() -> bool:
    """The name still shows QEMU's software CPU where Xen or KVM runs on top of it."""
    return "TCG" in read_fields("/proc/cpuinfo").get("model name", "")


def without_secrets(command_line: str) -> str:
    """Provisioning systems put passwords and tokens on the kernel's command line."""
    return SECRET_PARAMETER.sub(lambda found: (found[1] or "://") + "...", command_line)


def _topology(name: str) -> dict[int, str]:
    """One of the topology's files, by the number of each CPU that is online."""
    paths = CPU.glob(f"cpu[0-9]*/topology/{name}")
    return {int(path.parents[1].name[3:]): read_text(path) for path in paths}


def node_facts(capacity: Capacity, scratch: Path) -> NodeFacts:
    cpu = read_fields("/proc/cpuinfo")
    features = cpu.get("flags") or cpu.get("Features", "")
    online_cpus = os.cpu_count() or len(capacity.cpus)
    cores = _topology("thread_siblings_list")
    numa_nodes = sorted(CPU.parent.glob("node/node[0-9]*"), key=lambda path: int(path.name[4:]))
    return {
        "cpu": cpu.get("model name") or f"{cpu.get('CPU implementer')}:{cpu.get('CPU part')}",
        "cpu_features": hashlib.sha256(features.encode()).hexdigest()[:12],
        "architecture": os.uname().machine,
        "online_cpus": online_cpus,
        "cpus": capacity.cpus,
        "usable_cpus": capacity.usable_cpus,
        "memory": read_fields("/proc/meminfo").get("MemTotal"),
        "microcode": cpu.get("microcode"),
        "smt": read_text(CPU / "smt/control"),
        "governor": read_text(CPU / f"cpu{capacity.cpus[0]}/cpufreq/scaling_governor"),
        "virtual": "hypervisor" in features.split(),
        "os": os_name(Path("/")),
        "kernel_release": os.uname().release,
        "kernel_command_line": without_secrets(read_text("/proc/cmdline")),
        "mitigations": {
            path.name: read_text(path) for path in sorted(CPU.glob("vulnerabilities/*"))
        },
        "scratch_file_system": file_system_of(scratch),
        "python": sys.version.split()[0],
        "root": os.geteuid() == 0,
        "cores": len(set(cores.values())) or online_cpus,
        "allowed_cores": len({cores.get(cpu, str(cpu)) for cpu in capacity.cpus}),
        "sockets": len(set(_topology("physical_package_id").values())),
        "numa_nodes": [read_text(node / "cpulist") for node in numa_nodes],
        "enclosure": enclosure(),
        "core_cpus": cores_of(capacity.topology),
        "caches": cache_counts(capacity.topology),
    }
