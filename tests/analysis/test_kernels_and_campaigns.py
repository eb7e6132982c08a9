import pandas as pd
import pytest

from heptare.core.errors import InputError
from support.made_up import MadeUp
from support.tables import analyzed, grid, noise, only, saved, texts


def both_kernels(**levels):
    """Hardening costs 5%, and makes Docker 3 points dearer."""
    rows = grid(kernel=["stock", "hardened"], **levels, round=range(6), arm=["native", "docker"])
    hardened, docker = rows.kernel == "hardened", rows.arm == "docker"
    return rows.assign(
        wall_s=100 * (1 + 0.05 * hardened) * (1 + 0.03 * (hardened & docker)) * noise(rows)
    )


def hardened(folder, rows, arm="native"):
    return only(analyzed(saved(folder, rows), compare="kernel").table, kernel="hardened", arm=arm)


def test_each_node_under_both_kernels_takes_the_nodes_speeds_out(tmp_path):
    rows = both_kernels(node=[1, 2, 3])
    rows["wall_s"] *= rows.node
    row = hardened(tmp_path, rows)
    assert (row.versus, row.pairs, row.replicated_by, row.verdict) == ("stock", 3, "node", "over")
    assert 4 < row.ci_low_pct < 5 < row.ci_high_pct < 6
    shift = only(analyzed(saved(tmp_path, rows)).across.shifts, arm="docker")
    assert (shift.change_points, shift.finding) == (pytest.approx(3, abs=0.3), "dearer")


@pytest.mark.parametrize(
    ("boots", "has_interval", "has_verdict"), [(1, False, False), (2, True, False), (3, True, True)]
)
def test_a_kernel_is_replicated_by_boots_and_not_by_trials(
    tmp_path, boots, has_interval, has_verdict
):
    row = hardened(tmp_path, both_kernels(boot=range(boots)))
    assert (pd.notna(row.ci_low_pct), pd.notna(row.verdict)) == (has_interval, has_verdict)


def test_there_is_no_verdict_across_cpu_models(tmp_path):
    rows = both_kernels(node=list("abc"))
    row = hardened(tmp_path, rows.assign(node=rows.node + rows.kernel, node_type=rows.kernel))
    assert (pd.isna(row.verdict), row.withheld) == (True, "the CPU models differ")


def campaign(folder, slowdown, **facts):
    made = MadeUp(folder, ["native", "docker"], rounds=6)
    for number, speed in enumerate([1, 1.3, 1.7]):
        times = (
            100
            * speed
            * slowdown
            * noise(range(4), seed=[number, int(100 * slowdown)]).reshape(2, 2)
        )
        blocks = [{"native": native, "docker": docker} for native, docker in times]
        made.attempt(blocks, host=f"wn{number}", first_round=1 + 2 * number, facts=facts)
    return folder


def test_two_campaigns_are_paired_by_node_and_what_changed_is_listed(tmp_path):
    old = campaign(tmp_path / "old", 1, microcode="0x1")
    new = campaign(tmp_path / "new", 1.04, microcode="0x2", kernel_release="6.12.0")
    result = analyzed(old, new, compare="campaign")
    row = only(result.headlines, arm="docker")
    assert (row.campaign, row.versus, row.pairs, row.verdict) == (str(new), str(old), 3, "over")
    assert row.overhead_pct == pytest.approx(4, abs=0.5)
    changes = {(each.what, each.old, each.new) for each in result.changes}
    assert changes == {("kernel", "5.14.0", "6.12.0"), ("microcode", "0x1", "0x2")}


def test_kernel_releases_are_never_pooled(tmp_path):
    result = analyzed(
        campaign(tmp_path / "old", 1), campaign(tmp_path / "new", 2, kernel_release="6.12.0")
    )
    assert list(result.table.kernel.unique()) == ["5.14.0", "6.12.0"]
    assert "never pooled" in texts(result.notes)["releases"]


@pytest.mark.parametrize("what", ["kernel", "campaign"])
def test_one_of_a_kind_cannot_be_compared(tmp_path, what):
    with pytest.raises(InputError, match=f"only one {what}"):
        analyzed(campaign(tmp_path, 1), compare=what)


def test_sorting_a_table_does_not_turn_a_cost_into_a_gain(tmp_path):
    rows = both_kernels(node=[1, 2, 3]).sort_values("kernel")
    assert hardened(tmp_path, rows).verdict == "over"
    unnamed = analyzed(saved(tmp_path, rows.replace({"stock": "z"})))
    row = only(unnamed.headlines, compares="kernel", arm="native")
    assert (row.verdict, row.withheld) == ("undecided", "the baseline is a guess")


def test_a_command_that_another_wraps_is_the_baseline(tmp_path):
    assert (
        analyzed(saved(tmp_path, "arm,wall_s\ndocker run el9 ./sim,629\n./sim,599\n")).baseline
        == "./sim"
    )


def test_nodes_that_ran_one_side_alone_are_left_out_and_named(tmp_path):
    rows = grid(node=list("abcd"), run=[1, 2], arm=["native", "docker"]).query(
        "node != 'd' or arm == 'docker'"
    )
    result = analyzed(
        saved(tmp_path, rows.assign(wall_s=(100 + 50 * (rows.node == "d")) * noise(rows)))
    )
    assert abs(only(result.headlines, arm="docker").overhead_pct) < 1
    assert texts(result.notes)["shared-nodes-only"] == "Not every arm ran on d."


def test_a_gain_that_is_hard_to_believe_stands_above_the_answer(tmp_path):
    (first,) = (n for n in analyzed(saved(tmp_path, "native,docker\n4200.5,75\n")).notes if n.first)
    assert "98% less" in first.text
