"""The macros in real ROOT, against pandas."""

import re
import subprocess

import pandas as pd
import pytest

import heptare
from heptare.report import render, root
from support.board_campaigns import fleet_with_two_kernels
from support.made_up import MadeUp, trial
from support.site import CHECKOUT
from support.tables import analyzed, grid, noise, saved

KEYS = ["workload", "metric", "kernel", "arm", "slots"]
FIGURES = ["overhead_pct", "ci_low_pct", "ci_high_pct"]


def macro(stack, source, folder, metric="wall_s"):
    saved(folder, render(analyzed(source), "root"), "campaign.root")
    call = f'{CHECKOUT}/analysis/overhead.C("campaign.root", "{metric}")'
    env = {"PATH": f"{stack}/bin:/usr/bin:/bin", "HOME": str(folder)}
    argv = ["root", "-l", "-b", "-q", call]
    return subprocess.run(argv, cwd=folder, env=env, capture_output=True, text=True, check=False)


def assert_agree(done, written, source, cells):
    assert (done.returncode, done.stderr) == (0, "")
    theirs = pd.read_csv(written, keep_default_na=False, na_values=dict.fromkeys(FIGURES, ""))
    both = theirs.astype({"slots": object}).merge(heptare.overhead(source), on=KEYS)
    both = both.dropna(subset="ci_low_pct_y")
    assert len(both) == cells
    for name in (*FIGURES, "pairs"):
        assert list(both[f"{name}_x"]) == pytest.approx(list(both[f"{name}_y"]), rel=1e-7)


def assert_same_headlines(done, source, stored):
    printed = re.findall(r"\): (\S+)% \[(\S+)%, (\S+)%\], ", done.stdout)
    headlines = analyzed(source).headlines.dropna(subset="ci_low_pct")
    assert len(printed) == len(headlines) > 0
    figures = [float(figure) for line in printed for figure in line]
    assert figures == pytest.approx(list(headlines[FIGURES].to_numpy().ravel()), abs=1e-4)
    assert done.stdout.count("as heptare stored it") == stored


def test_the_macro_computes_each_node_types_headline_and_quotes_those_of_kernels(stack, tmp_path):
    folder = fleet_with_two_kernels(tmp_path / "fleet").folder
    assert_same_headlines(macro(stack, folder, tmp_path), folder, stored=4 * 3)


def test_root_and_pandas_agree_on_a_real_campaign(stack, real_campaign, tmp_path):
    trials = heptare.load(real_campaign)
    assert (trials.sequential.all(), (trials.failure != "").sum()) == (True, 1)
    done = macro(stack, real_campaign, tmp_path)
    assert_agree(done, tmp_path / "campaign-overhead.csv", real_campaign, 6)
    assert "projected_s" in done.stdout
    assert_same_headlines(done, real_campaign, stored=0)
    for plot in ("time", "overhead"):
        assert (tmp_path / f"campaign-{plot}.pdf").read_bytes().startswith(b"%PDF")


def test_they_agree_on_the_two_stages_of_format_1(stack, tmp_path):
    made = MadeUp(
        tmp_path / "old", ["native", "arm"], format=1, rounds=3, max_rounds=6, precision_pct=1
    )
    made.attempt([{"native": 100, "arm": 100 + more} for more in (1, 3, 2, 9, -4, 5)])
    assert_agree(
        macro(stack, made.folder, tmp_path), tmp_path / "campaign-overhead.csv", made.folder, 1
    )


def test_they_agree_on_a_rate_over_several_nodes_and_kernels(stack, tmp_path, monkeypatch):
    monkeypatch.setattr(root, "BASKET_ENTRIES", 50)
    arms = ["native", 'a "long", \u00e9 ' * 30 + "name", "b"]
    rows = grid(
        kernel=["stock", "hardened"], node=[1, 2, 3], round=range(4), slots=[1, 8], arm=arms
    )
    rows = rows.assign(read_iops=rows.node * noise(rows, 0.05)).sample(frac=0.9, random_state=1)
    source = saved(tmp_path, rows)
    done = macro(stack, source, tmp_path, "read_iops")
    assert_agree(done, tmp_path / "campaign-read_iops-overhead.csv", source, 8)


def test_each_row_names_its_pairing(stack, tmp_path):
    def block(pairing, arm_s):
        fields = {"together": True, "pairing": pairing}
        return {"native": trial(100, 0.0, **fields), "arm": trial(arm_s, 0.0, **fields)}

    made = MadeUp(tmp_path / "both", ["native", "arm"], rounds=4)
    made.attempt(
        [block("turns", 100), block("turns", 102), block("whole", 109), block("whole", 111)]
    )
    printed = macro(stack, made.folder, tmp_path).stdout.splitlines()
    assert [line.split()[-1] for line in printed if " arm " in line] == [
        "pairing",
        "turns",
        "whole",
    ]
    rows = pd.read_csv(tmp_path / "campaign-overhead.csv").query("arm == 'arm'")
    assert rows.columns[-1] == "pairing"
    assert dict(rows.set_index("pairing").overhead_pct) == pytest.approx({"turns": 1, "whole": 10})


def test_unpaired_trials_get_a_message_and_no_table(stack, tmp_path):
    done = macro(stack, CHECKOUT / "analysis/bilanovic-2017.csv", tmp_path)
    assert (done.returncode, "none of its trials is paired" in done.stderr) == (2, True)
