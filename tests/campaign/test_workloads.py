"""The built-in workloads and a user's own metrics, in real runtimes with real fio and perf."""

import json
import platform
import re
import sys
from pathlib import Path

import pytest

from heptare.inputs.measurements import TRIAL_COLUMNS
from heptare.node.trial.page_cache import PARTLY
from heptare.plan.metrics import TAKEN
from heptare.report import plots, render
from heptare.software.workloads import built_in
from support.services import need, need_root
from support.site import CHECKOUT, Site, shell_workload, toml
from support.tables import analyzed, only, texts

ONCE = "rounds = 1\ncontrol = false\n"
RATE = 'metrics.rate = { unit = "events/s", better = "higher" }\n'
COUNT_ORPHANS = """
import ctypes, os, subprocess, sys
ctypes.CDLL(None).prctl(36, 1, 0, 0, 0)  # PR_SET_CHILD_SUBREAPER
subprocess.run(sys.argv[1:], check=True)
try:
    print(os.wait())
except ChildProcessError:
    print("none")
"""


def values(trial):
    return {name: metric["values"] for name, metric in trial["metrics"].items()}


@pytest.fixture(scope="module")
def micro(tmp_path_factory, podman):
    site = Site(tmp_path_factory.mktemp("micro"))
    workloads = '[workloads.syscalls]\nsize = "smoke"\n[workloads.startup]\n'
    site.run(f"slots = [1, 2]\nrounds = 1\n{workloads}[arms.native]\n[arms.podman]")
    return site


@pytest.fixture(scope="module")
def result(micro):
    return analyzed(micro.out)


def test_each_operation_is_a_headline_of_its_own_in_a_container(result):
    names = built_in("syscalls").metrics
    assert list(result.headlines["metric"]) == names
    for name in names:
        native, podman = (
            only(result.table, metric=name, arm=arm, slots=2) for arm in ("native", "podman")
        )
        ratio = podman["mean"] / native["mean"]
        cost = 1 / ratio if name == "tcp_bytes_per_s" else ratio
        assert podman.overhead_pct == pytest.approx(100 * (cost - 1))


def test_startup_gives_both_times_and_the_memory_alone_and_many_at_once(micro, result):
    section = (
        render(result, "md").decode().partition("What one instance takes, warm")[2].split("\n#")[0]
    )
    rows = [re.findall(r"\| *([^|]*?) *(?=\|)", line) for line in section.splitlines()]
    assert [row[:2] for row in rows if row][2:] == [
        *(["1", "native"], ["", "podman"]),
        *(["2", "native"], ["", "podman"]),
    ]
    crowd = ("startup", "podman", 2)
    (trial,) = (t for t in micro.records("trial") if (t["workload"], t["arm"], t["slots"]) == crowd)
    own = values(trial)
    launch_ms, _, _, memory = [row for row in rows if row][-1][3:]
    assert float(launch_ms) == pytest.approx(1e3 * sum(own["launch_s"]) / 2, abs=0.5)
    assert memory.endswith(" MB")
    assert all(0 < at < end for at, end in zip(own["launch_s"], own["wall_s"], strict=True))
    assert min(own["runtime_pss_bytes"]) > 1e6


def test_each_trial_has_the_nodes_cpu_split_and_the_runtimes_own_share(micro, result):
    for trial in micro.records("trial"):
        node = trial["counters"]
        modes = sum(node[f"{mode}_s"] for mode in ("user", "system", "softirq", "guest"))
        assert modes == pytest.approx(node["busy_s"], abs=0.001)
        assert node["page_faults"] >= sum(trial["usage"]["minor_faults"])
        assert (min(values(trial)["runtime_cpu_s"]) > 0) == (trial["arm"] == "podman")
    split = json.loads(render(result, "json"))["cpu_split"]
    assert [(row["arm"], row["slots"]) for row in split] == [("native", 2), ("podman", 2)] * 2


def test_a_microbenchmarks_report_has_a_heat_map_of_all_operations(result):
    cells = plots.PLOTS["operations"][1](result).axes[0]
    assert [label.get_text() for label in cells.get_xticklabels()] == ["podman", "control"]
    assert len(cells.texts) == 2 * len(built_in("syscalls").metrics)


def test_the_microbenchmarks_wait_for_their_helpers_whose_time_is_not_the_runtimes(site):
    stopwatch = CHECKOUT / f"src/heptare/node/bin/stopwatch-{platform.machine()}"
    names = ["context_switch_ns", "tcp_round_trip_ns", "tcp_bytes_per_s"]
    site.env["MICRO_MS"] = "1"
    printed = site.call(sys.executable, "-c", COUNT_ORPHANS, stopwatch, "micro", *names)
    assert printed.split()[::2] == [*names, "none"]


def test_no_metric_may_be_named_as_a_column_of_the_trials_is(result):
    reported = set(built_in("syscalls").metrics)
    columns = {*TRIAL_COLUMNS, *result.trials} - reported
    assert {name for name in columns - TAKEN if not name.startswith("node_")} == set()


