"""Boot parameters that take a protection away, on x86 and arm64.

The source is the kernel's Documentation/admin-guide/kernel-parameters.txt. The kernel has many
spellings of "off", so for each parameter the values that keep the protection are listed instead.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass

from heptare.core.messages import listed

NEVER = r"(?!)"  # The parameter weakens by being there.
ON = r"[yYtT1].*|[oO][nN].*"  # as kstrtobool reads them
OFF = r"[nNfF0].*|[oO][fF].*"
EVERY_FLAW = "*"


@dataclass(frozen=True)
class Protection:
    keeping: str  # a pattern for the values that keep it
    flaw: str = ""  # its file in /sys/devices/system/cpu/vulnerabilities


FULL = r"full(,nosmt)?"
PROTECTIONS = {
    "mitigations": Protection(r"auto(,nosmt)?", EVERY_FLAW),
    "dis_ucode_ldr": Protection(NEVER, EVERY_FLAW),
    "microcode": Protection(r"(?!.*dis_ucode_ldr).*", EVERY_FLAW),
    "nopti": Protection(NEVER, "meltdown"),
    "pti": Protection("on|auto", "meltdown"),
    "kpti": Protection(ON, "meltdown"),
    "nospectre_v1": Protection(NEVER, "spectre_v1"),
    "nospectre_v2": Protection(NEVER, "spectre_v2"),
    "nospectre_bhb": Protection(NEVER, "spectre_v2"),
    # The kernel itself reports LFENCE in place of a retpoline as vulnerable.
    "spectre_v2": Protection(
        r"on|auto|retpoline(,generic)?|eibrs(,retpoline|,lfence)?|ibrs", "spectre_v2"
    ),
    "spectre_v2_user": Protection(r"on|auto|(prctl|seccomp)(,ibpb)?", "spectre_v2"),
    "spectre_bhi": Protection("on|auto", "spectre_v2"),
    "nospec_store_bypass_disable": Protection(NEVER, "spec_store_bypass"),
    "spec_store_bypass_disable": Protection("on|auto|prctl|seccomp", "spec_store_bypass"),
    "ssbd": Protection("force-on|kernel", "spec_store_bypass"),
    "spec_rstack_overflow": Protection("safe-ret|ibpb", "spec_rstack_overflow"),
    "retbleed": Protection(r"(auto|ibpb|unret|stuff|force|nosmt)(,(nosmt|force))*", "retbleed"),
    "l1tf": Protection(r"full(,force)?|flush(,nosmt|,nowarn)?", "l1tf"),
    "kvm_intel.vmentry_l1d_flush": Protection("always|cond|auto", "l1tf"),
    "kvm.nx_huge_pages": Protection(f"force|auto|{ON}", "itlb_multihit"),
    "mds": Protection(FULL, "mds"),
    "tsx_async_abort": Protection(FULL, "tsx_async_abort"),
    "tsx": Protection("off|auto", "tsx_async_abort"),
    "mmio_stale_data": Protection(FULL, "mmio_stale_data"),
    "srbds": Protection("on", "srbds"),
    "gather_data_sampling": Protection("force", "gather_data_sampling"),
    "reg_file_data_sampling": Protection("on", "reg_file_data_sampling"),
    "indirect_target_selection": Protection("on|force|stuff", "indirect_target_selection"),
    "tsa": Protection("on", "tsa"),
    "vmscape": Protection("on|auto|ibpb|force", "vmscape"),
    **dict.fromkeys(
        (
            *("nokaslr", "norandmaps", "nosmap", "nosmep", "nopku", "nousershstk", "clearcpuid"),
            *("arm64.nobti", "arm64.nogcs", "arm64.nomte", "arm64.nopauth", "arm64_sw.nokaslr"),
            *("no_hash_pointers", "slab_merge", "slub_merge", "nointremap", "stack_guard_gap"),
            *("no_entry_flush", "no_uaccess_flush", "no_stf_barrier", "norfi_flush"),
            # These hand root to whoever has the console.
            *("init", "rdinit", "rd.break", "systemd.debug_shell", "kgdboc"),
        ),
        Protection(NEVER),
    ),
    **dict.fromkeys(
        (
            *("init_on_alloc", "init_on_free", "hardened_usercopy", "randomize_kstack_offset"),
            *("page_alloc.shuffle", "page_poison", "iommu.strict", "noexec", "noexec32", "nobp"),
        ),
        Protection(ON),
    ),
    **dict.fromkeys(("selinux", "enforcing", "apparmor"), Protection("0*1")),
    "apparmor.mode": Protection("enforce|kill"),
    "audit": Protection("1|on"),
    "module.sig_enforce": Protection(f"|{ON}"),
    "lockdown": Protection("integrity|confidentiality"),
    "lsm": Protection(r"(.*,)?(selinux|apparmor)(,.*)?"),
    "security": Protection("selinux|apparmor|smack|tomoyo"),
    "ima_appraise": Protection("enforce"),
    "evm": Protection(r"(?!fix).*"),
    "rodata": Protection("on|full"),
    "ibt": Protection("on"),
    "cfi": Protection(r"(?!.*(off|norand|warn)).*"),
    "kasan": Protection("on"),
    "hash_pointers": Protection("auto|always"),
    "vsyscall": Protection("none|xonly"),
    "iomem": Protection("strict"),
    "proc_mem.force_override": Protection("ptrace|never"),
    "iommu.passthrough": Protection(OFF),
    **dict.fromkeys(
        ("iommu", "intel_iommu", "amd_iommu", "intremap"),
        Protection(r"(?!(.*,)?(off|pt|nosid)(,|$)).*"),
    ),
    "sysctl.kernel.randomize_va_space": Protection("2"),
    "sysctl.vm.mmap_min_addr": Protection(r"[1-9]\d{3,}"),
}
# A mitigation that is newer than this list will most likely be named like these.
OF_SPECULATION = re.compile(r"nospec\w*(=.*)?|spec(tre)?_\w+=off")
# These concern only a node's own guests, or leave the mitigation to another parameter.
FREE_FOR_JOBS = re.compile(r"kvm.*|mitigations=auto(,nosmt)?(,no_guest_\w+)+|tsx=on")


def _protection_lost(word: str) -> Protection | None:
    name, _, value = word.replace('"', "").partition("=")
    name = name.replace("-", "_").replace("/", ".")  # To the kernel these are the same.
    if known := PROTECTIONS.get(name):
        return None if re.fullmatch(known.keeping, value) else known
    return Protection(NEVER) if OF_SPECULATION.fullmatch(word.replace("-", "_")) else None


def weakening(words: list[str]) -> list[str]:
    return [word for word in words if _protection_lost(word)]


def mitigations_lost(words: Iterable[str]) -> list[str]:
    """Those that turn off a CPU mitigation which an ordinary job would pay for."""
    return [
        word
        for word in words
        if (lost := _protection_lost(word)) and lost.flaw and not FREE_FOR_JOBS.fullmatch(word)
    ]


def fix_for_exposure(flaws: list[str], command_line: str) -> str:
    """The fix for a node that reports itself vulnerable to these flaws."""
    words = command_line.partition(" -- ")[0].split()
    in_force = {word.partition("=")[0].replace("-", "_"): word for word in words}.values()
    blamed = {
        word: lost.flaw
        for word in in_force
        if (lost := _protection_lost(word)) and lost.flaw in (EVERY_FLAW, *flaws)
    }
    update = "update the microcode and the kernel"
    if not blamed:
        return update
    boot = f"boot without {listed(blamed, 20)}"
    explained = EVERY_FLAW in blamed.values() or set(flaws) <= set(blamed.values())
    return boot if explained else f"{boot}, and {update}"
