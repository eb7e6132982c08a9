"""What the formats for Prometheus and OpenSearch say."""

import json
import os
import stat
import time
from datetime import UTC, datetime

import pytest

from heptare.core.errors import HeptareError, InputError
from heptare.explain.result import explained
from heptare.report import render, textfile
from support.made_up import MadeUp, trial
from support.prometheus import series
from support.site import CHECKOUT
from support.spools import SURVEY, job, write_spool
from support.tables import analyzed, grid, noise, saved

JUNE, JULY = "2024-06-01T12:00:00Z", "2024-07-01T12:00:00Z"
GAUGE = textfile.Gauge("heptare_example_ratio", "An example.", [({}, 0.5)])


def campaign_of(folder, moment, **costs):
    made = MadeUp(folder, ["native", *costs], rounds=6)
    for host in ("wn1", "wn2", "wn3"):
        times = {"native": 1.0} | costs
        blocks = [
            {
                arm: trial(100 * cost * noise(range(6), seed=seed)[number], time=moment)
                for seed, (arm, cost) in enumerate(times.items(), 10 * int(host[-1]))
            }
            for number in range(2)
        ]
        made.attempt(blocks, host=host, first_round=2 * int(host[-1]) - 1)
    return made


def by_arm(text, name):
    return {labels["arm"]: (labels, value) for labels, value in series(text, name)}


def documents(result):
    return [json.loads(line) for line in render(result, "jsonl").splitlines()]


def two_node_types(folder):
    rows = grid(node=list("abcdef"), round=[1, 2, 3], arm=["native", "docker"])
    rows["node_type"] = ["Rome" if node in "abc" else "Milan" for node in rows.node]
    slow = (rows.arm == "docker") & (rows.node_type == "Rome")
    return analyzed(saved(folder, rows.assign(wall_s=100 * 1.1**slow * noise(rows))))


def test_the_gauges_hold_each_headlines_figures_as_ratios(tmp_path):
    made = campaign_of(tmp_path, JUNE, docker=1.1, podman=1.0)
    text, row = render(made.result(), "prometheus"), made.row("docker")
    labels, overhead = by_arm(text, "heptare_overhead_ratio")["docker"]
    assert (labels["verdict"], labels["versus"]) == ("over", "native")
    assert overhead == pytest.approx(0.1, abs=0.01)
    assert by_arm(text, "heptare_overhead_low_ratio")["docker"][1] == row.ci_low_pct / 100
    assert by_arm(text, "heptare_overhead_high_ratio")["docker"][1] == row.ci_high_pct / 100
    assert by_arm(text, "heptare_verdict_info")["podman"][0]["verdict"] == "within"
    assert series(text, "heptare_budget_ratio") == [({}, 0.02)]


@pytest.mark.parametrize(
    ("options", "rounds", "verdict", "reason"),
    [({"emulated": True}, 6, "none", "emulated"), ({}, 9, "undecided", "planned blocks")],
)
def test_a_figure_whose_verdict_is_withheld_is_no_overhead(
    tmp_path, options, rounds, verdict, reason
):
    made = MadeUp(tmp_path, ["native", "docker"], rounds=rounds)
    made.attempt([{"native": 100.1, "docker": 100 * each} for each in noise(range(6))], **options)
    text = render(made.result(), "prometheus")
    assert b"heptare_overhead" not in text
    for name in ("heptare_withheld_overhead_ratio", "heptare_verdict_info"):
        ((labels, _),) = series(text, name)
        assert labels["verdict"] == verdict
        assert reason in labels["withheld"]


def test_each_node_type_answers_for_itself_in_both_formats(tmp_path):
    result, expected = two_node_types(tmp_path), {"Rome": "over", "Milan": "within"}
    found = series(render(result, "prometheus"), "heptare_verdict_info")
    assert {labels["node_type"]: labels["verdict"] for labels, _ in found} == expected
    headlines = [document for document in documents(result) if document["headline"]]
    assert {document["node_type"]: document["verdict"] for document in headlines} == expected


