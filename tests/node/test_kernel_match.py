"""Kernels as /proc and /sys show them, since one machine has only one."""

import gzip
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
from heptare.plan.profiles import hazards, read_profile, shipped_profiles
from support.tables import saved

STOCK, PTI, OFF, GRSEC = (
    read_profile(n, Path()) for n in ("stock", "pti", "mitigations-off", "grsecurity")
)


def system(root, cmdline="ro", flags="sse2", release="5.14.0", config="", **sysctls):
    saved(root, f"{cmdline}\n", "proc/cmdline")
    saved(root, f"flags\t\t: fpu {flags}\n", "proc/cpuinfo")
    saved(root, gzip.compress(config.encode()), "proc/config.gz")
    for name, value in {"kernel__osrelease": release, **sysctls}.items():
        saved(root, f"{value}\n", f"proc/sys/{name.replace('__', '/')}")
    return RunningKernel(root)


@pytest.mark.parametrize(
    ("state", "profile"),
    [
        ({}, "stock"),
        ({"flags": "pti"}, "stock"),
        ({"cmdline": "pti=on", "flags": "pti"}, "pti"),
        ({"cmdline": "pti=on"}, "stock"),
        ({"cmdline": "mitigations=auto mitigations=off"}, "mitigations-off"),
        ({"cmdline": "ro -- mitigations=off"}, "stock"),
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
