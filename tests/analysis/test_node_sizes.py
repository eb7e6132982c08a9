"""Nodes of one CPU model, of which some hold twice the slots of the others."""

import pytest

from heptare.core.spec import NodeType
from support.made_up import MadeUp
from support.tables import analyzed, grid, noise, only, saved

SMALL, LARGE = "Rome with up to 32 slots", "Rome with up to 64 slots"


def two_sizes(**columns):
    """Docker costs 3% on five small nodes when they are full, and nothing on twenty large."""
    rows = grid(node=range(25), slots=[16, 32], round=range(3), arm=["native", "docker"])
    is_small = rows.node < 5
    cost = 1.03 ** (is_small & (rows.slots == 32) & (rows.arm == "docker"))
    slots = rows.slots.where(is_small, 2 * rows.slots)
    return rows.assign(slots=slots, wall_s=1000 * cost * noise(rows), **columns)


@pytest.mark.parametrize(("columns", "model"), [({"node_type": "Rome"}, "Rome"), ({}, "nodes")])
def test_many_large_nodes_do_not_hide_a_cost_on_the_small_ones(tmp_path, columns, model):
    headlines = analyzed(saved(tmp_path, two_sizes(**columns))).headlines
    assert dict(zip(headlines.node_type, headlines.verdict, strict=True)) == {
        f"{model} with up to 32 slots": "over",
        f"{model} with up to 64 slots": "within",
    }


def test_a_campaigns_nodes_are_told_apart_by_their_cpus(tmp_path):
    made = MadeUp(tmp_path, ["native", "docker"], rounds=150)
    for number in range(25):
        cpus, time_s = (2, 103) if number < 5 else (4, 100)
        blocks = [{"native": 100, "docker": time_s * each} for each in noise(range(6), seed=number)]
        facts = {"cpu": "Rome", "online_cpus": cpus}
        made.attempt(blocks, host=f"wn{number}", first_round=6 * number + 1, facts=facts)
    assert only(made.result().headlines, node_type="Rome with 2 CPUs").verdict == "over"


def test_a_size_is_not_taken_for_a_known_cpu_model(tmp_path):
    rows = two_sizes().drop(columns="round").assign(wall_s=lambda rows: 1000 * noise(rows))
    rows["node"] = rows.arm + rows.node.astype(str)
    named = analyzed(saved(tmp_path, rows.assign(node_type="Rome"))).headlines
    assert set(named.verdict) == {"within"}
    assert "within" not in set(analyzed(saved(tmp_path, rows)).headlines.verdict)


def test_a_fleet_has_a_loss_only_for_types_that_name_the_size(tmp_path):
    path = saved(tmp_path, two_sizes(node_type="Rome"))
    vague = analyzed(path, fleet=[NodeType("rome", "Rome", 25, 1000)]).fleet
    assert vague.table.empty
    assert vague.strangers == [SMALL, LARGE]
    fleet = [NodeType("small", SMALL, 5, 1000), NodeType("large", LARGE, 20, 2000)]
    lost = only(analyzed(path, fleet=fleet).fleet.table, node_type="small").lost_hs23
    assert lost == pytest.approx(5000 * (1 - 1 / 1.03), rel=0.1)


def test_a_node_that_only_ran_the_kernel_with_fewer_cpus_is_of_the_same_type(tmp_path):
    rows = grid(node=range(6), kernel=["stock", "nosmt"], round=range(3), arm=["native", "docker"])
    rows = rows.query("node > 0 or kernel == 'nosmt'").assign(node_type="Rome")
    rows = rows.assign(slots=rows.kernel.map({"stock": 64, "nosmt": 32}), wall_s=1000 * noise(rows))
    assert set(analyzed(saved(tmp_path, rows)).trials.node_type) == {"Rome"}
