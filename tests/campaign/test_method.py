"""What is measured, and what is refused a figure."""

import pytest

from support.site import processes_with, shell_workload, wait_until, wrapper_arm

NATIVE = "[arms.native]\n"


@pytest.mark.full
def test_a_known_delay_is_measured_as_that_delay_in_its_own_phase(site):
    site.run(
        "rounds = 5\n"
        + shell_workload("sleep 0.05; echo >&$HEPTARE_READY_FD; sleep ${LOOP:-0.1}")
        + NATIVE
        + wrapper_arm("before", 'printf "a banner"; sleep 0.3; exec "$@" </dev/null')
        + wrapper_arm("after", '"$@"; sleep 0.2')
        + wrapper_arm("during", 'LOOP=0.2 "$@"')
    )
    # Load only lengthens a phase. `make bench` shows how close the figures come on a quiet node.
    added = {("before", "launch_s"): 0.3, ("after", "teardown_s"): 0.2, ("during", "job_s"): 0.25}
    for trial in site.records("trial"):
        took = {name: metric["values"][0] for name, metric in trial["metrics"].items()}
        took["job_s"] = took["init_s"] + took["loop_s"]
        assert took["init_s"] >= 0.05
        assert took["loop_s"] > 0
        for (arm, slow_phase), delay_s in added.items():
            assert trial["arm"] != arm or took[slow_phase] >= delay_s
        # The phases add up, so a delay that is in its own phase is in no other.
        phases_s = took["launch_s"] + took["job_s"] + took["teardown_s"]
        assert phases_s == pytest.approx(took["wall_s"], abs=1e-5)
    rows = site.rows()
    for arm, _ in added:
        more_s = rows[arm, "wall_s", 1]["mean"] - rows["native", "wall_s", 1]["mean"]
        assert rows[arm, "wall_s", 1]["difference"] == pytest.approx(more_s)


def test_slots_run_at_once_each_in_a_fresh_folder(site):
    meeting = site.folder / "meeting"
    meeting.mkdir()
    script = (
        f'[ ! -e used ] && touch used && echo "$(date +%s.%N) $PWD" >> {meeting}/log; sleep 0.5'
    )
    # After the warm-up, no copy ends before all have begun. One after another, they would time out.
    script += f"; while n=$(wc -l <{meeting}/log); [ $n != 1 ] && [ $n != 41 ]; do sleep 0.2; done"
    workload = shell_workload(script, timeout_s=120)
    done = site.run(f"slots = 40\nrounds = 1\ncontrol = false\n{workload}{NATIVE}")
    starts = dict(line.split()[::-1] for line in (meeting / "log").read_text().splitlines()[1:])
    assert len(starts) == 40
    assert "should take about" in done.stderr


BROKEN_ARMS = (
    wrapper_arm("fails", "echo 'no licence' >&2; exit 7")
    + wrapper_arm("skips", "true")
    + wrapper_arm("backgrounds", '"$@" >/dev/null &')
    + wrapper_arm("twice", '"$@"; "$@"')
    + wrapper_arm("hides-failure", 'FAIL=1 "$@"; true')
    + wrapper_arm("fails-afterwards", '"$@"; false')
    + wrapper_arm("claims", 'exec "$@"', expect=["mnt"])
    + wrapper_arm("other-output", 'WORD=other "$@"')
)
PICKY = shell_workload('sleep 0.05; echo "$WORD"; [ -z "$FAIL" ]', output="-")


@pytest.mark.full
def test_an_arm_that_fails_skips_differs_or_only_claims_gets_no_figure(site):
    honest = wrapper_arm("honest", 'exec "$@"')
    plan = f"rounds = 2\n{PICKY}{NATIVE}{honest}{BROKEN_ARMS}"
    text = " ".join(site.run(plan, "--skip-unavailable", status=1).stdout.split())
    with_figure = {arm for (arm, _, _), row in site.rows().items() if row["overhead_pct"]}
    assert with_figure == {"honest", "control"}
    for cause in (
        "exited with status 7 and never ran the workload: no licence",
        "exited with status 0 and never ran the workload",
        "ran the workload more than once",
        "the workload exited with status 1",
        "exited with status 1 after the workload",
        "the workload lacked a mount namespace",
        "2 of 2 trials of other-output invalid: its output differs from the baseline's",
    ):
        assert cause in text


