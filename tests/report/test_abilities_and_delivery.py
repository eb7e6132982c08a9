"""The table of what each arm breaks and buys, and the ranking of the ways of delivery."""

import json

from heptare.core.spec import Kernel, Workload
from heptare.report import render
from heptare.report.document import Table
from heptare.report.plots import forest
from heptare.report.sections import abilities, delivery
from support.made_up_attempts import NO_NESTING, Tried, attempts, container, fails, untried

ARMS = {
    "native": attempts(io_uring=fails()),
    "apptainer": container(io_uring=fails(), ptrace=untried("it took too long")),
    "docker": container(io_uring=fails(), fuse=fails("add /dev/fuse"), **NO_NESTING),
    "podman": container(io_uring=fails(), fuse=fails("add /dev/fuse"), **NO_NESTING),
}


def rows(section, result):
    (table,) = (part for part in section.parts(result) if isinstance(part, Table))
    return [list(map(str, row)) for group in table.groups for row in group]


def test_the_table_has_each_cure_once_and_no_within_stands_alone(tmp_path):
    result = Tried(tmp_path, list(ARMS)).visit(ARMS).result()
    _, apptainer, both = rows(abilities, result)
    assert apptainer[:3] == ["apptainer", "start", "not tried: ptrace"]
    broken = "nested Apptainer and user namespaces [1]; FUSE [2]"
    assert both == ["docker, podman", "stopped", broken, "all five", "nothing"]
    text = render(result, "table").decode()
    assert max(map(len, text.splitlines())) <= 100
    assert "- [1] nesting = true\n- [2] add /dev/fuse\n" in text
    for part in ("The node itself lacks io_uring", "Not tried: ptrace (it took too long)."):
        assert part in " ".join(text.split())
    verdicts = [
        line for line in text.splitlines() if line.split()[:1] == ["docker"] and "%" in line
    ]
    assert verdicts[0].endswith("within, but stops pilots")
    words = [text.get_text() for text in forest.draw(result).axes[0].texts]
    assert words[:2] == ["within", "within, but stops pilots"]


def test_json_has_the_summary_and_the_findings(tmp_path):
    found = json.loads(render(Tried(tmp_path, list(ARMS)).visit(ARMS).result(), "json"))
    docker = found["abilities"][2]
    assert (docker["arm"], docker["pilots"]) == ("docker", "stopped")
    assert docker["breaks"] == ["nested_apptainer", "user_namespaces", "fuse"]
    assert (docker["node_lacks"], docker["cures"]) == (
        ["io_uring"],
        ["nesting = true", "add /dev/fuse"],
    )
    assert docker["findings"][0]["detail"] == "Operation not permitted"


def test_a_site_with_no_pilots_hears_nothing_of_them(tmp_path):
    result = Tried(tmp_path, list(ARMS), pilots=False).visit(ARMS).result()
    text = render(result, "md").decode()
    assert "nested Apptainer" in text
    assert "pilot" not in text.lower()


def test_a_campaign_with_no_attempts_says_that_nothing_was_tried(tmp_path):
    result = Tried(tmp_path, ["native", "docker"]).visit({"native": {}, "docker": {}}).result()
    assert [part.text for part in abilities.parts(result)] == [
        "What these arms break, and what they stop, was not tried."
    ]


def test_twenty_arms_under_three_kernels_take_a_few_rows(tmp_path):
    boxes = [f"box{number}" for number in range(19)]
    kernels = ["stock", "grid", "strict", Kernel("harmless", [], part_of="strict")]
    made = Tried(tmp_path, ["native", *boxes], kernels)
    no_ptrace = {"ptrace": fails(blame=["kernel.yama.ptrace_scope=3"])}
    for kernel, lost in {"stock": {}, "grid": {}, "strict": no_ptrace, "harmless": {}}.items():
        arms = dict.fromkeys(boxes, container(fuse=fails("add /dev/fuse"), **lost))
        made.visit({"native": attempts(**lost), **arms}, kernel=kernel, rounds=[1, 2])
    found = rows(abilities, made.result())
    assert [row[0] for row in found] == ["stock", "", "grid", "", "strict", ""]
    assert [row[3] for row in found[1::2]] == ["FUSE [1]", "as on stock", "also ptrace [2]"]


def test_a_failure_with_no_cure_shows_its_message_as_text(tmp_path):
    arms = {"native": attempts(), "box": container(fuse=fails(detail="<b>\x1b[2Jno_$x"))}
    result = Tried(tmp_path, list(arms)).visit(arms).result()
    assert "[1] no cure is known: <b> [2Jno_$x" in render(result, "table").decode()


def test_a_far_slower_way_of_delivery_is_last_warm_and_cold(tmp_path):
    methods = {"native": "folder", "slow": "SIF through FUSE", "sif": "SIF", "bound": "folder"}
    arms = {arm: {"facts": {"delivery": method}} for arm, method in methods.items()}
    made = Tried(tmp_path, list(arms), workloads=[Workload(n, ["job"]) for n in ("warm", "cold")])
    added_s = {"warm": {"slow": 3, "sif": 0.1, "bound": 0.2}, "cold": {"slow": 60, "sif": 1}}
    made.visit(arms, rounds=[1, 2, 3], added_s=added_s)
    unpacked = {"sif": {"facts": {"delivery": "unpacked"}}}
    made.visit(arms | unpacked, host="wn2", rounds=[4, 5, 6], added_s=added_s)
    found = rows(delivery, made.result())
    assert [row[:2] for row in found] == [
        ["native", "folder"],
        ["bound", "folder"],
        ["sif", "SIF on wn1; unpacked on wn2"],
        ["slow", "SIF through FUSE"],
    ]
    warm, cold = (float(cell.split()[0]) for cell in found[-1][2:])
    assert (round(warm), round(cold)) == (3, 60)


def test_fuse_is_closed_to_users_and_a_container_buys_no_more_than_another(tmp_path):
    closed = fails(detail="cannot open /dev/fuse: Permission denied") | {"on_node_too": True}
    arms = {"apptainer": container(fuse=closed), "podman": container(fuse=closed)}
    result = Tried(tmp_path, list(arms)).visit(arms).result()
    assert rows(abilities, result)[1][3] == "no more than the baseline"
    text = render(result, "md").decode()
    assert "an ordinary user cannot use FUSE (cannot open /dev/fuse" in text
    assert "lacks FUSE" not in text
