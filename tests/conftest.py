import os
import tempfile

import pytest

pytest.register_assert_rewrite("support")

from support import sets  # noqa: E402
from support.tables import NOT_IN_A_CLONE  # noqa: E402

pytest_plugins = ["support.services", "support.schedulers", "support.kernels", "support.plugin"]
pytest_plugins += ["support.sandboxes", "support.disks", "support.rebooting"]
# These run only when they are named, as by `make test-hypervisors`.
collect_ignore = ["cvmfs_client", "hypervisors", "reboots", "site_guest", "whole_study", "xen"]
RUNTIME_FILES = ("test_contract", "test_engines", "test_images", "test_seccomp", "test_vms")
RUNTIME_FILES += ("test_image_env", "test_pilots", "test_delivery", "test_abilities", "test_places")
# A test reaches only the Slurm that it has started, and never that of the machine's site.
os.environ["SLURM_CONF"] = os.devnull


def group_of(item):
    """Three processes share two cores: one mostly waits for schedulers, and two compute.

    Tests that time something belong in "others", where they have one busy neighbour. The three
    largest groups start at once, and whichever process is free first takes the next.
    """
    fixtures, folder = {*item.fixturenames}, item.path.parent.name
    if {"podman", "ordinary_user"} <= fixtures:  # one test looks for any podman of that account
        return "software"
    if item.path.stem == "test_software_on_workers" or folder == "install":
        return "software"
    if "login" in fixtures or folder == "batch":
        return "schedulers"
    if not sets.needs_more_than_time(item) and folder not in ("campaign", "node"):
        return "computing"
    if "stack" in fixtures and folder != "report":
        return "software"
    return "runtimes" if item.path.stem in RUNTIME_FILES else "others"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if sets.is_full(item):
            item.add_marker(pytest.mark.full)
            item.add_marker(pytest.mark.xdist_group(group_of(item)))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """A quick test, with its fixtures, finds no cached software, no mirror and no Docker."""
    if item.get_closest_marker("full"):
        return (yield)
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as empty:
        patch.setenv(sets.QUICK_VARIABLE, "1")
        patch.setenv("HEPTARE_CACHE", f"{empty}/cache")
        patch.setenv("HEPTARE_MIRROR", f"file://{empty}/mirror")
        patch.setenv("DOCKER_HOST", f"unix://{empty}/docker.sock")
        return (yield)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs all that the tests need, so there a skip hides a fault.

    The exception is other projects' files, which lie beside the checkout if they are there at all.
    """
    report = yield
    if report.skipped and os.environ.get("CI") and NOT_IN_A_CLONE not in report.longrepr[2]:
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr[2]}"
    return report


@pytest.fixture
def site(tmp_path):
    from support.site import Site

    made = Site(tmp_path)
    yield made
    made.stop_started()
