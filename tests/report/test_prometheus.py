"""The text files, the alert rules and the dashboard's queries, on the real Prometheus."""

import json
import os
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest

from heptare.report import textfile
from heptare.watch.findings import Change, Finding, State
from heptare.watch.gauges import gauges
from support.made_up import MadeUp, trial
from support.prometheus import MONITORING, RULES, promtool, scraping
from support.site import Site, wait_until
from support.tables import noise

AWKWARD = 'a "b" \\n {é}'
DAY_S = 86400


def export(site, path, days_ago, rounds=6, **costs):
    moment = datetime.fromtimestamp(time.time() - days_ago * DAY_S, UTC).isoformat()
    made = MadeUp(site.folder / path.stem, ["native", *costs], rounds=rounds)
    made.attempt(
        [
            {"native": trial(100.1, time=moment)}
            | {arm: trial(100 * cost * each, time=moment) for arm, cost in costs.items()}
            for each in noise(range(4))
        ]
    )
    site.heptare("analyze", made.folder, "--output", path)


def export_a_watch(path):
    now = datetime.now(UTC)
    usual = {"kind": "Some CPU", "slowdown_pct": 10, "since": now, "measured": now}
    update = Change("kernel", "5.14.0-1", "5.14.0-2", now)
    findings = [
        Finding(node="wn1", state=State.SLOW, changes=(update,), **usual),
        Finding(node="wn2", state=State.SUSPECT, **usual),
        Finding(node="wn3", state=State.FAILED, **usual),
        Finding(node="wn4", state=State.DRAINED, **usual),
    ]
    textfile.write(path, gauges(findings))


@pytest.fixture(scope="module")
def text_files(public_folder, tmp_path_factory):
    """They are written under a strict umask, and two of them have the same arm."""
    folder = Path(tempfile.mkdtemp(dir=public_folder))
    folder.chmod(0o755)
    site = Site(tmp_path_factory.mktemp("campaigns"))
    usual = os.umask(0o077)
    try:
        export(site, folder / "fresh.prom", 1, rounds=4, docker=1.1, podman=1, **{AWKWARD: 1.2})
        export(site, folder / "old.prom", 30, podman=1)  # It also lacks rounds.
        export_a_watch(folder / "watch.prom")
    finally:
        os.umask(usual)
    return folder


@pytest.fixture(scope="module")
def prometheus(text_files, tmp_path_factory, ordinary_user):
    with scraping(text_files, tmp_path_factory.mktemp("prometheus"), ordinary_user) as server:
        wait_until(lambda: server.firing("HeptareStale"))
        yield server


def summaries(prometheus, name):
    wait_until(lambda: prometheus.firing(name))
    return sorted(alert["annotations"]["summary"] for alert in prometheus.firing(name))


def test_promtool_accepts_the_exports_and_the_rules(text_files):
    promtool("check", "rules", RULES)
    for name in ("fresh", "old", "watch"):
        promtool("check", "metrics", text=(text_files / f"{name}.prom").read_text())


def test_node_exporter_reads_every_file_under_its_own_account(prometheus):
    assert [value for _, value in prometheus.query("node_textfile_scrape_error")] == [0]
    found = prometheus.query('heptare_verdict_info{arm="podman"}')
    verdicts = {labels["export"]: labels["verdict"] for labels, _ in found}
    assert verdicts == {"fresh": "within", "old": "undecided"}


def test_the_alert_fires_for_the_arms_that_are_over_the_budget_and_no_other(prometheus):
    awkward, docker = summaries(prometheus, "HeptareOverBudget")
    assert awkward.startswith(f"{AWKWARD} is ")
    assert docker.startswith("docker is ")
    assert docker.endswith("% slower than native")
    assert float(docker.split()[2].rstrip("%")) == pytest.approx(10, abs=0.5)


def test_a_withheld_verdict_and_a_fresh_export_of_old_trials_have_their_own_alerts(prometheus):
    (cannot_tell,) = summaries(prometheus, "HeptareCannotTell")
    assert "podman" in cannot_tell
    (stale,) = summaries(prometheus, "HeptareStale")
    assert "old.prom are 30d" in stale


def test_the_watchs_alerts_name_the_node_that_is_slow_and_the_one_that_fails(prometheus):
    (slow,) = summaries(prometheus, "HeptareNodeSlow")
    assert slow == "wn1 is 10% slower than it should be"
    (failed,) = summaries(prometheus, "HeptareNodeFailed")
    assert failed.endswith("wn3")
    assert not prometheus.firing("HeptareWatchStopped")


def test_every_query_of_the_dashboard_finds_something(prometheus):
    dashboard = json.loads((MONITORING / "grafana-dashboard.json").read_text())
    found = {
        (panel["title"], target["refId"]): prometheus.query(target["expr"].replace("$export", ".*"))
        for panel in dashboard["panels"]
        for target in panel["targets"]
    }
    assert [place for place, series in found.items() if not series] == []
    counts = [found[title, "A"][0][1] for title in ("Over the budget", "Cannot tell", "Slow nodes")]
    assert counts == [2, 1, 1]


def test_the_alerts_on_age_and_absence_fire_when_their_time_has_come(tmp_path):
    def firing(name, when, *exports):
        labels = f'alertname="{name}", alertstate="firing"'
        samples = [{"labels": f'{{export="{export}"}}', "value": 1} for export in exports]
        query = f"count by (export) (ALERTS{{{labels}}})"
        return {"expr": query, "eval_time": when, "exp_samples": samples}

    def case(series, *checks):
        given = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1h", "input_series": given, "promql_expr_test": checks}

    written, always = "heptare_written_timestamp_seconds", f"x{9 * 24}"
    ageing = case(
        {
            f'{written}{{export="table"}}': f"0{always}",
            f'{written}{{export="watch"}}': f"0+3600{always}",
            'heptare_measured_timestamp_seconds{export="watch"}': f"0{always}",
            'heptare_watch_state_info{export="watch"}': f"1{always}",
            f'{written}{{export="gone"}}': "0 0 0 stale",
        },
        firing("HeptareMissing", "3h"),
        firing("HeptareMissing", "4h", "gone"),
        firing("HeptareWatchStopped", "47h"),
        firing("HeptareWatchStopped", "49h", "watch"),
        firing("HeptareStale", "7d"),
        firing("HeptareStale", "8d1h", "table"),
    )
    never_read = case({"up": "1x20"}, firing("HeptareMissing", "1h", ""))
    tests = {"rule_files": [str(RULES)], "evaluation_interval": "1h", "tests": [ageing, never_read]}
    (tmp_path / "tests.yml").write_text(json.dumps(tests).replace(r"{export=\"\"}", "{}"))
    promtool("test", "rules", tmp_path / "tests.yml")