def test_an_arm_that_cannot_start_stops_a_plan_before_any_timing(site):
    workload = shell_workload(f"touch {site.folder}/ran")
    done = site.run(workload + NATIVE + wrapper_arm("broken", "false"), status=1)
    assert 'arm "broken" cannot run' in done.stderr
    assert "--skip-unavailable" in done.stderr
    assert not (site.folder / "ran").exists()
    assert not site.out.exists()


def test_the_baseline_cannot_be_skipped(site):
    plan = shell_workload("true") + wrapper_arm("broken", "false") + NATIVE
    assert 'arm "broken" cannot run' in site.run(plan, "--skip-unavailable", status=1).stderr


def test_a_workload_whose_output_varies_is_refused_after_the_warm_up(site):
    done = site.run(shell_workload("date +%N", output="-") + NATIVE, status=2)
    assert "two different outputs" in done.stderr


@pytest.mark.full
def test_a_trial_that_hangs_is_ended_and_counted_against_its_arm(site):
    counter = site.folder / "starts"
    hangs_once = 'COUNTED=1 exec "$@"'
    third = f'[ -n "$COUNTED" ] && echo >>{counter} && [ $(wc -l <{counter}) = 3 ] && HANG=86401'
    workload = shell_workload(f"{third}; setsid sleep 86402 & sleep ${{HANG:-0.01}}", timeout_s=2)
    plan = f"rounds = 4\nbudget_pct = 1e5\n{workload}{NATIVE}{wrapper_arm('hangs', hangs_once)}"
    site.run(plan, status=1)
    row = site.rows()["hangs", "wall_s", 1]
    assert (row["n"], row["invalid"], row["verdict"]) == (3, 1, "undecided")
    (failed,) = [trial for trial in site.records("trial") if trial["failure"]]
    assert (site.out / failed["log"]).read_text().startswith("timed out after 2 s")
    assert not processes_with("sleep 86401") | processes_with("sleep 86402")


def test_slots_that_do_not_fit_in_memory_are_refused_before_any_download(site):
    site.env["HEPTARE_CACHE"] = str(site.folder / "cache")
    done = site.run(f'slots = 4096\n[workload]\nsize = "production"\n{NATIVE}', status=2)
    assert "slots = 4096 does not fit in memory" in done.stderr
    assert not (site.folder / "cache").exists()


@pytest.mark.full
def test_a_commands_memory_is_learnt_in_its_warm_up(site):
    workload = shell_workload("python3 -c 'bytearray(b\"x\") * 1_000_000_000'")
    done = site.run(f"slots = 4096\ncontrol = false\n{workload}{NATIVE}", status=2)
    assert "does not fit in memory: sh takes 10" in done.stderr


def test_more_slots_than_cpus_are_warned_of(site):
    site.program = ["taskset", "-c", "0", *site.program]
    done = site.run(f"slots = 2\nrounds = 1\n{shell_workload('true')}{NATIVE}")
    assert "needs 2 CPUs, and heptare may use 1 CPU" in done.stderr
    assert "outnumbered the CPUs" in done.stdout


def test_one_to_ten_slots_complete_in_all_four_runtimes(apptainer, docker, podman, site):
    arms = "".join(f"[arms.{name}]\n" for name in ("native", "apptainer", "docker", "podman"))
    workload = shell_workload("sha256sum /bin/sh", output="-")
    site.run(f'slots = "1-10"\nrounds = 1\n{workload}{arms}')
    rows = site.rows()
    assert all(rows["podman", "wall_s", slots]["n"] == 1 for slots in range(1, 11))
    assert sum(len(trial["checksums"]) for trial in site.records("trial")) == 5 * 55


@pytest.mark.full
def test_an_arm_whose_warm_up_failed_once_is_never_within(site):
    flag = site.write("broken", "")
    workload = shell_workload('sleep 0.1; [ -z "$FAIL" ]')
    arm = wrapper_arm("fickle", f'[ -e {flag} ] && export FAIL=1; exec "$@"')
    plan = site.write("plan.toml", f"rounds = 8\nbudget_pct = 1e4\n{workload}{NATIVE}{arm}")
    process = site.start("run", plan, "--out", site.out, "--skip-unavailable")
    wait_until(lambda: site.records("finished"))
    process.terminate()
    assert "starts, but the workload fails in it" in process.communicate()[1]
    flag.unlink()
    site.heptare("resume", site.out)
    verdicts = {arm: site.rows()[arm, "wall_s", 1]["verdict"] for arm in ("control", "fickle")}
    assert verdicts == {"control": "within", "fickle": "undecided"}
