import pytest

from heptare.core.errors import InputError
from heptare.core.spec import Workload
from heptare.node.system.capacity import Capacity, fit_slots, measure_capacity

GB = 10**9
V2 = {
    "proc/self/cgroup": "0::/slurm/job/step",
    "sys/fs/cgroup/slurm/job/step/memory.max": "max",
    "sys/fs/cgroup/slurm/job/step/cpu.max": "max 100000",
    "sys/fs/cgroup/slurm/job/memory.max": str(3 * GB),
    "sys/fs/cgroup/slurm/job/memory.stat": f"anon {GB}\nfile {GB}",
    "sys/fs/cgroup/slurm/job/cpu.max": "150000 100000",
}
V1 = {
    "proc/self/cgroup": "4:memory:/job\n3:cpu,cpuacct:/job",
    "sys/fs/cgroup/memory/job/memory.limit_in_bytes": str(3 * GB),
    "sys/fs/cgroup/memory/job/memory.stat": f"total_rss {GB}",
    "sys/fs/cgroup/cpu/cpu.cfs_quota_us": "-1",
    "sys/fs/cgroup/cpu/job/cpu.cfs_quota_us": "100000",
    "sys/fs/cgroup/cpu/job/cpu.cfs_period_us": "100000",
}


@pytest.mark.parametrize("files", [V1, V2])
def test_a_cgroups_limits_count_wherever_they_are_set(tmp_path, files):
    for name, text in {**files, "proc/meminfo": "MemAvailable: 64000000 kB"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    capacity = measure_capacity(tmp_path)
    assert (capacity.usable_cpus, capacity.memory_bytes) == (1, 1.8 * GB)


@pytest.mark.parametrize(("cpus_per_slot", "slot_gb", "slots"), [(1, 1, 64), (8, 1, 8), (1, 3, 33)])
def test_full_is_as_many_as_cpus_and_memory_hold(cpus_per_slot, slot_gb, slots):
    workload = Workload("job", [], cpus_per_slot=cpus_per_slot)
    assert fit_slots("full", workload, slot_gb * GB, Capacity([], 64, 100 * GB)) == slots


def test_too_many_slots_are_refused_with_the_number_that_fits():
    with pytest.raises(InputError, match="at most 4 slots"):
        fit_slots(5, Workload("job", []), GB, Capacity([], 64, 4 * GB))
