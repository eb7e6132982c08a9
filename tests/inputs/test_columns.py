"""A column that heptare does not know is shown to be harmless, or asked about."""

import json
import shlex

import numpy as np
import pytest

import heptare
from heptare.core.errors import InputError
from support.tables import analyzed, grid, noise, only, read, saved, texts, times

ROWS = grid(round=range(12), arm=["native", "docker"])
ROWS["wall_s"] = (100 * noise(ROWS)).round(3)
DOCKER, NUMBER = ROWS.arm == "docker", np.arange(len(ROWS))
BROKE_OFF = DOCKER & (ROWS["round"] % 4 == 0)
HARMLESS = {
    "site": "somewhere",
    "Job ID": 5000 + NUMBER,
    "when": [f"2026-06-{1 + n:02}" for n in NUMBER],
    "output": [f"/data/error-{n}.log" for n in NUMBER],
    "image": np.where(DOCKER, "el9", ""),
    "comment": np.where(NUMBER == 3, "after lunch", ""),
    "shift": np.where(ROWS["round"] % 2, "day", "night"),
    "cpu_time": ROWS.wall_s - 1,
    "humidity": np.random.default_rng(5).uniform(30, 50, len(ROWS)).round(1),
    "How it went": "COMPLETED",
}


def docker(path, **options):
    return only(heptare.overhead(path, **options), arm="docker", metric="wall_s")


@pytest.mark.parametrize("name", HARMLESS)
def test_a_harmless_column_changes_nothing(tmp_path, name):
    plain = docker(saved(tmp_path, ROWS))
    assert plain.verdict == "within"
    assert docker(saved(tmp_path, ROWS.assign(**{name: HARMLESS[name]}))).equals(plain)


@pytest.mark.parametrize(
    "cells",
    [("erfolgreich", "abgebrochen"), ("y", "n"), (0, 137), (100, 3), ("", "x")],
    ids=str,
)
def test_a_column_that_goes_with_the_times_is_asked_about(tmp_path, cells):
    rows = ROWS.assign(
        wall_s=ROWS.wall_s.mask(BROKE_OFF, 3), Ende=np.where(BROKE_OFF, *cells[::-1])
    )
    with pytest.raises(InputError, match=r"goes with the times(.|\n)*--column Ende=ignore"):
        read(saved(tmp_path, rows))


def test_a_column_that_only_goes_with_the_arms_withholds_within_until_it_is_settled(tmp_path):
    path = saved(tmp_path, ROWS.assign(Rechner=np.where(DOCKER, "neu", "alt")))
    assert docker(path).withheld == "a column is not understood"
    assert docker(heptare.load(path)).withheld == "a column is not understood"
    assert docker(path, columns={"rechner": "ignore"}).verdict == "within"


def test_a_column_is_compared_across_files(tmp_path):
    paths = [
        saved(tmp_path, f"wall_s,events\n40.1,{events}\n40.2,{events}\n", f"{arm}.csv")
        for arm, events in (("native", 100), ("docker", 90))
    ]
    with pytest.raises(InputError, match="another number in each arm"):
        read(*paths)


def test_the_option_that_a_refusal_prints_settles_it(site):
    rows = ROWS.assign(**{"Ende des Laufs": np.where(BROKE_OFF, "killed at 3", "ok")})
    path = saved(site.folder, rows)
    fix = site.heptare("analyze", path, status=2).stderr.partition("fix:")[2]
    option = shlex.split(fix[fix.index("--column") :].split(",")[0])
    document = json.loads(site.heptare("analyze", path, *option, "--format", "json").stdout)
    assert [(row["n"], row["invalid"]) for row in document["headlines"]] == [(9, 3)]


@pytest.mark.parametrize(
    ("columns", "metric", "expected"),
    [
        ({"Art": "arm", "Dauer": "wall_s"}, "wall_s", 2),
        ({"Art": "arm", "Dauer": "time (min)"}, "wall_s", 120),
        ({"Art": "arm", "Dauer": "min"}, "dauer_s", 120),
        ({"Art": "arm", "Dauer": "events/min"}, "dauer_per_s", 2 / 60),
    ],
)
def test_a_meaning_is_a_label_a_metric_or_a_unit(tmp_path, columns, metric, expected):
    measurements = read(saved(tmp_path, "Art,Dauer\nnative,2\n"), columns=columns)
    assert times(measurements, metric) == {"native": [pytest.approx(expected)]}


@pytest.mark.parametrize(
    ("columns", "message"),
    [({"wal_s": "ignore"}, 'no table has a column "wal_s"'), ({"arm": "thing"}, "cannot mean")],
)
def test_a_mistyped_choice_is_refused(tmp_path, columns, message):
    with pytest.raises(InputError, match=message):
        read(saved(tmp_path, ROWS), columns=columns)


