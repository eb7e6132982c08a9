"""podman under enforcing SELinux, for an ordinary user whose home is on NFS."""

import json

from site_guest.guest import USER
from support.site import shell_workload

ONCE = 'rounds = 1\ncontrol = false\npairing = "whole"\n'
LABELLED = '[arms.labelled]\nruntime = "podman"\nselinux = "container_t"\n'


def campaign(guest, name, plan):
    """Return the report, and the records by their kind and arm."""
    guest.write(f"{name}.toml", ONCE + plan, USER)
    report = guest.run(f"heptare run {name}.toml --out {name} --skip-unavailable --full", USER)
    records = map(json.loads, guest.run(f"cat {name}/records/*.jsonl", USER).splitlines())
    return report, {(record["kind"], record.get("arm")): record for record in records}


def test_podman_runs_as_container_t_so_that_selinux_is_measured(guest):
    arms = f"[arms.native]\n[arms.podman]\n{LABELLED}"
    report, records = campaign(guest, "confined", shell_workload("touch made") + arms)
    for arm in ("podman", "labelled"):
        assert ":container_t:" in records["trial", arm]["inside"]["lsm"]
    assert "podman (without net namespace)" in report


def test_a_bind_that_selinux_denies_is_named_and_an_arm_with_a_type_fails(guest):
    folder = guest.run("cd $(mktemp -d -p /var/tmp); echo 1 >table; pwd", USER).strip()
    workload = shell_workload(f"cat {folder}/table", binds=[folder])
    report, records = campaign(
        guest, "denied", f"{workload}[arms.native]\n[arms.podman]\n{LABELLED}"
    )
    assert ":container_t:" not in records["trial", "podman"]["inside"]["lsm"]
    assert "podman (without net namespace, SELinux)" in " ".join(report.split())
    assert "Permission denied" in records["unavailable", "labelled"]["cause"]
    assert "container_file_t" not in guest.run(f"ls -dZ {folder} {folder}/table")
