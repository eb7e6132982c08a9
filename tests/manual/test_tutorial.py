"""The commands of the tutorial and of the tasks, read from the pages and given to a shell."""

import re
import tomllib
from pathlib import Path

from support.schedulers import on
from support.services import output_of
from support.site import CHECKOUT, toml

# It marks the end of its start-up and of four events, as the simulation does.
SMALL_JOB = (
    "echo >&$HEPTARE_READY_FD; for _ in 1 2 3 4; do sleep 0.05; echo >&$HEPTARE_EVENT_FD; done"
)


def blocks(page, language):
    text = (CHECKOUT / "docs" / page).read_text()
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", text)


def replaced(text, old, new):
    assert text.count(old) == 1, f"the page no longer has {old!r}"
    return text.replace(old, new)


def for_the_private_slurm(plan):
    """Change what a reader would, the nodes and their CPU, and make the workload small."""
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    changes = {
        '"wn001", "wn002", "wn003", "wn004", "wn005"': '"wn1"',
        '"EPYC 7452"': toml(model),
        'slots = "full"': "slots = 1",
        'name = "pbpb"': f"command = {toml(['bash', '-c', SMALL_JOB])}",
        'size = "smoke"': "expected_s = 1",
    }
    for old, new in changes.items():
        plan = replaced(plan, old, new)
    return plan


def shell(site, script):
    return " ".join(site.call("sh", "-ec", script).split())


def rounds_of(site, campaign, arm):
    site.out = site.folder / campaign
    return {trial["round"] for trial in site.records("trial") if trial["arm"] == arm}


def test_the_tutorials_first_step_installs_heptare(stack, wheel_venv, build_env, tmp_path):
    make_venv, rest = blocks("tutorial.md", "sh")[0].replace("~/", f"{tmp_path}/").split("\n", 1)
    output_of("sh", "-ec", make_venv, cwd=CHECKOUT)
    # Another environment lends its libraries, which would take a minute to install again.
    (packages,) = tmp_path.glob("heptare-env/lib/*/site-packages")
    (libraries,) = wheel_venv.glob("lib/*/site-packages")
    (packages / "libraries.pth").write_text(str(libraries))
    output_of("sh", "-ec", rest, cwd=CHECKOUT, env=build_env)
    assert (tmp_path / "heptare-env/bin/heptare").is_file()
    assert (packages / "heptare/files/site-config/site.toml").is_file()


@on("slurm")
def test_the_tutorial_ends_with_the_boards_page_and_the_tasks_go_on(login, apptainer, podman):
    login.env["PATH"] = f"{Path(login.program[0]).parent}:{login.env['PATH']}"
    (plan,) = blocks("tutorial.md", "toml")
    login.call("sh", "-c", 'printf %s "$0" > site.toml', for_the_private_slurm(plan))
    _, check, dry_run, submit, wait, evidence, board = blocks("tutorial.md", "sh")

    assert "ok apptainer starts" in shell(login, check)
    assert "node-hours" in shell(login, dry_run)
    assert "of 2 blocks done" in shell(login, submit)
    answer = shell(login, wait)
    assert "apptainer" in answer
    assert "6 h" in answer
    assert len(shell(login, evidence)) > len(answer)
    shell(login, board)
    assert (login.folder / "board.pdf").read_bytes().startswith(b"%PDF")
    page = (login.folder / "report.html").read_text()
    assert all(tomllib.loads(plan)[key] in page for key in ("title", "site"))
    assert "HS23" in page

    add_rounds, add_arm, compare, find = blocks("tasks.md", "sh")
    shell(login, replaced(add_rounds, "--rounds 20", "--rounds 3"))
    assert rounds_of(login, "first", "apptainer") == {1, 2, 3}
    shell(login, add_arm)
    assert rounds_of(login, "second", "podman") == {1, 2}
    assert "slower in after than in first" in shell(login, compare)
    assert {"first", "second", "after"} <= set(shell(login, find).split())
