"""Real kernels under QEMU. They are emulated, so that every machine runs the same test."""

import json

import pytest

from heptare.report import render
from support.site import Site, shell_workload
from support.tables import analyzed, only, texts

PLAN = """
rounds = 2
boots = 1
control = false
pairing = "whole"  # Left to decide, each block would go by the emulator's noisy times.
[workload]
command = ["dd", "if=/dev/zero", "of=/dev/null", "bs=1", "count=20000"]
[arms.native]
[arms.apptainer]
[guest]
emulated = true
[kernels.stock]
[kernels.hardened]
profile = "grid-hardened"
[kernels.strict]
profile = "pti"
sysctl = { user.max_user_namespaces = 0, kernel.dmesg_restrict = 1 }
apart = ["pti", "user.max_user_namespaces", "kernel.dmesg_restrict"]
"""


@pytest.fixture(scope="module")
def guests(guest_image, apptainer, tmp_path_factory):
    site = Site(tmp_path_factory.mktemp("a, b"))
    site.printed = " ".join(site.run(PLAN).stdout.split())
    return site


def test_native_and_apptainer_run_under_stock_and_hardened_and_get_no_verdict(guests):
    table = analyzed(guests.out).arms.query("metric == 'wall_s'")
    for kernel in ("stock", "hardened"):
        assert [only(table, kernel=kernel, arm=arm).n for arm in ("native", "apptainer")] == [2, 2]
    assert table.verdict.isna().all()
    assert "The kernel hardened against stock" in guests.printed
    lines = {
        node["kernel"]: node["facts"]["kernel_command_line"] for node in guests.records("node")
    }
    assert ["lockdown=integrity" in lines[name] for name in ("stock", "hardened")] == [False, True]


def test_pti_costs_a_workload_of_system_calls_dearly_and_heads_the_ranking(guests):
    table = analyzed(guests.out, compare="kernel").table
    assert only(table, kernel="pti=on", arm="native", metric="wall_s").overhead_pct > 100
    assert "native pti=on" in guests.printed.partition("Which setting costs what")[2]


def test_what_stock_already_has_is_named_and_not_booted(guests):
    assert "kernel.dmesg_restrict=1" not in {node["kernel"] for node in guests.records("node")}
    already = [note.text for note in analyzed(guests.out).notes if note.kind == "already"]
    assert "init_on_alloc=1" in already[0]
    assert "kernel.dmesg_restrict=1" in already[1]
    assert "incomplete" not in texts(analyzed(guests.out).notes)


def test_the_setting_that_breaks_unprivileged_apptainer_is_named(guests):
    assert "user.max_user_namespaces=0 breaks unprivileged Apptainer" in guests.printed
    stopped = "pilots cannot start under strict (because of user.max_user_namespaces=0)"
    assert stopped in guests.printed
    rows = json.loads(render(analyzed(guests.out), "json"))["rows"]
    reasons = {
        row["withheld"] for row in rows if (row["kernel"], row["arm"]) == ("strict", "apptainer")
    }
    assert reasons == {"cannot run: user.max_user_namespaces=0"}


def test_a_kernel_that_forbids_nesting_is_blamed_in_the_arm_that_still_starts(guests):
    nested = {
        record["kernel"]: (record["attempts"][0]["outcome"], record["attempts"][0]["blame"])
        for record in guests.records("arm")
        if record["arm"] == "native"
    }
    assert nested["stock"] == nested["hardened"] == ("works", [])
    assert nested["strict"] == ("fails", ["user.max_user_namespaces=0"])


def test_a_file_that_is_no_kernel_is_refused(guest_image, site):
    done = site.run(PLAN.replace("emulated = true", 'image = "plan.toml"'), status=2)
    assert "is not an x86 kernel image" in done.stderr


def test_over_virtiofs_an_ordinary_users_guest_writes_its_records_and_nothing_else(
    guest_image, apptainer, newer_debian, ordinary_user, site_of
):
    site = site_of(ordinary_user)
    site.env["PATH"] = f"{newer_debian[1]}:{site.env['PATH']}"
    workload = shell_workload(f"cat {site.folder}/plan.toml; echo > {site.folder}/stray || true")
    guest = '[guest]\nemulated = true\nsharing = "virtiofs"'
    site.run(f"rounds = 1\ncontrol = false\n{workload}[arms.native]\n[arms.apptainer]\n{guest}")
    assert {trial["inside"]["uid"] for trial in site.records("trial")} == {
        str(ordinary_user.pw_uid)
    }
    assert not (site.folder / "stray").exists()