def test_each_row_has_the_date_of_its_own_trials_and_not_of_the_export(tmp_path):
    old, new = (
        campaign_of(tmp_path / "a", JUNE, docker=1),
        campaign_of(tmp_path / "b", JULY, docker=1),
    )
    result = analyzed(f"old={old.folder}", f"new={new.folder}", compare="campaign")
    found = documents(result)
    assert len(found) == len(result.table)
    dates = {(d["campaign"], d["@timestamp"], d["dated_by"]) for d in found}
    assert dates == {("old", JUNE, "trial"), ("new", JULY, "trial")}
    measured = series(render(result, "prometheus"), "heptare_measured_timestamp_seconds")
    assert {value for _, value in measured} == {datetime.fromisoformat(JULY).timestamp()}


def test_a_table_without_a_clock_claims_no_date_of_measurement(tmp_path):
    result, before = two_node_types(tmp_path), int(time.time())
    assert not series(render(result, "prometheus"), "heptare_measured_timestamp_seconds")
    for document in documents(result):
        assert document["dated_by"] == "export"
        assert datetime.fromisoformat(document["@timestamp"]).timestamp() >= before


def test_a_document_keeps_its_id_and_a_field_keeps_its_type():
    sample = CHECKOUT / "tests/samples/format-2"
    found, again = documents(analyzed(sample)), documents(analyzed(sample / "records/.."))
    assert [document["id"] for document in found] == [document["id"] for document in again]
    assert len({document["id"] for document in found}) == len(found)
    assert {document["slots"] for document in found} == {1, 2, None}
    assert {document["dated_by"] for document in found} == {"trial"}
    for key in found[0]:
        assert len({type(document[key]) for document in found} - {type(None)}) <= 1, key


def test_a_survey_of_real_jobs_is_exported_with_its_verdict_and_its_last_jobs_date(site):
    survey = SURVEY | {"jobs": 40}
    jobs = [
        job(at, ("native", "apptainer")[at % 2], 1000 + 200 * (at % 2) + at % 7, survey=survey)
        for at in range(50)
    ]
    spool = write_spool(site.folder / "wn.jsonl", jobs)
    done = site.heptare("analyze", spool, "--format=prometheus", "--fail-on=over", status=1)
    assert by_arm(done.stdout, "heptare_overhead_ratio")["apptainer"][0]["verdict"] == "over"
    assert by_arm(done.stdout, "heptare_measured_timestamp_seconds")["apptainer"][1] == 1.8e9 + 39
    assert "apptainer (survey 0a1b2c3d) against native: +" in done.stderr


def test_an_explanation_has_documents_but_no_gauges():
    explanation = explained(CHECKOUT / "tests/samples/explanation-2")
    assert [document["arm"] for document in documents(explanation)] == list(explanation.table.arm)
    with pytest.raises(InputError, match="no verdicts"):
        render(explanation, "prometheus")


def test_a_scrape_that_has_begun_reads_the_whole_old_file(tmp_path):
    path = tmp_path / "site.prom"
    path.write_text("old\n")
    path.chmod(0o640)
    with path.open() as scrape:
        textfile.write(path, [GAUGE])
        assert scrape.read() == "old\n"
    assert series(path.read_text(), GAUGE.name) == [({"export": "site"}, 0.5)]
    assert stat.S_IMODE(path.stat().st_mode) == 0o640
    assert list(tmp_path.iterdir()) == [path]


def test_a_file_that_cannot_be_replaced_is_not_written_in_place(tmp_path, monkeypatch):
    def refuse(*_):  # as a sticky or read-only folder does, though not to root
        raise PermissionError(13, os.strerror(13))

    path = tmp_path / "site.prom"
    path.write_text("old\n")
    monkeypatch.setattr(type(path), "replace", refuse)
    with pytest.raises(HeptareError, match="in one step"):
        textfile.write(path, [GAUGE])
    assert path.read_text() == "old\n"


def test_a_text_file_inside_a_private_campaign_stays_private(site):
    campaign_of(site.out, datetime.now(UTC).isoformat(), docker=1.0)
    (site.out / "campaign.json").chmod(0o600)
    site.heptare("analyze", site.out, "--output", site.out / "a.prom")
    assert stat.S_IMODE((site.out / "a.prom").stat().st_mode) == 0o600