def test_fio_uses_a_containers_own_files_or_says_that_there_are_none(site, apptainer, podman):
    need("fio")
    workload = '[workload]\nname = "fileio"\nsize = "smoke"\nplace = "own"\n'
    done = site.run(
        f'{ONCE}{workload}env.FILEIO_TIME = "20ms"\n[arms.podman]\n[arms.apptainer]',
    )
    patterns = ("write", "read", "randwrite", "randread")
    names = [f"{each}_{block}_bytes_per_s" for each in patterns for block in ("4k", "1m")]
    for trial in site.records("trial"):
        assert all(values(trial)[name][0] > 0 for name in names)
        assert trial["usage"]["read_bytes"][0] > 0
        bound = any("used the bound folder" in note for note in trial.get("notes", ()))
        assert bound == (trial["arm"] == "apptainer")
    assert "fileio in apptainer: the container has no writable" in " ".join(done.stdout.split())


def test_a_rate_and_a_score_cost_the_extra_time(site):
    summary = '{"report": {"wl-scores": {"sim": %s, "other": 1}}}'
    script = '#!/bin/sh\nprintf "$(cat form)" $SPEED > sim_summary.json\n'
    site.write("bmk.sh", script, 0o755)
    site.write("form", summary)
    job = ["sh", "-c", 'printf "rate $SPEED\\nnote no field map\\n" >>"$HEPTARE_METRICS"']
    site.run(
        f"{ONCE}[workloads.job]\ncommand = {toml(job)}\n{RATE}"
        '[workloads.hepscore]\nbenchmark = ["./bmk.sh"]\ninputs = "form"\n'
        "reference_scores = { sim = 4 }\nscaling = 10\n"
        '[arms.native]\nenv.SPEED = "100"\n[arms.slow]\nruntime = "native"\nenv.SPEED = "80"\n'
    )
    result = analyzed(site.out)
    assert result.headlines[["metric", "unit", "mean", "overhead_pct"]].to_numpy().tolist() == [
        ["rate", "events/s", 80, pytest.approx(25)],
        ["score", "score", pytest.approx(200), pytest.approx(25)],
    ]
    assert texts(result.notes)["workload"].endswith(": no field map.")


def test_a_metric_that_is_never_written_stops_the_run_with_the_fix(site):
    done = site.run(f"{shell_workload('true')}{RATE}[arms.native]", status=1)
    assert "the workload ran, but it reported no rate" in done.stderr
    assert "$HEPTARE_METRICS" in done.stderr


def test_perf_sees_the_kernel_in_a_trial_that_is_not_timed(site):
    need("perf")
    need_root("record all CPUs")
    site.run(f'perf = true\n{ONCE}[workload]\nname = "syscalls"\nsize = "smoke"\n[arms.native]')
    (profile,) = site.records("profile")
    assert ["user", "stopwatch"] in [symbol[:2] for symbol in profile["symbols"]]
    assert len(site.records("trial")) == 1
    result = analyzed(site.out)
    (row,) = json.loads(render(result, "json"))["profiles"]
    assert min(row[group] for group in ("memory", "file system", "application")) > 0
    assert "CPU profiles" in render(result, "md").decode()


def test_without_root_perf_is_refused_and_the_run_goes_on(site_of, ordinary_user):
    need("perf")
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 1:
        pytest.skip("this node lets every user record")
    site = site_of(ordinary_user)
    done = site.run(f"perf = true\n{ONCE}{shell_workload('true')}[arms.native]")
    assert "there will be no CPU profiles of sh: perf may not record" in done.stderr
    assert "perf_event_paranoid=0" in str(analyzed(site.out).notes)
    assert [trial["failure"] for trial in site.records("trial")] == [None]


def test_a_cold_workload_reads_from_disk_and_a_warm_one_is_warmed_again(site_of, ordinary_user):
    """Never as root, who would empty the page cache of the whole machine."""
    site = site_of(ordinary_user)
    site.write("data", "x" * 500_000)
    plan = f'rounds = 3\ncontrol = false\nseed = 1\nscratch = "{site.folder}"\n'
    for cache in ("cold", "warm"):
        script = f"echo {cache} >>{site.folder}/order; cat data >/dev/null; "
        script += 'grep ^read_bytes /proc/$$/io >>"$HEPTARE_METRICS"'
        plan += f"[workloads.{cache}]\ncommand = {toml(['sh', '-c', script])}\ninputs = 'data'\n"
        plan += f'cache = "{cache}"\nmetrics.read_bytes = {{ unit = "bytes", better = "lower" }}\n'
    site.run(plan + "[arms.native]")
    trials = site.records("trial")
    for trial in trials:
        cold = trial["workload"] == "cold"
        assert trial.get("notes", []) == [PARTLY] * cold
        assert not cold or values(trial)["read_bytes"][0] >= 500_000
    expected = ["cold", "warm"]  # the warm-up
    for before, trial in zip([{"workload": "cold"}, *trials], trials, strict=False):
        again = (before["workload"], trial["workload"]) == ("cold", "warm")
        expected += [trial["workload"]] * (1 + again)
    assert (site.folder / "order").read_text().split() == expected
