"""Whatever an admin writes in a plan reaches the launcher as that text, and as nothing else."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from heptare.node.runtimes import RUNTIMES
from heptare.plan.read import read_plan
from heptare.production.arms_file import arms_text
from heptare.production.plan import resolve_policy
from heptare.production.slurm_folders import SlurmFolders

SEEDED = settings(derandomize=True, database=None, deadline=None)
# What plugins/launcher/command.c puts in place of each % code. Any other is a KeyError here.
CODES = {"%": "%", "n": "\n", "s": "<scratch>", "l": "<installed>"}
PIECES = ["%", "%s", "%n", "%p", " ", "#", '"', "\\", "=", "end", "{slot}", "{name}", "\u2028"]
LINE_BREAKS = ["\n", "\r", "\nend\n", "\narm other\n"]

characters = st.characters(codec="utf-8", min_codepoint=32)
lines = st.lists(st.sampled_from(PIECES) | characters, min_size=1, max_size=5).map("".join)
words = st.lists(st.sampled_from(LINE_BREAKS) | lines, max_size=3).map("".join)
variables = words.filter(lambda name: name and "=" not in name)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("plans")


def quoted(value):
    """TOML reads JSON's texts and lists, but for DEL."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def sections_of(folder, plan):
    """The site's lines and then each arm's, split as plugins/policy/arms.c splits them."""
    (folder / "plan.toml").write_text(plan, "utf-8")
    policy = resolve_policy(read_plan(folder / "plan.toml"))
    launchers = [RUNTIMES[arm.runtime].for_real_jobs(arm, lambda: folder) for arm in policy.arms]
    text = arms_text(policy, launchers, SlurmFolders())
    assert "\0" not in text
    *rows, last = (line for line in text.split("\n") if line and not line.startswith("#"))
    assert last == "end"
    sections = [{}]
    for key, _, value in (row.partition(" ") for row in rows):
        assert key != "end"
        if key == "arm":
            sections.append({})
        sections[-1].setdefault(key, []).append(value)
    return sections


def expanded(values):
    return [re.sub("%(.?)", lambda code: CODES[code[1]], value) for value in values]


@SEEDED
@given(st.lists(words, max_size=4), st.dictionaries(variables, words, max_size=3))
def test_an_arms_words_and_variables_come_back_as_they_were_written(folder, arguments, env):
    prefix = ["/usr/bin/env", *arguments]
    plan = f'[arms.wrapped]\nruntime = "command"\nprefix = {quoted(prefix)}\n[arms.wrapped.env]\n'
    plan += "".join(f"{quoted(name)} = {quoted(value)}\n" for name, value in env.items())
    _, arm = sections_of(folder, plan)
    assert arm["arm"] == ["wrapped"]
    assert expanded(arm["word"]) == [*prefix, "<installed>/heptare-isolate"]
    assert expanded(arm.get("job-env", [])) == [f"{name}={value}" for name, value in env.items()]


@SEEDED
@given(lines, lines, lines.filter(lambda name: "/" not in name and name not in (".", "..")))
def test_the_sites_accounts_and_folders_come_back_as_they_were_written(
    folder, account, pilot, name
):
    survey = f"jobs = 20\naccounts = {quoted(account)}\npilot_names = {quoted(pilot)}\n"
    plugin = f"usual_binds = false\nbinds = {quoted(f'/{name}')}\n"
    arms = '[arms.native]\n[arms.other]\nruntime = "native"\n'
    site, *sections = sections_of(folder, f"{arms}[plugin]\n{plugin}[plugin.survey]\n{survey}")
    assert [section["arm"] for section in sections] == [["native"], ["other"]]
    assert site["survey-account"] == [account]
    assert site["bind"] == [f"/{name}"]
    assert json.loads(*site["survey"])["pilot_names"] == [pilot]
