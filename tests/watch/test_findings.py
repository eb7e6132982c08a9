"""From campaigns with chosen times to what `heptare watch` says."""

import shutil
from datetime import UTC, datetime

import pytest

from heptare.core.spec import Workload
from heptare.watch.history import HISTORY_FORMAT, Visit
from support.made_up import trial
from support.prometheus import series
from support.site import CHECKOUT

USUAL = {"wn1": 100, "wn2": 101, "wn3": 99}
NEW_KERNEL = {"kernel_release": "6.1.0"}


def slowed_by_an_update(watched):
    watched.look(USUAL, days=10)
    watched.look(USUAL | {"wn2": 111.1}, days=4, facts={"wn2": NEW_KERNEL})


def test_the_report_names_the_node_the_date_and_what_changed(watched):
    slowed_by_an_update(watched)
    text = watched.text(status=1)
    assert text.startswith("1 of 3 nodes is slow. - Slow: wn2. 10.0% slower since 2026-03-11")
    assert "Changed: kernel from 5.14.0 to 6.1.0 (2026-03-11)." in text
    assert "wn1" not in text

    watched.heptare("--output", "w.prom", "--plot", "w.svg", status=1)
    metrics = (watched.site.folder / "w.prom").read_text()
    ratios = series(metrics, "heptare_watch_slowdown_ratio")
    slow = {labels["node"]: value for labels, value in ratios if labels["state"] == "slow"}
    assert slow == {"wn2": pytest.approx(0.1, abs=1e-4)}
    ((_, since),) = series(metrics, "heptare_watch_slow_since_timestamp_seconds")
    assert since == datetime(2026, 3, 11, 12, tzinfo=UTC).timestamp()
    ((change, _),) = series(metrics, "heptare_watch_change_info")
    assert (change["what"], change["after"]) == ("kernel", "6.1.0")
    plot = (watched.site.folder / "w.svg").read_text()
    assert "wn2: +10.0%" in plot
    assert "new kernel" in plot


@pytest.mark.parametrize("others", [{}, {"wn3": 100, "wn4": 100, "wn5": 100}])
def test_46_percent_on_two_nodes_needs_one_look_before_and_one_after(watched, others):
    watched.look({"wn1": 100, "wn2": 100} | others)
    assert watched.text().startswith("No verdict yet")
    watched.look({"wn1": 146, "wn2": 146} | others)
    assert "Slow: wn1 and wn2. 46.0% slower since 2026-03-02" in watched.text(status=1)


def test_one_bad_night_is_a_suspicion_and_no_alarm(watched):
    watched.look(USUAL, days=10)
    watched.look(USUAL | {"wn1": 300})
    assert watched.states() == {"wn1": "suspect", "wn2": "steady", "wn3": "steady"}
    watched.look(USUAL)
    assert watched.text().startswith("No slowdown on 3 nodes.")


def test_only_acceptance_makes_a_slowdown_normal_and_the_next_one_is_found(watched):
    slowed_by_an_update(watched)
    watched.look(USUAL | {"wn2": 111.1}, days=100)
    assert "--accept wn2" in watched.text(status=1)
    assert 'did you mean "wn2"' in watched.heptare("--accept", "wn22", status=2).stderr
    assert watched.heptare("--accept", "wn2").stdout.startswith("No slowdown on 3 nodes.")
    watched.look(USUAL | {"wn2": 122.21}, days=4)
    assert watched.rows(status=1)["wn2"]["slowdown_pct"] == 10


def test_accepting_all_does_not_make_one_bad_night_a_normal(watched):
    watched.look(USUAL, days=10)
    watched.look(USUAL | {"wn1": 200})
    watched.heptare("--accept", "all")
    watched.look(USUAL)
    watched.look(USUAL | {"wn1": 150}, days=2)
    assert "Slow: wn1. 50.0% slower since 2026-03-13" in watched.text(status=1)


def test_an_edited_plan_is_no_slowdown_and_hides_none(watched):
    slowed_by_an_update(watched)
    longer = [Workload("job", ["job", "--twice"])]
    watched.look({node: 2 * time for node, time in USUAL.items()}, days=4, workloads=longer)
    assert watched.states(status=1) == {"wn1": "learning", "wn2": "slow", "wn3": "learning"}
    assert "changed on 2026-03-15, so earlier times are not compared" in watched.text(status=1)


def test_an_edit_that_affects_no_time_keeps_the_history(watched):
    watched.look(USUAL, days=10)
    same = [Workload("job", ["job"], expected_s=5, timeout_s=500)]
    watched.look(USUAL, workloads=same, budget_pct=3, heptare="9.9")
    assert set(watched.states().values()) == {"steady"}


def test_a_slower_runtime_shows_through_the_noise_of_its_node(watched):
    for day, time in enumerate([100, 108, 95, 104, 92, 110, 99, 93, 107, 97, 103, 94]):
        watched.look({"wn1": {"native": time, "docker": time * (1.01 if day < 8 else 1.0605)}})
    assert "5.0% slower since 2026-03-09, for job in docker against native" in watched.text(1)


def test_a_node_that_was_always_slow_is_found_by_its_kind_and_not_by_another(watched):
    older = {"old": {"cpu": "Older CPU"}}
    watched.look(USUAL | {"wn4": 125, "old": 200}, days=5, facts=older)
    rows = watched.rows(status=1)
    assert [node for node in rows if rows[node]["state"] != "steady"] == ["wn4"]
    assert (rows["wn4"]["state"], rows["wn4"]["against"]) == ("slow", "kind")
    assert watched.heptare("--accept", "all").stdout.startswith("No slowdown on 5 nodes.")


def test_a_drained_node_is_passed_over_and_is_still_slow_when_it_is_back(watched):
    slowed_by_an_update(watched)
    drained = Visit(datetime.now(UTC), absence="drained", reason="drained: new fan")
    watched.look({"wn1": 100, "wn3": 99}, missed={"wn2": drained})
    assert "Passed over: wn2 (drained: new fan)." in watched.text()
    watched.look(USUAL | {"wn2": 111.1})
    assert watched.rows(status=1)["wn2"]["since"].startswith("2026-03-11")


def test_a_node_whose_trials_fail_is_not_called_steady(watched):
    watched.look(USUAL, days=10)
    watched.look(USUAL | {"wn3": {"native": trial(1, failure="exit status 139")}})
    assert "Failed: wn3 (a trial in native is invalid: exit status 139)." in watched.text(status=1)


@pytest.mark.parametrize("version", range(1, HISTORY_FORMAT + 1))
def test_a_stored_history_opens(watched, version):
    """A sample is from a private Slurm, with fewer facts. Its wn2 was slowed, and accepted."""
    shutil.copytree(CHECKOUT / f"tests/samples/history-{version}", watched.folder)
    assert list(watched.states().values()) == ["steady", "steady", "steady", "drained"]
    shutil.rmtree(watched.folder / "accepted")
    assert watched.states(status=1)["wn2"] == "slow"


@pytest.mark.parametrize(
    ("content", "words"), [("{", "is damaged"), ('{"format": 99}', "upgrade heptare")]
)
def test_a_look_that_cannot_be_read_is_named(watched, content, words):
    watched.site.write("history/looks/x.json", content)
    error = watched.heptare(status=2).stderr
    assert "x.json" in error
    assert words in error
