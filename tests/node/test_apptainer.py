"""Apptainer in a campaign, as a grid job has it."""

import tempfile

from support.services import need_root
from support.site import shell_workload, toml

ONCE = "rounds = 1\ncontrol = false\n"


def test_it_is_contained_unless_the_arm_says_otherwise_and_sees_what_is_bound(apptainer, site):
    need_root("be warned of it")
    with tempfile.TemporaryDirectory(dir="/tmp") as bound, tempfile.TemporaryDirectory() as other:
        fill = "head -c 70M /dev/zero >/var/tmp/large && rm /var/tmp/large"
        script = f'[ -d {bound} ] && {{ [ -n "$OPEN" ] || {{ [ ! -d {other} ] && {fill}; }}; }}'
        arms = '[arms.apptainer]\n[arms.open]\nruntime = "apptainer"\nenv = { OPEN = "1" }\n'
        arms += 'options = ["--contain=false", "--pid=false", "--ipc=false"]'
        done = site.run(ONCE + shell_workload(script, binds=[bound]) + arms)
    apart = {t["arm"]: {"pid", "ipc"} & set(t["isolation"]) for t in site.records("trial")}
    assert apart == {"apptainer": {"pid", "ipc"}, "open": set()}
    assert "Root started apptainer" in " ".join(done.stdout.split())


def test_a_setuid_starter_that_is_not_used_is_not_named(apptainer, ordinary_user, site_of):
    site = site_of(ordinary_user)
    script = f'#!/bin/sh\n[ "$1" != buildcfg ] || exec echo SUID_INSTALL=1\nexec {apptainer} "$@"\n'
    program = toml(str(site.write("apptainer", script, 0o755)))
    site.run(ONCE + shell_workload("true") + f"[arms.apptainer]\nexecutable = {program}")
    assert site.records("arm")[0]["facts"]["privilege"] == "rootless"