def test_numbers_without_a_unit_are_not_within_if_as_scores_they_would_be_over(tmp_path):
    path = saved(tmp_path, "native,docker\n1901.2,1801.4\n1899.7,1798.9\n1900.3,1800.6\n")
    assert docker(path).withheld == "the numbers may not be times"
    assert docker(path, columns={"native": "s"}).verdict == "within"
    scores = heptare.overhead(path, columns={"native": "score"})
    assert only(scores, arm="docker").verdict == "over"


@pytest.mark.parametrize(
    ("cells", "verdict"),
    [(["100.1", "100.3", "100.2", ""], "within"), (["100.1", "", "100.3", "100.2"], "undecided")],
)
def test_a_column_may_end_early_but_a_gap_may_be_a_failed_run(tmp_path, cells, verdict):
    rows = "".join(f"100.{at}1,{cell}\n" for at, cell in enumerate(cells))
    result = analyzed(saved(tmp_path, "native,docker\n" + rows))
    assert only(result.headlines, arm="docker").verdict == verdict
    assert "not measured" in " ".join(texts(result.notes).values())


@pytest.mark.parametrize("name", ["value", "widgets_h"])
def test_a_column_that_may_be_a_rate_is_not_within_if_as_one_it_would_be_over(tmp_path, name):
    rows = ROWS.assign(**{name: ROWS.wall_s * np.where(DOCKER, 0.95, 1)}).drop(columns="wall_s")
    row = only(analyzed(saved(tmp_path, rows)).headlines, arm="docker")
    assert row.withheld == "the numbers may not be times"


def test_the_same_time_is_not_within_where_less_was_done_in_it(tmp_path):
    rows = ROWS.assign(**{"events/s": noise(ROWS, seed=2) * np.where(DOCKER, 9, 10)})
    assert docker(saved(tmp_path, rows)).withheld == "its rate or total time is over"


def test_the_user_names_the_word_for_success(tmp_path):
    path = saved(tmp_path, ROWS.assign(Ende=np.where(BROKE_OFF, "abgebrochen", "Erfolgreich")))
    row = docker(path, columns={"Ende": "status:erfolgreich"})
    assert (row.n, row.invalid) == (9, 3)


@pytest.mark.parametrize("counter", ["round", "run"])
def test_tables_in_one_file_are_neither_averaged_nor_pooled_if_they_differ(tmp_path, counter):
    rows = ROWS.rename(columns={"round": counter})
    first, later = rows.to_csv(index=False), rows.assign(wall_s=100 * noise(rows, seed=2))
    row = docker(saved(tmp_path, first + later.to_csv(index=False)))
    assert (row.n, row.replicates) == (24, 24)
    assert docker(saved(tmp_path, first * 2)).n == 12

    slower = later.assign(wall_s=later.wall_s * np.where(DOCKER, 1.03, 1))[:10]
    path = saved(tmp_path, f"# sim\n{first}\n# reco\n{slower.to_csv(index=False)}")
    with pytest.raises(InputError, match="--column section=workload"):
        read(path)
    table = heptare.overhead(path, columns={"section": "workload"})
    assert list(table.verdict.dropna()) == ["within", "over"]


def test_runs_that_are_numbered_anew_each_count(tmp_path):
    rows = ROWS.assign(run=ROWS["round"] % 4).drop(columns="round")
    assert docker(saved(tmp_path, rows)).n == 12


@pytest.mark.parametrize("label", ["release", "node_type"])
def test_rows_of_one_round_on_other_kernels_or_cpus_are_not_copies(tmp_path, label):
    rows = grid(**{label: ["old", "new"]}, round=range(6), arm=["native", "docker"])
    costs = np.where((rows.arm == "docker") & (rows[label] == "new"), 1.032, 1)
    result = analyzed(saved(tmp_path, rows.assign(wall_s=100 * costs * noise(rows))))
    assert len(result.trials) == len(rows)
    assert sorted(result.headlines.query("compares == 'arm'").verdict) == ["over", "within"]


@pytest.mark.parametrize(("speed", "cost"), [(1.3, 1), (1, 1.032)])
def test_a_column_that_sorts_the_nodes_by_their_times_is_asked_about(tmp_path, speed, cost):
    rows = grid(node=range(20), round=range(3), arm=["native", "docker"])
    is_old = rows.node < 4
    rows["rack"] = np.where(is_old, "a", "b")
    rows["wall_s"] = 100 * noise(rows) * noise(range(20), 0.03)[rows.node]
    assert docker(saved(tmp_path, rows)).verdict == "within"
    rows["wall_s"] *= np.where(is_old, speed * np.where(rows.arm == "docker", cost, 1), 1)
    with pytest.raises(InputError, match="goes with the nodes' times"):
        read(saved(tmp_path, rows))
