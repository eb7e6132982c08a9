"""Microbenchmarks, start-up and the node's CPU time, with chosen figures."""

import pytest

import heptare
from heptare.analysis.gate import obstacles
from heptare.analysis.usage import group_of
from heptare.core.spec import NodeType, Workload
from heptare.report import plots, render
from heptare.report.sections.answer import sentence
from support.made_up import MadeUp, trial
from support.tables import only

RATE = {"unit": "bytes/s", "better": "higher"}
RATES = ["read_4k_bytes_per_s", "read_1m_bytes_per_s"]
WORKLOADS = {
    "job": Workload("job", ["job"]),
    "startup": Workload("startup", ["x"], built_in="startup"),
    "io": Workload("io", ["x"], metrics=dict.fromkeys(RATES, RATE), reads="fio", time_boxed=True),
}


def io_trial(rate, launch_s, disk_bytes):
    made = trial(5, launch_s, usage={"read_bytes": [1000]})
    made["metrics"] |= {name: RATE | {"reported": True, "values": [rate]} for name in RATES}
    return made | {"counters": {"disk_read_bytes": disk_bytes}}


def campaign(folder, *names, rate=0.8e6, disk_bytes=1000):
    """The arm "box" takes 0.3 s to launch."""
    made = MadeUp(folder, ["native", "box"], [WORKLOADS[name] for name in names], rounds=6)
    for name in names:
        blocks = []
        for wobble in (1 + 1e-5 * number**1.5 for number in range(6)):
            loop_s = 1000.1234 if name == "job" else 0.001
            block = {"native": trial(loop_s), "box": trial(loop_s, 0.3 * wobble)}
            if name == "io":
                block = {"native": io_trial(1e6, 0, 1000)}
                block["box"] = io_trial(rate * wobble, 0.3, disk_bytes)
            blocks.append(block)
        made.attempt(blocks, workload=name)
    return made


def test_a_workload_of_set_length_is_judged_by_its_rates_and_never_by_its_time(tmp_path):
    result = campaign(tmp_path, "io", "startup").result(job_hours=6)
    assert list(result.headlines["metric"]) == RATES
    assert list(result.headlines["overhead_pct"]) == pytest.approx([25, 25], abs=0.1)
    own = set(result.table.loc[result.table.workload == "io", "metric"])
    assert own == {*RATES, "launch_s"}


def test_beside_a_whole_job_microbenchmarks_give_no_answer(tmp_path):
    result = campaign(tmp_path, "job", "io", "startup").result()
    assert list(result.headlines["workload"]) == ["job"]
    assert not list(obstacles(result))
    assert "no whole job: io and startup" in render(result, "md").decode()
    assert only(result.table, arm="box", metric=RATES[0]).verdict == "over"
    table = heptare.overhead(heptare.load(tmp_path))
    assert table[["headline", "verdict"]].equals(result.table[["headline", "verdict"]])


def test_a_start_is_given_in_milliseconds_and_not_as_a_share_of_nothing(tmp_path):
    result = campaign(tmp_path, "startup").result()
    assert "box +300.01 +/-0.01 ms" in sentence(result)
    assert result.table["verdict"].isna().all()
    assert "0%" not in render(result, "md").decode()


def test_an_arm_whose_reads_never_reached_the_disk_is_not_within(tmp_path):
    made = campaign(tmp_path, "io", rate=9e6, disk_bytes=100)
    assert "90% for box in io" in made.notes()["page-cache"]
    row = made.row("box", RATES[0])
    assert (row.verdict, row.withheld) == ("undecided", "served by a cache")


def test_the_plots_show_a_lower_rate_as_a_cost(tmp_path):
    drawn = dict(plots.figures(campaign(tmp_path, "io").result()))
    assert [text.get_text() for text in drawn["operations"].axes[0].texts] == ["1.25"] * 2
    native, box = drawn["block-sizes"].axes[0].lines
    assert list(native.get_xdata()) == [4, 1024]
    assert list(box.get_ydata()) == pytest.approx([0.8, 0.8], rel=1e-3)
    highest = max(y for line in drawn["trials"].axes[0].lines for y in line.get_ydata())
    assert highest == pytest.approx(25, abs=0.1)
    assert "phases" not in drawn


