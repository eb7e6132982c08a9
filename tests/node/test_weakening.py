from dataclasses import replace
from pathlib import Path

import pytest

from heptare.core.errors import InputError
from heptare.kernels.instructions import boot_line
from heptare.kernels.routing import write_routing_helpers
from heptare.node.system.weakening import fix_for_exposure, weakening
from heptare.plan.profiles import bare_setting, read_profile, shipped_profiles

WEAK = """
    mitigations=off mitigations=auto,no_user_kernel mitigations=,no_guest_host tsa=off tsa=vm
    vmscape=off indirect_target_selection=off indirect-target-selection=vmexit spectre_bhi=off
    kpti=0 kpti=off kpti=n kpti=No kpti=false kpti=OFF ssbd=force-off nospectre_bhb nopti pti=off
    nospec_store_bypass_disable spec_rstack_overflow=off spectre_v2=retpoline,lfence tsx=on
    kvm.nx_huge_pages=off kvm.nx_huge_pages=N kvm-intel.vmentry_l1d_flush=never dis_ucode_ldr
    arm64.nobti arm64.nopauth nokaslr norandmaps clearcpuid=smep ibt=off cfi=off rodata=0
    init_on_alloc=0 hardened_usercopy=off randomize_kstack_offset=n vsyscall=emulate selinux=0
    enforcing=0 apparmor=0 lsm=yama module.sig_enforce=0 iommu=pt intel_iommu=on,off init=/bin/sh
    sysctl.kernel.randomize_va_space=0 spectre_v9=off
""".split()  # noqa: SIM905
SOUND = """
    mitigations=auto,nosmt tsa=on vmscape=ibpb kpti=1 kpti=on ssbd=force-on pti=on tsx=off nosmt
    spectre_v2=on l1tf=full,force mds=full,nosmt retbleed=auto,nosmt kvm.nx_huge_pages=force
    init_on_free=1 debugfs=off vsyscall=none vdso32=0 cfi=kcfi module.sig_enforce intel_iommu=on
    iommu.passthrough=0 lsm=lockdown,yama,apparmor quiet nohz=off transparent_hugepage=never
""".split()  # noqa: SIM905


def test_every_spelling_that_takes_a_protection_away_is_known():
    assert weakening(WEAK) == WEAK


def test_what_keeps_or_adds_protection_is_not_held_against_a_profile():
    assert weakening(SOUND) == []
    weak = [p.name for p in shipped_profiles() if weakening(boot_line(p).split())]
    assert weak == ["mitigations-off"]


def test_no_job_may_reboot_a_node_into_such_a_profile(tmp_path):
    weak = replace(read_profile("stock", Path()), settings=[bare_setting("boot", "kpti=0")])
    with pytest.raises(InputError, match="it has kpti=0"):
        write_routing_helpers(tmp_path, [weak])


@pytest.mark.parametrize(
    ("line", "fix"),
    [
        ("ro quiet", "update the microcode and the kernel"),
        ("nopti nokaslr", "update the microcode and the kernel"),
        ("mitigations=off mitigations=auto", "update the microcode and the kernel"),
        ("ro -- mitigations=off", "update the microcode and the kernel"),
        ("mitigations=off", "boot without mitigations=off"),
        ("tsa=off", "boot without tsa=off, and update the microcode and the kernel"),
    ],
)
def test_a_vulnerable_node_is_told_to_drop_only_what_it_was_booted_with(line, fix):
    assert fix_for_exposure(["tsa", "mds"], line) == fix
