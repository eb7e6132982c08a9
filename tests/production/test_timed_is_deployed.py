"""The arm that a campaign times is the command that the plugins deploy."""

import re

from support.site import shell_workload, toml

# Their values are the places of the image, of the job's folders and of the runtime's own.
WITH_PATHS = ("--mount", "--workdir", "--root", "--runroot", "--tmpdir")
FLAGS = ("--rm", "--interactive", "--no-hosts")


def options_of(words):
    """Each option with its value. The command's last word, its image, is left out."""
    text = "".join(f"\0{word}" if word.startswith("--") else f" {word}" for word in words[:-1])
    options = (option.partition(" ") for option in text.split("\0")[1:])
    return {(name, "" if name in (*WITH_PATHS, *FLAGS) else value) for name, _, value in options}


def test_an_arm_has_the_same_options_in_both_but_for_those_that_render_shows(
    plugin, apptainer, ordinary_user, site_of, site
):
    arms = f'[arms.apptainer]\nexecutable = {toml(str(apptainer))}\noptions = ["--userns"]\n'
    arms += '[arms.podman]\nno_new_privileges = true\noptions = ["--pids-limit=-1"]\n'
    users = site_of(ordinary_user)
    ran = users.run("rounds = 1\ncontrol = false\n" + shell_workload("true") + arms)
    where = ["--output", plugin.arms, "--installed", plugin.folder]
    done = site.heptare("plugin", "render", plugin.plan(arms), *where)
    said = done.stdout + done.stderr
    sections = re.split(r"(?m)^arm ", plugin.arms.read_text())[1:]

    for record, section in zip(users.records("arm"), sections, strict=True):
        name = record["arm"]
        timed = options_of(record["command"])
        deployed = options_of(re.findall(r"(?m)^word (.*)", section)[:-1])
        shown = "".join(
            re.findall(rf"(?m)^(?:{name} starts|For real jobs, {name}).*(?:\n  .*)*", said)
        )
        # What this node needs to start the runtime at all is named on both sides.
        needed = {word for remedy in record["remedies"] for word in remedy["options"]}
        added = {option for option, _ in deployed - timed} - needed
        dropped = {option for option, _ in timed - deployed} - needed
        assert added == set(re.findall(r"with (--[\w-]+)", shown)) - needed
        assert dropped == set(re.findall(r"without (--[\w-]+)", shown))
        assert bool(added | dropped) == (name == "podman")
    assert {"pid", "ipc"} <= set(users.records("arm")[0]["expect"])
    notes = " ".join((ran.stdout + ran.stderr).split())
    assert "are a lower bound for jobs with an image" in notes
    assert "Root started" not in notes
