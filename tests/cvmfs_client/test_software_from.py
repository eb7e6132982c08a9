"""An arm's software comes from the real client."""

import shutil

import pytest

from support.site import shell_workload, toml


@pytest.mark.parametrize("cache", ["warm", "cold"])
def test_software_from_a_repository_is_read_there_and_named(node, apptainer, site, cache):
    local = shutil.copytree(node.tree / "data", site.folder / "data")
    plan = "rounds = 1\ncontrol = false\n"
    plan += shell_workload(f"grep -q payload {local}/file", binds=[str(local)])
    plan += f'[arms.apptainer]\ndelivery = "cvmfs"\nsoftware_from = {toml(str(node.mount))}\n'
    site.run(plan + node.table(site, cache))
    assert site.records("arm")[0]["facts"]["delivery"] == "CVMFS"
    (trial,) = site.records("trial")
    assert trial["failure"] is None
    assert (trial["cvmfs"][node.name]["downloads"] > 0) == (cache == "cold")
