import os

import pytest

from heptare.node.system.counters import read_counters, read_stalls, since
from support.site import shell_workload
from support.tables import saved


def test_steal_swap_and_heat_are_counted_over_a_trial(tmp_path):
    def node(ticks, pages, events):
        saved(tmp_path, f"cpu  {ticks} 0 {ticks} 999 9 0 0 {ticks} 0 0\ncpu0 1 2 3\n", "proc/stat")
        saved(tmp_path, f"nr_free_pages 5\npswpin {pages}\npswpout {pages}\n", "proc/vmstat")
        for cpu in ("cpu0", "cpu1"):
            folder = tmp_path / "sys/devices/system/cpu" / cpu
            saved(folder, "0\n", "topology/physical_package_id")
            saved(folder, f"{events}\n", "thermal_throttle/package_throttle_count")

    node(100, 1, 7)
    before = read_counters(tmp_path)
    node(100 + os.sysconf("SC_CLK_TCK"), 4, 9)
    seen = since(before, tmp_path)
    assert seen.pop("elapsed_s") >= 0
    assert {name: amount for name, amount in seen.items() if amount} == {
        "busy_s": 2,
        "user_s": 1,
        "system_s": 1,
        "steal_s": 1,
        "swapped_pages": 6,
        "throttle_events": 2,
    }


def test_a_guests_time_is_not_counted_as_user_time_too(tmp_path):
    ticks = " ".join(str(s * os.sysconf("SC_CLK_TCK")) for s in (50, 7, 20, 999, 4, 1, 2, 3, 30, 5))
    saved(tmp_path, f"cpu  {ticks}\nctxt 11\n", "proc/stat")
    saved(tmp_path, "pgpgin 2\npgpgout 3\npgfault 13\npgmajfault 1\n", "proc/vmstat")
    seen = read_counters(tmp_path)
    del seen["elapsed_s"]
    assert seen == {
        "user_s": 22,
        "guest_s": 35,
        "system_s": 21,
        "softirq_s": 2,
        "busy_s": 80,
        "iowait_s": 4,
        "steal_s": 3,
        "context_switches": 11,
        "page_faults": 13,
        "disk_read_bytes": 2048,
        "disk_written_bytes": 3072,
    }


def test_the_stalls_of_some_tasks_are_read_where_the_kernel_counts_them(tmp_path):
    line = "avg10=1.03 avg60=1.03 avg300=0.81 total="
    saved(tmp_path, f"some {line}2500000\nfull {line}7\n", "proc/pressure/memory")
    assert read_stalls(tmp_path) == {"work_memory_stall_s": 2.5}


@pytest.mark.full
def test_a_real_trial_records_how_busy_the_node_was(site):
    busy = shell_workload("i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done")
    site.run(f"rounds = 1\ncontrol = false\n{busy}[arms.native]")
    (trial,) = site.records("trial")
    assert trial["counters"]["busy_s"] > 0.5 * trial["metrics"]["cpu_s"]["values"][0]
    assert trial["counters"]["elapsed_s"] >= trial["metrics"]["wall_s"]["values"][0]
