"""A campaign that an earlier release began opens, and resumes with its own worker.

The samples have no worker, since that holds a compiled program. The stand-in below refuses what
format 1's worker would refuse on its command line and in its assignment, and leaves the trials to
today's worker. So these tests do not cover the old worker's own code, a scheduler, or a real guest.
"""

import json
import shutil
import sys
import zipfile
from dataclasses import replace

import pytest

from heptare.batch.guest import START
from heptare.batch.zipapp import WORKER_FILE, write_worker
from heptare.core.spec import WHOLE, read_campaign
from heptare.inputs.campaign.reader import read_measurements
from heptare.plan.blocks import all_blocks, planned_blocks, undecided
from support.site import CHECKOUT

FORMAT_1_WORKER = """
import argparse, json, runpy, sys

parser = argparse.ArgumentParser()
parser.add_argument("campaign")
parser.add_argument("assignment")
parser.add_argument("--skip-unavailable", action="store_true")
parser.add_argument("--parent", type=int)
parser.add_argument("--scheduler")
parser.add_argument("--stream", action="store_true")
with open(parser.parse_args().assignment) as file:
    for block in json.load(file)["blocks"]:
        assert set(block) <= {"round", "workload", "slots", "arms", "apart", "kernel"}, block
print("This is the campaign's own worker.", file=sys.stderr)
runpy.run_path(TODAYS_WORKER, run_name="__main__")
"""


@pytest.fixture
def format_1(site):
    """Copy the finished sample to where the site keeps its campaign."""
    return shutil.copytree(CHECKOUT / "tests/samples/format-1", site.out)


def write_zipapp(path, files):
    with zipfile.ZipFile(path, "x") as archive:
        for name, text in files.items():
            archive.writestr(name, text)


def interrupt(records, *, after_blocks):
    """Cut the file after the first trial of the next block."""
    lines = records.read_text().splitlines(keepends=True)
    ends = [at for at, line in enumerate(lines) if json.loads(line)["kind"] == "finished"]
    records.write_text("".join(lines[: ends[after_blocks - 1] + 2]))


def test_a_half_finished_campaign_of_format_1_resumes_with_its_own_worker(site, format_1):
    blocks = [record["block"] for record in site.records("finished")]
    (records,) = format_1.glob("records/*.jsonl")
    interrupt(records, after_blocks=3)
    write_worker(todays := site.folder / "todays.pyz")
    main = FORMAT_1_WORKER.replace("TODAYS_WORKER", repr(str(todays)))
    write_zipapp(format_1 / WORKER_FILE, {"__main__.py": main})
    kept = [records, format_1 / "campaign.json", format_1 / WORKER_FILE]
    before = [path.read_bytes() for path in kept]
    assert site.status().startswith("3 of 6 blocks done")

    # The sample's arm "other-output" is invalid on purpose, which makes the status 1.
    said = site.heptare("resume", format_1, "--skip-unavailable", status=1).stderr

    assert "This is the campaign's own worker." in said
    assert site.status().startswith("6 of 6 blocks done")
    assert sorted(record["block"] for record in site.records("finished")) == sorted(blocks)
    assert [path.read_bytes() for path in kept] == before
    counted = read_measurements(format_1).trials
    assert counted["arm"].value_counts()[["native", "control"]].tolist() == [6, 6]


def test_the_keys_that_format_1_lacks_mean_what_it_did(format_1):
    campaign = read_campaign(format_1)
    assert (campaign.pairing, campaign.turn_ms, campaign.plan_text) == (WHOLE, None, None)
    assert not any(arm.output_may_differ for arm in campaign.arms)


def test_the_seed_of_format_1_gives_the_order_that_it_ran_in(site, format_1):
    planned = [
        (block.id, arm)
        for block in all_blocks(read_campaign(format_1))
        for arm in block.arms
        if arm != "missing"
    ]
    assert [(trial["block"], trial["arm"]) for trial in site.records("trial")] == planned


def test_the_further_rounds_that_format_1_stored_are_final(format_1):
    campaign = replace(read_campaign(format_1), max_rounds=9, precision_pct=0.5)
    assert undecided(format_1, campaign)
    (format_1 / "rounds.json").write_text('{"sh": {"1": 5, "2": 3}}')
    assert not undecided(format_1, campaign)
    assert len(planned_blocks(format_1, campaign)) == 5 + 3


@pytest.mark.parametrize("package", ["guest", "vm"])
def test_a_guest_starts_wherever_the_campaigns_worker_has_its_first_module(site, package):
    packages = ["heptare", "heptare/node", "heptare/node/vm", f"heptare/node/{package}"]
    files = {f"{name}/__init__.py": "" for name in packages}
    files[f"heptare/node/{package}/init.py"] = "main = print"
    write_zipapp(worker := site.folder / WORKER_FILE, files)
    assert site.call(sys.executable, "-I", "-S", "-c", START, worker, "the order") == "the order\n"
