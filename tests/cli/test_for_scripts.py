"""`analyze --fail-on`, `list` and `status --json`."""

import json
import shutil

import pytest

from support.board_campaigns import with_kernels
from support.made_up import MadeUp
from support.prometheus import series
from support.schedulers import on
from support.site import CHECKOUT, shell_workload, wait_until
from support.tables import best_at_64_slots, grid, noise, saved


def times_of(docker):
    rows = grid(round=range(6), arm=["native", "docker"])
    return rows.assign(wall_s=100 * docker ** (rows.arm == "docker") * noise(rows))


def campaign(folder, created, costs, finished=6):
    made = MadeUp(folder, ["native", *costs], rounds=6, created=created)
    blocks = [
        {"native": 100.1} | {arm: 100 * cost * each for arm, cost in costs.items()}
        for each in noise(range(finished))
    ]
    made.attempt(blocks)
    return made


@pytest.mark.parametrize(("docker", "fail_on", "gate"), [(1, 0, 0), (1.02, 0, 1), (1.1, 1, 1)])
def test_fail_on_over_passes_what_cannot_be_told_and_the_gate_does_not(site, docker, fail_on, gate):
    path = saved(site.folder, times_of(docker))
    done = site.heptare("analyze", path, "--fail-on", "over", "--output=a.prom", status=fail_on)
    assert ("docker (1 slot) against native: +" in done.stderr.replace("job, ", "")) == fail_on
    assert (site.folder / "a.prom").exists()
    site.heptare("analyze", path, "--gate", status=gate)


@pytest.mark.parametrize(("over_at", "status"), [(32, 0), (64, 1)])
def test_scripts_fail_for_an_arm_that_is_over_at_the_recommended_slot_count(site, over_at, status):
    path = saved(site.folder, best_at_64_slots({32: 1, 64: 1, 128: 1} | {over_at: 1.05}))
    for option in ("--gate", "--fail-on=over"):
        done = site.heptare("analyze", path, option, "--format=json", status=status)
        assert ("64 slots) against native: " in done.stderr) == status
    document = json.loads(done.stdout)
    marked = [row["slots"] for row in document["rows"] if row["headline"]]
    assert marked == sorted(row["slots"] for row in document["headlines"])
    assert marked == ([64, 128] if status else [128])


@pytest.mark.parametrize(
    ("kernel_pct", "verdict", "fail_on", "gate"),
    [(0.3, "within", 0, 0), (1.0, "undecided", 0, 1), (1.4, "over", 1, 1)],
)
def test_scripts_judge_an_arm_together_with_its_kernel(site, kernel_pct, verdict, fail_on, gate):
    result = with_kernels(site.folder / "both", {"apptainer": 1, "hardened": kernel_pct})
    assert set(result.headlines.verdict) == {"within"}
    done = site.heptare("analyze", "both", "--gate", "--format=jsonl", status=gate)
    assert (f"against native under stock: {verdict}" in done.stderr) == gate
    (total,) = (d for d in map(json.loads, done.stdout.splitlines()) if d["compares"] == "together")
    assert total["overhead_pct"] == pytest.approx(1 + kernel_pct, abs=0.15)

    site.heptare("analyze", "both", "--fail-on=over", "--output=a.prom", status=fail_on)
    gauges = series((site.folder / "a.prom").read_bytes(), "heptare_overhead_ratio")
    assert [labels["verdict"] for labels, _ in gauges if labels["compares"] == "together"] == [
        verdict
    ]


@pytest.mark.parametrize(
    ("content", "options"),
    [("arm,wall_s,exit\nnative,3,1\n", []), (times_of(1.1), ["--output=/dev/full"])],
    ids=["no valid trial", "full disk"],
)
def test_under_fail_on_an_error_does_not_pass_for_a_slowdown(site, content, options):
    path = saved(site.folder, content)
    site.heptare("analyze", path, *options, status=1)
    assert "  fix: " in site.heptare("analyze", path, *options, "--fail-on=over", status=2).stderr


