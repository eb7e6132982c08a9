import os

from heptare.node.counters import read_counters, since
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
    assert seen == {"busy_s": 2, "steal_s": 1, "swapped_pages": 6, "throttle_events": 2}


def test_a_real_trial_records_how_busy_the_node_was(site):
    busy = shell_workload("i=0; while [ $i -lt 200000 ]; do i=$((i + 1)); done")
    site.run(f"rounds = 1\ncontrol = false\n{busy}[arms.native]")
    (trial,) = site.records("trial")
    assert trial["counters"]["busy_s"] > 0.5 * trial["metrics"]["cpu_s"]["values"][0]
    assert trial["counters"]["elapsed_s"] >= trial["metrics"]["wall_s"]["values"][0]
