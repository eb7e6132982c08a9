"""Kernels as /proc and /sys show them, since one machine has only one."""

import gzip
from dataclasses import replace
from pathlib import Path

import pytest

from heptare.core.errors import ArmError
from heptare.kernels.text import details, overview
from heptare.node.system.kernel_match import (
    SameKernelError,
    WrongKernelError,
    best_profile,
    check_running,
    faults,
    with_blame,
)
from heptare.node.system.kernel_state import RunningKernel
from heptare.plan.profiles import bare_setting, hazards, read_profile, shipped_profiles
from support.tables import saved

STOCK, PTI, OFF, GRSEC = (
    read_profile(n, Path()) for n in ("stock", "pti", "mitigations-off", "grsecurity")
)


def system(
    root, cmdline="ro", flags="sse2", release="5.14.0", config="", machine="x86_64", **sysctls
):
    saved(root, f"{cmdline}\n", "proc/cmdline")
    saved(root, f"flags\t\t: fpu {flags}\n", "proc/cpuinfo")
    saved(root, gzip.compress(config.encode()), "proc/config.gz")
    for name, value in {"kernel__osrelease": release, **sysctls}.items():
        saved(root, f"{value}\n", f"proc/sys/{name.replace('__', '/')}")
    return RunningKernel(root, machine)


@pytest.mark.parametrize(
    ("state", "profile"),
    [
        ({}, "stock"),
        ({"flags": "pti"}, "stock"),
        ({"cmdline": "pti=on", "flags": "pti"}, "pti"),
        ({"cmdline": "pti=on"}, "stock"),
        ({"cmdline": "mitigations=auto mitigations=off"}, "mitigations-off"),
        ({"cmdline": "ro -- mitigations=off"}, "stock"),
        ({"cmdline": "kpti=on", "machine": "aarch64"}, "pti"),
        ({"cmdline": "pti=on", "machine": "aarch64"}, "stock"),
        ({"cmdline": "kpti=1"}, "stock"),
        ({"cmdline": "mitigations=auto,no_guest_host kvm.nx_huge_pages=off"}, "stock"),
        ({"release": "4.9.24-grsec"}, "grsecurity"),
    ],
)
def test_the_running_system_decides_the_profile(tmp_path, state, profile):
    assert best_profile(shipped_profiles(), system(tmp_path, **state)).name == profile


def test_a_parameter_that_had_no_effect_is_not_believed(tmp_path):
    with pytest.raises(WrongKernelError, match=r"needs pti=on \(not seen in /proc/cpuinfo"):
        check_running(PTI, [STOCK, PTI], system(tmp_path, "pti=on"), None)


def test_a_hardened_node_does_not_pass_for_stock(tmp_path):
    running = system(tmp_path, "pti=on", "pti")
    check_running(PTI, [STOCK, PTI], running, None)
    with pytest.raises(WrongKernelError, match='not the kernel "stock" but "pti"'):
        check_running(STOCK, [STOCK, PTI], running, None)


@pytest.mark.parametrize("kernel", [STOCK, PTI])
def test_a_profile_that_is_the_default_anyway_is_refused(tmp_path, kernel):
    with pytest.raises(SameKernelError, match="pti=on makes no difference"):
        check_running(kernel, [STOCK, PTI], system(tmp_path, flags="pti"), None)


def test_a_build_option_can_stand_for_a_parameter_and_a_stricter_sysctl_will_do(tmp_path):
    config = "CONFIG_INIT_ON_ALLOC_DEFAULT_ON=y\nCONFIG_SLAB_MERGE_DEFAULT=y\n"
    running = system(
        tmp_path, config=config, kernel__perf_event_paranoid=4, kernel__kptr_restrict=1
    )
    lacking = " ".join(faults(read_profile("kspp", Path()), running))
    assert [
        name in lacking for name in ("init_on_alloc", "perf_event", "slab_nomerge", "kptr_restrict")
    ] == [False, False, True, True]


