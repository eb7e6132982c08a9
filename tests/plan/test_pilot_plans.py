"""Plans with a pilot, or with arms in which pilots can start."""

import shutil

import pytest

from heptare.core.errors import InputError
from heptare.core.shipped import shipped
from heptare.core.turn_rules import why_never_turns
from heptare.node.runtimes import RUNTIMES
from heptare.plan.arms import resolve_arms
from heptare.plan.read import read_plan
from heptare.plan.resolve import resolve
from heptare.plan.template import site_plan

PILOT = '[workload]\nname = "pilot"\n'


@pytest.fixture
def campaign(site):
    return lambda text: resolve(read_plan(site.write("plan.toml", text))).campaign


def test_only_a_pilot_whose_payload_is_the_simulation_needs_the_physics_stack(campaign):
    (plain,) = campaign(f"{PILOT}[arms.native]").workloads
    (physics,) = campaign(f'{PILOT}payload = "pbpb"\nsize = 3\n[arms.native]').workloads
    assert (plain.software, physics.software) == ([], ["physics", "pbpb"])
    assert (physics.name, physics.env["PBPB_EVENTS"]) == ("pilot", "3")


def test_a_job_with_a_pilot_is_no_other_size_of_that_job_without_one(campaign):
    pilots = '[workloads.pilot]\npayload = "pbpb"\nsize = "smoke"\n'
    plain, pilot = campaign(f"job_hours = 6\n[workloads.pbpb]\n{pilots}[arms.native]").workloads
    assert plain.family != pilot.family
    assert pilot.env["PBPB_EVENTS"] == "4"  # It has no second size, so it needs events to mark.


def test_a_payloads_image_on_cvmfs_is_mounted_and_only_a_sif_rules_out_turns(campaign):
    arms = "[arms.native]\n[arms.podman]"
    folder = campaign(f'{PILOT}payload_image = "/cvmfs/alice.cern.ch/el9"\n{arms}')
    sif = campaign(f'{PILOT}payload_image = "el9.sif"\n{arms}')
    assert folder.cvmfs.repositories == ["alice.cern.ch"]
    assert why_never_turns(folder, *folder.workloads) is None
    assert "FUSE" in why_never_turns(sif, *sif.workloads)


@pytest.mark.parametrize(
    ("text", "cause", "fix"),
    [
        ('[workload]\npayload = "pbpb"\n', "workload.payload", 'name = "pilot"'),
        (f'{PILOT}command = ["true"]\npayload_image = "a"\n', "payload_image", "payload = [...]"),
        (f'{PILOT}payload = "pbbp"\n', "workload.payload", '"pbpb"'),
        (f'{PILOT}payload = "./my-job -n 3"\n', "workload.payload", "list of words"),
        (f"{PILOT}payload = []\n", "workload.payload", '["./my-job"]'),
        (f'{PILOT}payload = ["./absent"]\n', "workload.payload", "path"),
        (f'{PILOT}payload = ["true"]\nsize = 3\n', "workload.size", "remove it"),
        (f"{PILOT}[arms.runc]\nnesting = true\n", "arms.runc.nesting", "apptainer, docker, podman"),
    ],
)
def test_a_wrong_key_of_a_pilot_is_named_with_its_fix(campaign, text, cause, fix):
    with pytest.raises(InputError) as caught:
        campaign(f"{text}[arms.native]")
    assert cause in caught.value.cause
    assert fix in caught.value.fix


@pytest.mark.parametrize("name", ["quick", "site", "plugin", "equal-confinement"])
def test_pilots_can_start_in_every_container_of_a_shipped_plan(name):
    arms = resolve_arms(read_plan(shipped(f"site-config/{name}.toml")))
    containers = [arm for arm in arms if not RUNTIMES[arm.runtime].is_native]
    assert {arm.nesting for arm in containers} == {True}


def test_init_comments_out_the_whole_table_of_an_engine_that_is_missing(campaign, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name, **_: name == "podman")
    arms = {arm.name: arm.nesting for arm in campaign(site_plan()).arms}
    assert arms == {"native": False, "apptainer": True, "podman": True, "control": False}
