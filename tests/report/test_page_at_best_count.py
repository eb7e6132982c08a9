"""What the page and the gate say where the recommended slot count lies below the fullest load."""

import re

import pandas as pd
import pytest

from heptare.analysis.gate import obstacles
from heptare.report.page import page_of
from heptare.report.sections import answer
from support.pages import printed
from support.tables import analyzed, best_at_64_slots, grid, noise, only, saved


def test_an_arm_that_is_over_at_the_recommended_slot_count_is_not_recommended(tmp_path):
    result = analyzed(saved(tmp_path, best_at_64_slots({32: 1.05, 64: 1.05, 128: 1.005})))
    text = printed(result)
    assert "None of these choices can be recommended." in text
    assert "at the fullest and the recommended load on one node: apptainer is over budget" in text
    assert "Run 64 slots" in text
    assert re.search(r"apptainer \+[45]\.\d+% .* over budget 64 slots", text)


def test_each_node_type_is_judged_at_its_own_recommended_slot_count(tmp_path):
    rome = best_at_64_slots({32: 1, 64: 1.05, 128: 1}).assign(node="a", node_type="Rome")
    milan = best_at_64_slots({32: 1.05, 64: 1, 128: 1}).assign(node="b", node_type="Milan")
    milan["wall_s"] *= 0.9
    text = printed(analyzed(saved(tmp_path, pd.concat([rome, milan]))))
    assert "apptainer is over budget on Rome." in text
    assert "over budget Rome, 64 slots" in text


def test_an_arm_that_is_undecided_at_the_recommended_slot_count_does_not_fit(tmp_path):
    result = analyzed(saved(tmp_path, best_at_64_slots({32: 1, 64: 1.02, 128: 1.005})))
    assert page_of(result).recommendation == "No choice can be recommended yet."
    assert re.search(r"apptainer \+[12]\.\d+% .* undecided 64 slots", printed(result))


def test_an_arm_that_never_ran_at_the_recommended_slot_count_does_not_fit(tmp_path):
    rows = best_at_64_slots({32: 1, 64: 1, 128: 1}).query("arm == 'native' or slots != 64")
    result = analyzed(saved(tmp_path, rows))
    assert "undecided no figure at 64 slots" in printed(result)
    [obstacle] = obstacles(result)
    assert obstacle.endswith("64 slots) against native: no verdict (not measured)")


def test_an_earlier_campaign_need_not_have_run_the_recommended_slot_count(tmp_path):
    rows = pd.concat(best_at_64_slots({32: 1, 64: 1, 128: 1}).assign(node=n) for n in "abcde")
    rows["wall_s"] *= noise(rows)
    old, new = saved(tmp_path, rows.query("slots == 128"), "old.csv"), saved(tmp_path, rows)
    result = analyzed(old, new, compare="campaign")
    assert [choice.slots for choice in result.slots if choice.main] == [64]
    assert set(result.headlines.slots) == {128}

    lacking = saved(tmp_path, rows.query("slots != 64 or arm == 'native'"), "lacking.csv")
    found = analyzed(new, lacking, compare="campaign").headlines
    assert only(found, arm="apptainer", slots=64).withheld == "not measured"


def test_nodes_of_a_table_that_ran_up_to_different_counts_get_their_own(tmp_path):
    small = best_at_64_slots({32: 1, 64: 1.05, 128: 1}).assign(node="a", node_type="Rome")
    large = best_at_64_slots({32: 1, 64: 1, 128: 1}).assign(node="b", node_type="Rome")
    other = best_at_64_slots({32: 1, 64: 1, 128: 1}).assign(node="c", node_type="Milan")
    large["slots"] *= 2
    result = analyzed(saved(tmp_path, pd.concat([small, large, other])))
    assert {choice.node_type: choice.slots for choice in result.slots if choice.main} == {
        "Milan": 64,
        "Rome with up to 128 slots": 64,
        "Rome with up to 256 slots": 128,
    }
    assert only(result.headlines, node_type="Rome with up to 128 slots", slots=64).verdict == "over"
    assert "apptainer is over budget on Rome with up to 128 slots." in printed(result)


def test_a_kernel_with_no_verdict_at_the_recommended_slot_count_is_not_affordable(tmp_path):
    rows = grid(
        kernel=["stock", "hardened"], node=list("abcde"), slots=[32, 64, 128], round=range(3)
    )
    rows = rows.query("slots != 64 or node <= 'b'").assign(arm="native", node_type="Rome")
    cost = 1.08 ** ((rows.kernel == "hardened") & (rows.slots == 64))
    rows["wall_s"] = rows.slots.map({32: 900, 64: 1000, 128: 2500}) * cost * noise(rows)
    text = printed(analyzed(saved(tmp_path, rows)))
    assert re.search(r"hardened kernel \+[78]\.\d+% .* undecided 64 slots", text)


def test_an_arm_with_another_best_slot_count_than_the_baselines_has_it_named(tmp_path):
    rows = grid(slots=[32, 64, 128], round=range(6), arm=["native", "apptainer"])
    cost = rows.slots.map({32: 1, 64: 1, 128: 0.92}).where(rows.arm != "native", 1)
    rows["wall_s"] = rows.slots.map({32: 900, 64: 1000, 128: 2050}) * cost * noise(rows)
    page = page_of(analyzed(saved(tmp_path, rows)))
    assert "With apptainer, the best slot count is 128 (" in page.recommendation


@pytest.mark.parametrize(
    ("costly_at", "factor", "words", "verdicts"),
    [
        (32, 1.015, r"You can afford the hardened kernel as well", []),
        (64, 1.010, r"affordable by itself, but perhaps not in addition", ["undecided"]),
        (64, 1.015, r"together they cost \+[23]\.\d+% at the recommended 64 slots", ["over"]),
    ],
)
def test_a_kernel_and_a_runtime_must_fit_together_at_the_recommended_slot_count(
    tmp_path, costly_at, factor, words, verdicts
):
    kernels, arms = ["stock", "hardened"], ["native", "apptainer"]
    rows = grid(kernel=kernels, node=list("abcdef"), slots=[32, 64, 128], round=range(3), arm=arms)
    layers = (rows.kernel == "hardened").astype(int) + (rows.arm == "apptainer")
    cost = factor ** (layers * (rows.slots == costly_at))
    rows["wall_s"] = rows.slots.map({32: 900, 64: 1000, 128: 2500}) * cost * noise(rows)
    result = analyzed(saved(tmp_path, rows.assign(node_type="Rome")))
    assert set(result.headlines.verdict) == {"within"}
    assert re.search(words, page_of(result).recommendation)
    assert [found.partition("under stock: ")[2] for found in obstacles(result)] == verdicts
    assert ("hardened together are" in answer.sentence(result)) == bool(verdicts)
    assert bool(re.search(r"fits alone, \S+ in all 64 slots", printed(result))) == bool(verdicts)