def test_a_plot_that_is_left_with_one_of_several_workloads_names_it(tmp_path):
    figure = plots.PLOTS["phases"][1](campaign(tmp_path, "io", "startup").result())
    assert {axes.get_title("left") for axes in figure.axes} == {"startup"}


def test_the_cpu_split_is_for_one_job_at_the_fullest_load(tmp_path):
    def used(elapsed_s, user_s):
        counters = {"elapsed_s": elapsed_s, "user_s": user_s, "system_s": 2, "page_faults": 40}
        counters |= dict.fromkeys(["iowait_s", "softirq_s", "guest_s", "steal_s"], 0)
        return trial(elapsed_s, counters=counters)

    made = MadeUp(tmp_path, ["native", "brief", "control"], slots=[1, 4])
    for slots, user_s in ((1, 99), (4, 36)):
        block = {"native": used(10, user_s), "brief": used(0.02, 0.01), "control": used(10, 1)}
        made.attempt([block], slots=slots)
    split = made.result().cpu_split.set_index("arm")
    assert list(split.index) == ["native", "brief"]
    assert list(split.loc["native", ["node_user_s", "node_system_s"]]) == [9, 0.5]
    assert list(split["node_page_faults"]) == [10, 10]
    assert list(split["node_user_s"].isna()) == [False, True]  # a few ticks say nothing
    figure = plots.PLOTS["cpu-split"][1](made.result())
    assert [bar.get_width() for bar in figure.axes[0].patches if bar.get_width()] == [9, 0.5]
    assert [text.get_text() for text in figure.legends[0].texts] == ["user", "system"]


def test_a_fleets_loss_goes_by_the_score_and_not_by_a_projected_time(tmp_path):
    def scored(score):
        made = trial(100)
        made["metrics"]["score"] = RATE | {"reported": True, "values": [score]}
        return made

    made = MadeUp(tmp_path, ["native", "box"], job_hours=6)
    made.attempt([{"native": scored(1000 + by), "box": scored(900 - by)} for by in (-1, 0, 1)])
    fleet = made.result(fleet=[NodeType("some", "Some CPU", 10, 1000)]).fleet
    assert only(fleet.table, node_type="some").lost_hs23 == pytest.approx(1000)


@pytest.mark.parametrize(
    ("group", "symbols"),
    {
        "idle": "pv_native_safe_halt intel_idle cpuidle_enter_state",
        "mode transition": "entry_SYSCALL_64 do_syscall_64 __seccomp_filter vmx_vcpu_run",
        "EPT": "handle_ept_violation kvm_tdp_page_fault kvm_mmu_page_fault",
        "file system": "ext4_file_open __d_lookup_rcu link_path_walk blk_mq_sched_bio_merge fput",
        "scheduling": "finish_task_switch select_idle_sibling update_curr try_to_wake_up",
        "memory": "do_user_addr_fault clear_page_erms get_mem_cgroup_from_mm post_alloc_hook",
        "other kernel": "native_queued_spin_lock_slowpath _raw_spin_lock_bh default_send_IPI_self",
    }.items(),
)
def test_kernel_symbols_fall_into_their_groups(group, symbols):
    found = {name: group_of("kernel", name) for name in symbols.split()}
    assert found == dict.fromkeys(found, group)


def test_a_wide_table_in_a_terminal_has_each_metric_above_its_rows_and_keeps_names_whole(tmp_path):
    arm = "apptainer-in-docker"
    made = MadeUp(tmp_path, ["native", arm], [WORKLOADS["io"]], rounds=3)
    blocks = [
        {"native": io_trial(1e6, 0, 1000), arm: io_trial(rate, 0.3, 1000)}
        for rate in (0.8e6, 1e6, 1.1e6)
    ]
    made.attempt(blocks, workload="io")
    lines = render(made.result(), "table").decode().splitlines()
    assert max(map(len, lines)) <= 100
    headers = [at for at, line in enumerate(lines) if line.split()[:3] == ["slots", "arm", "n"]]
    assert [lines[at - 1].split()[0] for at in headers] == ["read_4k", "read_1m"]
    assert [lines[at + 3].split()[:2] for at in headers] == [[arm, "3"]] * 2
