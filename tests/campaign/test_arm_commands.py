"""An arm's own command, and what it takes for such an arm to be within."""

import json

import pytest

from heptare.core.errors import InputError
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from support.site import shell_workload, toml

# Under this budget, only a doubt keeps an arm from being within.
LAX = 'rounds = 4\ncontrol = false\npairing = "whole"\nbudget_pct = 90\n'


def own(name, script, **keys):
    keys = {"runtime": "native", "command": ["sh", "-c", script], **keys}
    return f"[arms.{name}]\n" + "".join(f"{key} = {toml(value)}\n" for key, value in keys.items())


def doubted_and_noted(site):
    document = json.loads(site.heptare("analyze", site.out, "--format=json").stdout)
    texts = {"other-command": [], "own-command": []}
    for note in document["notes"]:
        texts.get(note["kind"], []).append(note["text"])
    return texts["other-command"], texts["own-command"]


def test_only_an_equal_output_shows_that_another_command_did_the_same_work(site):
    arms = own("same", "echo 4''2") + own("lazy", "echo 0", output_may_differ=True)
    site.run(f"{LAX}{shell_workload('echo 42', output='-')}[arms.native]\n{arms}")
    (doubted,), (noted,) = doubted_and_noted(site)
    assert doubted.startswith("lazy ran `sh -c 'echo 0'`, and native ran `sh -c 'echo 42'`.")
    assert noted.startswith("same ran")


@pytest.mark.parametrize("keys", [{}, {"output": "-"}])
def test_with_no_output_or_an_empty_one_another_command_is_never_within(site, keys):
    arms = "[arms.native]\n" + own("other", "sleep 0.05; true")
    site.run(LAX + shell_workload("sleep 0.05; :", **keys) + arms)
    row = site.rows()["other", "wall_s", 1]
    assert row["verdict"] != "within"
    assert [text[:9] for text in doubted_and_noted(site)[0]] == ["other ran"]


def test_built_in_workloads_beside_the_job_run_as_they_are(site):
    workloads = '[workloads.job]\ncommand = ["false"]\n[workloads.syscalls]\nsize = "smoke"\n'
    site.run(f"rounds = 1\n{workloads}{own('a', 'true')}")
    trials = site.records("trial")
    assert [trial["failure"] for trial in trials] == [None] * 4
    assert all("null_call_ns" in t["metrics"] for t in trials if t["workload"] == "syscalls")


@pytest.mark.parametrize(
    ("workloads", "command", "said"),
    [
        ('[workload]\nname = "pbpb"', ["true"], "a built-in workload"),
        ('[workloads.a]\ncommand = ["a"]\n[workloads.b]\ncommand = ["b"]', ["c"], "any of a and b"),
        (shell_workload("true"), ["./other.sh"], "not in the work folder"),
        (shell_workload("true"), ["reco --fast"], "one word"),
        (shell_workload("true"), ["hepscore", "."], "is not native"),
    ],
)
def test_a_command_with_no_clear_meaning_is_refused(site, workloads, command, said):
    plan = site.write("plan.toml", f"{workloads}\n[arms.native]\ncommand = {toml(command)}\n")
    with pytest.raises(InputError, match=said):
        resolve(read_plan(plan))
