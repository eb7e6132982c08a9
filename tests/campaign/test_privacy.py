"""A campaign is as private as its plan, and only the workload sees the plan's secrets."""

import json
import os
import shutil

import pytest

from heptare.core.redaction import Redactor, secrets_in
from heptare.core.spec import Workload
from heptare.inputs.campaign.reader import read_measurements
from heptare.report import FORMATS, render
from support.made_up import MadeUp
from support.privacy import FAILS_LATER, TOKEN, holding, open_to_others
from support.services import need, need_root
from support.site import CHECKOUT, shell_workload, toml
from support.tables import analyzed

TRUE = f"rounds = 1\n{shell_workload('true')}[arms.native]\n"
TWO_ARMS = f'{TRUE}[arms.other]\nruntime = "native"\n'


@pytest.mark.parametrize(
    "words",
    [
        ["--password", "hunter2"],
        ["--docker-password=hunter2"],
        ["--apiKey", "two words hunter2"],
        ["--env", "AWS_SECRET_ACCESS_KEY=a b;hunter2"],
        ["--env=MYSQL_PWD=hunter2"],
        ["--env", "A=1,SSHPASS=hunter2"],
        ["-o", "user=me,pass=hunter2,ro"],
        ["-H", "Authorization: Bearer hunter2"],
        ["-H", "X-Auth-Token: hunter2"],
        ["curl", "-u", "me:hunter2"],
        ["docker://me:hunter2@registry/alma:9@sha256:0a"],
        ["https://me:p@ss/hunter2@host/image.sif"],
        ["https://hunter2@host/repository"],
        ["https://host/image.sif?a=1&X-Amz-Signature=hunter2&b=2"],
        ["https://host/t/hunter2/conda-forge"],
        ["env", "https_proxy=me:hunter2@proxy:3128"],
        ["sh", "-c", "export DB_PASSWORD='a hunter2'; exec job"],
        ["sh", "-c", 'job --token "hunter2" && job --secret hunter2'],
        ['{"password": "hunter2"}'],
    ],
    ids=" ".join,
)
def test_a_secret_is_known_by_its_place(words):
    assert "hunter2" not in str(Redactor().data(words))
    assert any("hunter2" in secret for secret in secrets_in(words))


def test_what_is_no_secret_stays():
    words = ["docker://alma:9@sha256:0a", "http://host:8080/a@b", "--user", "1000:1000"]
    words += ["--passwd=false", "--pwd", "/srv", "spec_store_bypass_disable=on", "me@host"]
    words += ["--no-auth", "run", "BEARER_TOKEN_FILE=/tmp/bt", "cache=passthrough"]
    assert Redactor(secrets_in(words)).data(words) == words


def test_a_known_secret_is_hidden_when_it_is_cut_escaped_or_split_into_lines():
    long, lines = "eyJhbGciOi" + "0123456789" * 9 + "Zq81KxwPlm", "first-line-abc\nsecond-line-xyz"
    redactor = Redactor([long, lines, 'p"w/d'])
    assert redactor.text(f"bad {long[:50]}") == "bad ***"
    assert redactor.text(f"{long[50:]} is bad") == "*** is bad"
    assert redactor.text('second-line-xyz, p\\"w/d, p%22w%2Fd') == "***, ***, ***"


@pytest.mark.full
def test_secrets_reach_the_workload_and_no_record_log_message_or_report(site):
    script = f'[ "$TOKEN $PASSED" = "$(cat {site.folder}/right)" ] || exit 9; '
    site.write("right", f"{TOKEN} hunter2")
    workload = shell_workload(script + FAILS_LATER.format(site.folder))
    passing = [
        "sh",
        "-c",
        '[ "$1" = hunter$((1+1)) ] && shift && exec "$@"',
        "--password",
        "hunter2",
    ]
    refusing = ["sh", "-c", 'echo "cannot log in with $1" >&2; exit 1', "--secret", "swordfish"]
    plan = f"""rounds = 1\npairing = "whole"\ncontrol = false
        {workload}env = {{ TOKEN = "{TOKEN}", PASSED = "hunter2" }}
        [arms.native]
        [arms.passing]\nruntime = "command"\nprefix = {toml(passing)}
        [arms.refusing]\nruntime = "command"\nprefix = {toml(refusing)}"""
    runs = [site.run(plan, "--skip-unavailable", status=1)]
    (site.folder / "n").unlink()
    runs.append(site.heptare("resume", site.out, "--rounds", "2", status=1))
    assert {trial["failure"] for trial in site.records("trial")} == {
        None,
        "the workload exited with status 3",
    }
    assert holding(site.out / "logs", "bad ***")
    result = analyzed(site.out)
    shown = [render(result, form).decode(errors="replace") for form in FORMATS]
    shown += [done.stdout + done.stderr for done in runs]
    for secret in (TOKEN, "hunter2", "swordfish"):
        assert holding(site.out, secret) == ["campaign.json", "plan.toml"]
        assert not any(secret in text for text in shown)


