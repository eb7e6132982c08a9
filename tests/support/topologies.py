"""Made-up nodes, as files in a made-up sysfs."""

from heptare.node.system.topology import read_topology
from support.tables import saved


def _listed(cpus):
    return ",".join(map(str, sorted(cpus))) + "\n"


def made_up_node(root, cores, *, cores_a_cache, cores_a_numa_node, allowed=None):
    """`cores` has the threads of each core. Returns the topology of the `allowed` CPUs."""

    def sharing(at, size):
        first = at - at % size
        return _listed(cpu for core in cores[first : first + size] for cpu in core)

    for at, core in enumerate(cores):
        node = root / f"sys/devices/system/node/node{at // cores_a_numa_node}"
        saved(node, sharing(at, cores_a_numa_node), "cpulist")
        caches = [
            (1, "Data", "32K", _listed(core)),
            (1, "Instruction", "64K", _listed(core)),
            (3, "Unified", "16384K", sharing(at, cores_a_cache)),
        ]
        for cpu in core:
            folder = root / f"sys/devices/system/cpu/cpu{cpu}"
            saved(folder, _listed(core), "topology/thread_siblings_list")
            for index, cache in enumerate(caches):
                for name, text in zip(
                    ("level", "type", "size", "shared_cpu_list"), cache, strict=True
                ):
                    saved(folder / f"cache/index{index}", str(text), name)
    return read_topology(allowed or sorted(cpu for core in cores for cpu in core), root)
