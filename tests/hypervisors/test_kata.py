"""Kata itself, under the node's own Docker or containerd: `make test-hypervisors`."""

import os

import pytest

from heptare.node.runtimes.kata import ENGINES, SHIM
from support.clones import OWN_WORDS_ALONE, telling_workload
from support.images import small_root
from support.services import need, output_of, succeeds
from support.site import shell_workload

ONCE = "rounds = 1\ncontrol = false\n"


@pytest.fixture(params=ENGINES)
def engine(request):
    need(SHIM)
    if not os.path.exists("/dev/kvm"):
        pytest.skip("there is no /dev/kvm")
    if not succeeds(need(request.param), "info"):
        pytest.skip(f"no daemon answers {request.param}")
    return request.param


def arm(engine):
    return f'[arms.kata]\nengine = "{engine}"\nimage = "root"\n'


def assert_nothing_left(site, engine):
    containers = output_of(need(engine), "ps", "--all", "--format", "{{.Names}}")
    assert site.campaign_id not in containers + output_of(need(engine), "images")


def test_each_copy_has_its_own_kernel_and_the_clients_use_is_not_the_vms(site, engine):
    site.run(f"slots = 2\n{ONCE}{telling_workload(site)}{arm(engine)}")
    (trial,) = site.records("trial")
    assert "kernel" in trial["isolation"]
    assert trial["checksums"] == [OWN_WORDS_ALONE] * 2
    assert len(set(trial["metrics"]["boot_id"]["values"])) == 2
    used = {"cpu_s", "max_rss_bytes", "runtime_cpu_s", "runtime_pss_bytes"}
    assert not used & trial["metrics"].keys()
    assert_nothing_left(site, engine)


def test_a_job_that_hangs_leaves_no_container(site, engine):
    small_root(site.folder / "root", "sh", "sleep")
    workload = shell_workload("sleep 86400", timeout_s=30)
    assert "timed out after 30 s" in site.run(ONCE + workload + arm(engine), status=1).stderr
    assert_nothing_left(site, engine)
