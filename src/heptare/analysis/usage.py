"""Where the node's CPU time went: by the kernel's counters, and by `perf`'s samples."""

import functools
import re
from typing import Any

import pandas as pd

from heptare.analysis.sides import of_main_pairing
from heptare.core.record_types import CpuSamplesRecord
from heptare.inputs.measurements import NODE_COLUMNS, Origin, copies_run

PER_COPY = ["runtime_cpu_s", "runtime_pss_bytes", "energy_j"]
MIN_TICKS_S = 0.5  # of all trials together; the kernel counts in ticks of 10 ms
IDLE = "idle"
# Lee et al.'s groups, and a runtime's own code. The first pattern that a symbol holds decides.
KERNEL_GROUPS = {
    IDLE: r"^(do|default|poll|intel|acpi|arch_cpu|cpu_do)_idle|cpuidle|nohz_idle|safe_halt|mwait"
    r"|^acpi_processor_ffh",
    "EPT": r"(^|_)(ept|npt|tdp|spte|kvm_mmu|npf)(_|$)|^direct_page_fault|^mmu_(set|page)|gfn_to",
    "mode transition": r"(?i:^_*entry_|syscall_(enter|exit|return|trace)|sysret|swapgs)|do_syscall"
    r"|^x64_sys_call|^el0|^invoke_syscall|_user_mode|^error_(entry|return)|iret|^sync_regs|^srso_"
    r"|indirect_thunk|return_thunk|seccomp|^bpf_prog|ptrace|^_*(vmx|svm)_|vcpu|sigframe|sigreturn"
    r"|fpregs|^irqentry|^(copy|fpu_?)_.*fpstate",
    "file system": r"^_*(ext[234](fs)?|xfs|btrfs|ovl|fuse|nfs|jbd2|squashfs|v9fs|vfs|blk|bio|iomap"
    r"|dio|virtblk|nvme|scsi|elv|rq_qos|d|fd|mnt|filemap|fsnotify|fscrypt)_|dentry|inode|getname"
    r"|(^|_)(path|file|filename|(f|d|fd)(put|get)|buffer|block|dirty)s?(_|$)|^lookup_(fast|slow)"
    r"|(read|write)_iter$|sys_(read|write|open|close|new\w*stat|getdents)|permission|writeback"
    r"|^step_into|^walk_comp|^pick_link|^cp_new_stat|^virtio_queue_rq|^generic_(perform|fillattr)",
    "scheduling": r"sched|switch|wake|ttwu|(en|de)queue_(task|entit)|^_*pick_|_curr(_|$)|load_avg"
    r"|futex|_rq(_|$)|cfs|eevdf|balance|(^|_)psi_|hrtimer|signal|_(fair|entity|entities)$|^do_wait"
    r"|idle_(cpu|core|sibling)",
    "memory": r"page|folio|(?<!de)fault|(^|_)(pte|pmd|pud|pgd|vma|mm|vm|lru|zone|tlb|mas)s?(_|$)"
    r"|mmap|unmap|memcg|mem_cgroup|kmem|kmalloc|kfree|slab|rmap|rmqueue|copy_(to|from)_(user|iter)"
    r"|rep_(movs|stos)|^_*(pi_)?mem(cpy|set|move)|lruvec|charge|^_*(zap|gup|mtree)_|^post_alloc",
}
RUNTIMES_CODE = re.compile(
    r"(memfd:)?(runsc|runc|crun|conmon|podman|docker|containerd|apptainer|starter|squashfuse|fuse-"
    r"|bwrap|systemd-nspawn|lx[cd]|incus|qemu|virtiofsd|firecracker|kata|libseccomp)"
)
GROUPS = ["mode transition", "EPT", "memory", "file system", "scheduling", "other kernel"]
GROUPS += ["runtime", "application"]


def cpu_split(trials: pd.DataFrame, scope: list[str], control: str | None) -> pd.DataFrame:
    """Average the node's counters for one copy, at each workload's fullest load."""
    keys = [*scope, "workload", "kernel", "arm"]
    fullest = trials["slots"] == trials.groupby(keys[:-1])["slots"].transform("max")
    counted = fullest & (trials["failure"] == "") & (trials["arm"] != control)
    rows = of_main_pairing(trials.loc[counted & trials["node_user_s"].notna()], keys)
    # In turns, the stolen time is that of all arms together.
    rows = rows.assign(node_steal_s=rows["node_steal_s"].mask(rows["turn_group"] > 0))
    rows = rows.assign(slots=copies_run(rows))
    per_copy = rows[NODE_COLUMNS].div(rows["slots"], axis=0).assign(slots=rows["slots"])
    groups = pd.concat([per_copy, rows.reindex(columns=PER_COPY)], axis=1).groupby(
        [rows[k] for k in keys]
    )
    means = groups.mean()
    brief = rows.groupby(keys)["node_elapsed_s"].sum() < MIN_TICKS_S
    means.loc[brief, [name for name in NODE_COLUMNS if name.endswith("_s")]] = float("nan")
    table = means.drop(columns="node_elapsed_s").reset_index().astype({"slots": int})
    return table.astype(dict.fromkeys(keys, str)).rename(columns={"input": "campaign"})


@functools.cache
def group_of(where: str, name: str) -> str:
    if where != "kernel":
        return "runtime" if RUNTIMES_CODE.match(name) else "application"
    found = (group for group, pattern in KERNEL_GROUPS.items() if re.search(pattern, name))
    return next(found, "other kernel")


def cpu_samples(origins: list[Origin], arms: list[str]) -> pd.DataFrame:
    """Tabulate one copy's seconds of CPU by group, from the sampled trial of each arm."""
    rows = []
    for origin in origins:
        for record in origin.cpu_samples:
            if "symbols" in record:
                rows.append({"campaign": origin.input, **_sampled_row(record)})
    labelled = ["campaign", "node", "workload", "kernel", "arm", "slots"]
    workloads = [workload.name for origin in origins for workload in origin.campaign.workloads]
    rows.sort(key=lambda row: (workloads.index(row["workload"]), arms.index(row["arm"])))
    return pd.DataFrame(rows, columns=[*labelled, *GROUPS])


def _sampled_row(record: CpuSamplesRecord) -> dict[str, Any]:
    seconds = dict.fromkeys([IDLE, *GROUPS], 0.0)
    for where, name, samples in record["symbols"]:
        seconds[group_of(where, name)] += samples / record["hertz"] / record["slots"]
    labels = {name: record.get(name, "") for name in ("workload", "kernel", "arm", "slots")}
    return {"node": record["host"], **labels, **seconds}
