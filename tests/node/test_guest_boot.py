"""Guests whose kernel cannot be kept in the prefix, or does not boot."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from heptare.node.packs import GUEST_KERNEL, find_software
from heptare.node.spec import read_campaign
from support.site import shell_workload

TOP = f"rounds = 1\ncontrol = false\n{shell_workload('true')}[arms.native]\n"


def test_with_a_read_only_prefix_the_kernel_goes_to_the_users_cache(
    guest_image, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    (site.folder / "prefix").mkdir()
    site.env |= {"HEPTARE_CACHE": str(site.folder / "prefix"), "XDG_CACHE_HOME": str(site.folder)}
    site.run(f"{TOP}[guest]\nemulated = true", "--prefix", "prefix")
    assert [trial["failure"] for trial in site.records("trial")] == [None]
    (kept,) = site.folder.glob("heptare/guest-kernel*")
    campaign = replace(
        read_campaign(site.out),
        prefix=str(site.folder / "prefix"),
        software={GUEST_KERNEL: kept.name},
    )
    with pytest.MonkeyPatch.context() as patch:  # The worker of an arm that is a VM finds it too.
        patch.setenv("HEPTARE_CACHE", str(kept.parent))
        patch.setattr("os.geteuid", lambda: ordinary_user.pw_uid)
        assert find_software(campaign, site.out, site.folder) == {GUEST_KERNEL: str(kept)}


def test_the_log_of_a_failed_boot_outlives_its_campaign(guest_image, site):
    kernel = '[kernels.broken]\nboot = ["rdinit=/none"]'
    said = site.run(f"{TOP}[guest]\nemulated = true\n{kernel}", status=1).stderr
    log = Path(re.search(r"fix: see (\S+)", said)[1])
    assert "Kernel panic" in log.read_text()
    assert "overlayfs" not in said
