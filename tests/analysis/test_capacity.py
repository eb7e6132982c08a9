"""From overheads to a site's capacity: long jobs, throughput and the fleet."""

import pytest

from heptare.core.spec import NodeType
from heptare.report import render
from support.tables import analyzed, grid, noise, only, saved


def test_two_sizes_tell_a_one_off_cost_from_one_that_grows(tmp_path):
    rows = grid(size=[10, 100], round=range(6), arm=["native", "one-off", "growing"])
    seconds = rows["size"] * (1 + 0.05 * (rows.arm == "growing")) + 5 * (rows.arm == "one-off")
    result = analyzed(saved(tmp_path, rows.assign(wall_s=seconds * noise(rows))), job_hours=6)
    once, growing = (only(result.headlines, arm=arm) for arm in ("one-off", "growing"))
    assert (once.metric, once.verdict, growing.verdict) == ("projected_s", "within", "over")
    assert [once.overhead_pct, growing.overhead_pct] == pytest.approx([0.02, 5], abs=0.4)
    assert render(result, "table").startswith(b"Against the budget of 2%, for jobs of 6 h")


def test_throughput_stops_scaling_where_the_cores_run_out(tmp_path):
    rows = grid(slots=range(1, 9), arm=["native", "roomy"])
    seconds = (3600 * rows.slots / 4).clip(lower=3600).where(rows.arm == "native", 3600)
    curves = analyzed(saved(tmp_path, rows.assign(wall_s=seconds))).throughput
    assert list(curves[curves.arm == "native"].jobs_per_hour) == [1, 2, 3, 4, 4, 4, 4, 4]
    assert tuple(only(curves, knee=True)[["arm", "slots"]]) == ("native", 4)


def test_the_loss_is_weighted_over_the_fleet_and_an_unmeasured_type_is_named(tmp_path):
    cpus = {"AMD EPYC 7452 32-Core Processor": 1.25, "Intel(R) Xeon(R) Gold 6130 CPU": 1.0}
    rows = grid(node_type=list(cpus), round=range(6), arm=["native", "docker"])
    seconds = 100 * rows.node_type.map(cpus).where(rows.arm == "docker", 1) * noise(rows, 1e-5)
    fleet = [
        NodeType("rome", "EPYC 7452", 100, 2000),
        NodeType("skylake", "xeon gold 6130", 50, 1000),
        NodeType("altra", "Neoverse", 25, 2000),
    ]
    result = analyzed(
        saved(tmp_path, rows.assign(node=rows.node_type.str[0], wall_s=seconds)), fleet=fleet
    )
    total = only(result.fleet.table, node_type="all")
    assert [total.lost_nodes, total.lost_hs23] == pytest.approx([20, 40_000], rel=1e-3)
    assert b"not counted: altra (25 nodes), with 17% of" in render(result, "md")