def test_grsecuritys_conflicts_are_shown_and_blamed(tmp_path):
    state = {"kernel__grsecurity__chroot_deny_mount": 1, "kernel__grsecurity__chroot_caps": 0}
    running = system(tmp_path, release="4.9.24-grsec", config="CONFIG_PAX_SIZE_OVERFLOW=y", **state)
    conflicts = [line.split()[1] for line in details(GRSEC, running) if line.startswith("CONFLICT")]
    assert conflicts == ["kernel.grsecurity.chroot_deny_mount=1:", "CONFIG_PAX_SIZE_OVERFLOW=y:"]
    assert "breaks aliroot" in " ".join(overview(shipped_profiles(), running))
    denied, other = (
        ArmError(cause, "") for cause in ("mount: Operation not permitted", "no image")
    )
    assert with_blame(denied, hazards(), running)[1] == ["kernel.grsecurity.chroot_deny_mount=1"]
    assert with_blame(other, hazards(), running) == (other, [])


def test_a_node_with_single_mitigations_off_is_not_stock_unless_the_plan_says_so(tmp_path):
    running = system(tmp_path, "nopti spectre_v2=off retbleed=off retbleed=auto")
    assert [fault.split()[1] for fault in faults(STOCK, running)] == ["nopti", "spectre_v2=off"]
    named = [bare_setting("boot", word) for word in ("nopti", "spectre_v2=off")]
    assert not faults(replace(STOCK, settings=[*STOCK.settings, *named]), running)


@pytest.mark.parametrize("name", ["pti", "kspp", "grid-hardened"])
def test_an_arm_node_meets_a_profile_without_what_only_x86_has(tmp_path, name):
    profile = read_profile(name, Path())
    x86 = ("pti", "vsyscall", "vdso32", "cfi", "intel_iommu")
    words = [
        s.label for s in profile.settings if s.kind == "boot" and s.wanted and s.name not in x86
    ]
    sysctls = {s.name.replace(".", "__"): s.value for s in profile.settings if s.kind == "sysctl"}
    running = system(tmp_path, " ".join(words), machine="aarch64", **sysctls)
    assert best_profile(shipped_profiles(), running).name == name
    assert " pti=on" not in " ".join(details(profile, running))


def state_in_kspp(running, label):
    lines = details(read_profile("kspp", Path()), running)
    return next(line.split()[0] for line in lines if line.split()[1] == f"{label}:")


@pytest.mark.parametrize(
    ("cmdline", "groups", "state"),
    [
        ("iommu.strict=1", ["DMA", "identity"], "active"),
        ("iommu.strict=1 iommu=pt", ["identity", "identity"], "MISSING"),
        ("iommu.strict=1", ["DMA", "DMA-FQ"], "MISSING"),
        ("iommu.strict=1", [], "optional"),
        ("ro", [], "MISSING"),
    ],
)
def test_a_strict_iommu_is_active_only_where_devices_are_behind_it(
    tmp_path, cmdline, groups, state
):
    for number, kind in enumerate(groups):
        saved(tmp_path, f"{kind}\n", f"sys/kernel/iommu_groups/{number}/type")
    assert state_in_kspp(system(tmp_path, cmdline), "iommu.strict=1") == state


USERCOPY = "CONFIG_HARDENED_USERCOPY=y\n"
UNSET = "# CONFIG_HARDENED_USERCOPY_DEFAULT_ON is not set\n"
KFENCE = "CONFIG_KFENCE=y\nCONFIG_KFENCE_SAMPLE_INTERVAL="


@pytest.mark.parametrize(
    ("node", "label", "state"),
    [
        ({"config": USERCOPY}, "hardened_usercopy=1", "active"),
        ({"config": USERCOPY + UNSET}, "hardened_usercopy=1", "MISSING"),
        ({"config": f"{KFENCE}100"}, "kfence.sample_interval=100", "active"),
        ({"config": f"{KFENCE}0"}, "kfence.sample_interval=100", "MISSING"),
        ({"cmdline": "hash_pointers=always"}, "hash_pointers=always", "optional"),
        ({"cmdline": "hash_pointers=always", "release": "7.0.1"}, "hash_pointers=always", "active"),
        ({"cmdline": "slub_debug=FZP"}, "slub_debug=ZF", "active"),
    ],
)
def test_a_parameter_is_judged_by_the_kernel_that_has_it(tmp_path, node, label, state):
    assert state_in_kspp(system(tmp_path, **node), label) == state
