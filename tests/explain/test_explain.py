"""`heptare explain`, with real strace and real gVisor."""

import json
import shutil
from collections import Counter

import pytest

from heptare.explain.costs import COSTS
from heptare.explain.counting import STRACE, Operations
from heptare.explain.measuring import FORMAT
from heptare.explain.places import FileUse
from heptare.software.workloads import built_in
from support.services import need, output_of
from support.site import CHECKOUT, Site, shell_workload

COPIES = "echo >a; cat " + "a " * 70 + ">b"  # with copy_file_range
JOB = """
import os, threading
for n in range({0}):
    with open(f"file-{{n}}", "wb", buffering=0) as file:
        file.write(bytes(1000))
    os.stat(f"file-{{n}}")
    os.path.exists(f"none, or (not) = 1 <here> {{n}}")
    with open(f"file-{{n}}", "rb", buffering=0) as file:
        file.read(4096)
    os.unlink(f"file-{{n}}")
    os.getppid()
    os.waitpid(os.fork() or os._exit(0), 0)
    threading.Thread().start()
"""


def counted(folder, times):
    trace = folder / "trace"
    job = ["/usr/bin/python3", "-I", "-S", "-c", JOB.format(times)]
    output_of(need("strace"), *STRACE, "-o", trace, *job, cwd=folder)
    operations = Operations(FileUse([], str(folder)))
    operations.read(trace.read_text().splitlines())
    return operations.counts


def test_a_jobs_operations_are_counted_by_what_they_cost(tmp_path):
    more = counted(tmp_path, 50) - counted(tmp_path, 0)
    each = ["creations", "opens", "stats", "missing", "removals", "file reads", "file writes"]
    assert {name: more[name] for name in [*each, "forks", "threads"]} == dict.fromkeys(
        [*each, "forks", "threads"], 50
    )
    assert (more["read bytes"], more["write bytes"]) == (50_000, 50_000)
    assert more.keys() <= COSTS.keys()


def test_every_price_is_measured():
    priced = {metric for cost in COSTS.values() for metric in cost.terms}
    assert priced == {*built_in("unit-costs").metrics, "launch_s", "teardown_s"}


@pytest.fixture(scope="module")
def explained(tmp_path_factory, gvisor):
    need("strace")
    site = Site(tmp_path_factory.mktemp("explain"))
    workload = shell_workload("dd if=/dev/zero of=/dev/null bs=1 count=10000; " + COPIES)
    brief = 'env = { MICRO_MS = "15", MICRO_FOLDERS = "5" }'
    arms = f'[arms.native]\n{brief}\n[arms.gvisor]\n{brief}\nexecutable = "{gvisor}"'
    plan = site.write("plan.toml", f"rounds = 3\n{workload}{arms}")
    site.printed = site.heptare("explain", plan, "--out", site.out).stdout
    return site


def test_gvisors_cost_is_put_down_to_the_calls_and_set_beside_the_measured_one(explained):
    document = json.loads(explained.heptare("explain", explained.out, "--format=json").stdout)
    (row,) = document["rows"]
    assert document["counts"]["sh"]["stream calls"] == pytest.approx(20_000, abs=50)
    added = Counter()
    for cause in document["causes"]:
        added[cause["cause"]] += cause["added_s"]
    assert added["pipes and devices"] > 5 * added["reading files"]
    assert row["predicted_s"] == pytest.approx(sum(added.values()))
    assert row["unexplained_s"] == pytest.approx(row["measured_s"] - row["predicted_s"])
    assert min(row["measured_s"], row["predicted_s"]) > 0
    assert "unexplained ms" in explained.printed
    assert "sh often calls copy_file_range" in explained.printed


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_stored_explanation_gives_the_table_that_it_gave(site, version):
    sample = CHECKOUT / f"tests/samples/explanation-{version}"
    shutil.copytree(sample, site.out)
    now = site.heptare("explain", site.out, "--format=csv").stdout
    assert now == sample.with_suffix(".csv").read_text()


@pytest.mark.parametrize(
    ("plan", "said"),
    [
        (f"{shell_workload('true')}[arms.native]", "that takes two arms"),
        ('[workload]\nname = "syscalls"\n[arms.native]\n[arms.runc]', "is a whole job"),
        (f"{shell_workload('true')}[arms.gvisor]\n[arms.native]", "a kernel of its own"),
    ],
)
def test_a_plan_with_nothing_to_explain_is_refused_and_leaves_no_folder(site, plan, said):
    need("strace")
    done = site.heptare("explain", site.write("plan.toml", plan), "--out", site.out, status=2)
    assert said in done.stderr
    assert not site.out.exists()