@pytest.mark.full
def test_the_secrets_that_an_older_release_recorded_reach_no_report(site):
    old = shutil.copytree(CHECKOUT / "tests/samples/format-2", site.out)
    for path in [old / "campaign.json", old / "plan.toml", *old.glob("records/*")]:
        text = path.read_text().replace("WORD=other", "PASSWORD=old-secret-1")
        text = text.replace('"cause":"the launcher', '"cause":"old-secret-1: the launcher')
        text = text.replace('"failure":null', '"failure":"old-secret-1"', 1)
        path.write_text(text.replace('"image":"host"', '"image":"https://me:old-secret-2@host/a"'))
    done = site.heptare("analyze", old, "--format", "json")
    assert "PASSWORD=***" in done.stdout
    assert "old-secret" not in done.stdout + done.stderr
    result = analyzed(old)
    assert [form for form in FORMATS if b"old-secret" in render(result, form)] == []


def test_the_findings_of_an_older_doctor_are_shown_without_secrets(site):
    workload = Workload("job", ["job"], env={"TOKEN": "old-secret-1"})
    made = MadeUp(site.out, ["native"], [workload], doctor=True)
    check = {"name": "proxy", "status": "ok", "text": "http://me:old-secret-2@squid old-secret-1"}
    record = {"format": 2, "kind": "doctor", "campaign": made.id, "host": "wn1", "checks": [check]}
    site.write("out/records/1.jsonl", json.dumps(record))
    assert "http://me:***@squid ***" in site.heptare("doctor", site.out).stdout


def test_families_that_are_named_after_secrets_stay_apart_without_them(tmp_path):
    families = {name: f"pbpb {json.dumps({'env': {'TOKEN': f'hunter-{name}'}})}" for name in "ab"}
    made = MadeUp(tmp_path, ["native"], [Workload(n, [n], family=f) for n, f in families.items()])
    for name in families:
        made.attempt([{"native": 1}], workload=name)
    shown = set(read_measurements(tmp_path).trials["family"])
    assert len(shown) == 2
    assert "hunter" not in str(shown)


@pytest.mark.parametrize(
    "line",
    [
        "env = { TOKEN = hunter2 }",
        "env = { TOKEN = 20261229, }",
        'options = "--password hunter2"',
        'options = ["--password", "hunter2]',
        'image = "docker://me:hunter2@host/a',
    ],
)
def test_a_mistake_in_a_plan_is_shown_without_its_secret(site, line):
    said = site.run(f"{TRUE}[arms.docker]\n{line}", "--dry-run", status=2).stderr
    assert "hunter2" not in said
    assert "20261229" not in said


def test_an_image_whose_password_htcondor_would_publish_is_refused(site):
    site.scheduler = "htcondor"
    plan = f'{TRUE}[arms.htcondor]\nimage = "https://me:hunter2@host/a.sif"'
    said = site.submit(plan, "--dry-run", status=2).stderr
    assert "has a password" in said
    assert "hunter2" not in said


@pytest.mark.full
def test_a_private_plan_gives_private_files_through_a_campaigns_life(site):
    site.write("data/file", "input")
    readable = "[ $(stat -c %a data data/file | xargs | tr -d ' ') = 755644 ]"  # by any arm's user
    plan = f"rounds = 2\n{shell_workload(readable, inputs='data')}[arms.native]\n"
    site.write("plan.toml", plan, 0o600)
    site.heptare("run", "plan.toml", "--out", site.out)
    assert open_to_others(site.out) == []
    site.heptare("resume", site.out, "--rounds", "3")
    site.heptare("analyze", site.out, "--output", site.out / "a.md", "--plots", site.out / "plots")
    assert list(site.out.glob("plots/*.png"))
    assert open_to_others(site.out) == []
    site.heptare("submit", "--like", site.out, "--to", "htcondor", "--out", "again", "--dry-run")
    assert open_to_others(site.folder / "again") == []


@pytest.mark.parametrize(
    "command",
    [
        ["explain", "--predict-only"],
        ["confine", "--no-guest"],
        ["submit", "--doctor", "--to", "htcondor", "--dry-run"],
    ],
    ids=lambda words: words[0],
)
def test_every_command_that_makes_a_folder_keeps_it_as_private_as_the_plan(site, command):
    need("strace")
    site.write("plan.toml", TWO_ARMS, 0o600)
    site.heptare(*command, "plan.toml", "--out", site.out)
    assert open_to_others(site.out) == []


@pytest.mark.parametrize(
    ("folder_mode", "plan_mode", "other_group", "closed"),
    [
        (0o755, 0o644, False, 0),
        (0o755, 0o640, False, 0o007),
        (0o755, 0o640, True, 0o077),
        (0o700, 0o644, False, 0o077),
    ],
)
def test_those_who_could_read_the_plan_can_read_the_campaign_and_no_others(
    site, folder_mode, plan_mode, other_group, closed
):
    plan = site.write("plans/plan.toml", TRUE, plan_mode)
    plan.parent.chmod(folder_mode)
    if other_group:
        need_root("give a file to any group")
        os.chown(plan, -1, 54321)
    site.program = ["sh", "-c", 'umask 022; exec "$@"', "-", *site.program]
    site.heptare("submit", plan, "--to", "htcondor", "--out", site.out, "--dry-run")
    assert open_to_others(site.out, closed) == []
    assert (site.out / "campaign.json").stat().st_mode & 0o777 == 0o644 & ~closed
