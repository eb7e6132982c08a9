"""Guests whose kernel cannot be kept in the prefix, or does not boot."""

import re
from dataclasses import replace
from pathlib import Path

from heptare.core.spec import read_campaign
from heptare.node.system.packs import GUEST_KERNEL, find_software
from support.site import CHECKOUT, shell_workload

TOP = f"rounds = 1\ncontrol = false\n{shell_workload('true')}[arms.native]\n"


def test_a_guest_boots_despite_a_read_only_prefix_and_its_log_outlives_a_failure(
    guest_image, ordinary_user, site_of, monkeypatch
):
    """One boot serves both, since it takes long."""
    site = site_of(ordinary_user)
    (prefix := site.folder / "prefix").mkdir()
    site.env |= {"HEPTARE_CACHE": str(prefix), "XDG_CACHE_HOME": str(site.folder)}
    plan = f'{TOP}[guest]\nemulated = true\n[kernels.broken]\nboot = ["rdinit=/none"]'
    said = site.run(plan, "--prefix", prefix, status=1).stderr
    log = Path(re.search(r"fix: see (\S+)", said)[1])
    assert "Kernel panic" in log.read_text()
    assert "overlayfs" not in said

    # The worker of an arm that is a VM finds the kernel there too.
    (kept,) = site.folder.glob("heptare/guest-kernel*")
    campaign = read_campaign(CHECKOUT / "tests/samples/format-2")
    campaign = replace(campaign, prefix=str(prefix), software={GUEST_KERNEL: kept.name})
    monkeypatch.setenv("HEPTARE_CACHE", str(prefix))
    monkeypatch.setenv("XDG_CACHE_HOME", str(site.folder))
    monkeypatch.setattr("os.geteuid", lambda: ordinary_user.pw_uid)
    assert find_software(campaign, site.out, site.folder) == {GUEST_KERNEL: str(kept)}
