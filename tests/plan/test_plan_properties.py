"""What holds for any plan."""

import json
from dataclasses import replace
from itertools import product

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from heptare.core.errors import InputError
from heptare.plan.blocks import all_blocks
from heptare.plan.model import Plan
from heptare.plan.read import TABLES, read_plan
from heptare.plan.resolve import resolve
from heptare.production.plan import resolve_policy

SEEDED = settings(derandomize=True, database=None, deadline=None)
GOOD = {
    ("workload", "command"): '["true"]',
    ("arms", "native", "runtime"): '"native"',
    ("arms", "docker", "runtime"): '"docker"',
}
PLACES = [
    *(("arms", name) for name in ("native", "docker")),
    *((table, "one") for table in ("workloads", "kernels", "fleet")),
    *((table,) for table in TABLES if table not in ("arms", "workloads", "kernels", "fleet")),
]
KEYS = [(key,) for key in Plan.model_fields]
KEYS += [(*place, key) for place in PLACES for key in TABLES[place[0]].model_fields]
WORDS = ["", " ", "/", ".", "~nobody-here", "a/b", "x" * 70, "native", "pbpb", "full", "1-4"]

texts = (st.sampled_from(WORDS) | st.text(max_size=8)).map(
    lambda t: json.dumps(t, ensure_ascii=False)
)
scalars = texts | st.integers().map(str)
scalars |= st.sampled_from(["true", "false", "0.5", "nan", "inf", "1", "2", "2025-03-04"])
values = st.one_of(
    texts,
    scalars,
    st.lists(scalars, max_size=2).map(lambda items: f"[{', '.join(items)}]"),
    st.builds("{{ {} = {} }}".format, texts, scalars),
)
changes = st.dictionaries(st.sampled_from(KEYS), values, min_size=1, max_size=2)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("plans") / "site.toml"


def toml_of(entries):
    return "".join(f"{'.'.join(key)} = {value}\n" for key, value in entries.items())


def check_resolves_or_is_refused(path, content, scheduler=None):
    path.write_bytes(content)
    try:
        file = read_plan(path)
        campaign = resolve(file, scheduler).campaign
        resolve_policy(file)
    except InputError as refusal:
        assert str(path) in refusal.cause
        assert refusal.fix
    else:
        assert campaign.baseline in [arm.name for arm in campaign.arms]


@settings(SEEDED, max_examples=200)
@given(changes, st.sampled_from([None, "slurm", "htcondor"]))
@example({("kernels", "one", "profile"): '"~nobody-here"'}, None)
def test_any_value_under_any_key_resolves_or_is_refused_with_a_fix(path, changed, scheduler):
    check_resolves_or_is_refused(path, toml_of(GOOD | changed).encode(), scheduler)


@SEEDED
@given(st.integers(0, len(toml_of(GOOD))), st.binary(max_size=8))
@example(0, b"seed = " + b"9" * 5000 + b"\n")
def test_any_damage_to_the_text_resolves_or_is_refused_with_a_fix(path, place, damage):
    good = toml_of(GOOD).encode()
    check_resolves_or_is_refused(path, good[:place] + damage + good[place:])


@st.composite
def plans(draw):
    names = draw(
        st.lists(st.text("abc", min_size=1, max_size=3), min_size=1, max_size=5, unique=True)
    )
    entries = {("arms", name, "runtime"): '"native"' for name in names}
    if draw(st.booleans()):
        entries[("arms", "htcondor", "image")] = '"docker://example"'
    for name in draw(st.sampled_from(["a", "ab"])):
        entries[("workloads", name, "command")] = '["true"]'
    entries[("slots",)] = draw(st.lists(st.integers(1, 8), min_size=1, max_size=3))
    entries[("rounds",)] = draw(st.integers(1, 4))
    entries[("seed",)] = draw(st.integers(0, 2**32))
    return toml_of(entries)


def campaign_of(path, text):
    path.write_text(text)
    return resolve(read_plan(path), "htcondor").campaign


@settings(SEEDED, max_examples=40)
@given(plans())
def test_every_round_holds_every_arm_once_for_each_workload_and_slot_count(path, text):
    campaign = campaign_of(path, text)
    blocks = all_blocks(campaign)
    planned = [(b.round, b.workload, b.slots, arm) for b in blocks for arm in b.arms]
    workloads = [workload.name for workload in campaign.workloads]
    arms = [arm.name for arm in campaign.arms]
    rounds = range(1, campaign.rounds + 1)
    assert sorted(planned) == sorted(product(rounds, workloads, campaign.slots, arms))
    assert len({block.id for block in blocks}) == len(blocks)
    assert all(block.arms == ["htcondor"] for block in blocks if "htcondor" in block.arms)


@settings(SEEDED, max_examples=40)
@given(plans())
def test_the_order_depends_on_the_seed_alone(path, text):
    campaign, again = campaign_of(path, text), campaign_of(path, text)
    reordered = replace(again, arms=again.arms[::-1], workloads=again.workloads[::-1])
    assert all_blocks(reordered) == all_blocks(campaign)

    longer = replace(campaign, rounds=40)
    assert all_blocks(longer)[: len(all_blocks(campaign))] == all_blocks(campaign)
    assert all_blocks(replace(longer, seed=campaign.seed + 1)) != all_blocks(longer)