def test_list_gives_each_campaign_a_line_with_the_newest_last(site):
    site.env["TZ"] = "UTC"
    (site.folder / "old").mkdir()
    campaign(site.folder / "b", "2024-07-01T12:00:00Z", {"docker": 1.1, "podman": 1})
    campaign(site.folder / "a", "2024-08-01T12:00:00Z", {"podman": 1}, finished=5)
    campaign(site.folder / "old/c", "2024-06-01T12:00:00Z", {"podman": 1}, finished=0)
    site.write("old/c/plan.toml", 'title = "After the update"')
    site.write("broken/campaign.json", "{")
    (site.folder / "latest").symlink_to("a")
    _, broken, *lines = [
        " ".join(line.split()) for line in site.heptare("list").stdout.splitlines()
    ]
    assert broken.startswith("broken none: broken/campaign.json is damaged")
    assert lines == [
        "old/c 2024-06-01 12:00 After the update 0 of 6 blocks none: no block is finished",
        "b 2024-07-01 12:00 job in native, docker and podman done"
        " fits: podman; over budget: docker",
        "a 2024-08-01 12:00 job in native and podman 5 of 6 blocks undecided: podman",
    ]


def test_list_opens_every_stored_format_and_judges_no_part_of_an_explanation(site):
    entries = json.loads(site.heptare("list", CHECKOUT / "tests/samples", "--json").stdout)
    by_name = {entry["folder"].partition("samples/")[2]: entry for entry in entries}
    verdicts = {one["name"]: one["verdict"] for one in by_name["format-1"]["answer"]}
    assert verdicts == {
        "namespaces": "fits",
        "other-output": "no verdict",
        "missing": "not measured",
    }
    assert by_name["format-2"]["blocks_done"] == by_name["format-2"]["blocks_total"] == 6
    assert not by_name["explanation-1/costs"]["answer"]


def test_list_says_that_it_found_nothing_and_refuses_what_is_no_folder(site):
    assert "Found no campaign" in site.heptare("list").stderr
    assert json.loads(site.heptare("list", "--json").stdout) == []
    assert "no folder nowhere" in site.heptare("list", "nowhere", status=2).stderr


def status_of(site, status=0):
    return json.loads(site.heptare("status", site.out, "--json", status=status).stdout)


def test_status_as_json_tells_a_finished_campaign_from_a_stopped_one(site):
    shutil.copytree(CHECKOUT / "tests/samples/format-2", site.out)
    assert (status_of(site)["state"], status_of(site)["warnings"]) == ("done", [])
    shutil.rmtree(site.out / "records")
    site.write("out/plan.toml", "rounds = 99")
    found = status_of(site)
    assert found["state"] == "stopped"
    assert {key: n for key, n in found["blocks"].items() if n} == {"total": 6, "not_started": 6}
    assert "was edited" in found["warnings"][0]


@on("slurm")
def test_status_as_json_follows_a_job_and_guesses_nothing_without_the_scheduler(login):
    later = '[slurm]\noptions = ["--begin=now+1hour"]'
    login.submit(f"rounds = 1\n{shell_workload('true', expected_s=1)}[arms.native]\n{later}")
    wait_until(lambda: "BeginTime" in str(status_of(login)["waiting"]))
    assert (status_of(login)["state"], status_of(login)["blocks"]["waiting"]) == ("waiting", 1)

    with pytest.MonkeyPatch.context() as patch:
        broken = login.write("bin/squeue", "#!/bin/sh\necho 'Socket timed out' >&2; exit 1", 0o755)
        patch.setitem(login.env, "PATH", f"{broken.parent}:{login.env['PATH']}")
        found = status_of(login, status=1)
    assert (found["state"], found["blocks"]["waiting"]) == ("unknown", None)

    login.heptare("cancel", login.out)
    found = status_of(login)
    assert (found["state"], found["failures"][0]["outcome"]) == ("stopped", "cancelled")
