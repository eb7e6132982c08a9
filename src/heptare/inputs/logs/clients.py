"""CPU time and memory that are a client's, while a daemon, a VM or another host did the work."""

import re
from collections import defaultdict
from statistics import median

from heptare.core.messages import listed
from heptare.inputs.logs.run import Run
from heptare.inputs.measurements import Note
from heptare.inputs.source import Source

CLIENT = re.compile(
    r"(docker|podman)(-\w+)?|nerdctl|ctr|crictl|kubectl|oc|lxc|incus|machinectl|systemd-run"
    r"|runsc|bwrap|kata-runtime|virsh|virtctl|xl|vagrant|multipass|lima(ctl)?|VBoxManage"
    r"|ssh|pdsh|clush|srun|sbatch|condor_run|condor_ssh_to_job"
)
# These run the command among their arguments.
WRAPPER = re.compile(
    r"sudo|doas|su|sg|runuser|pkexec|env|(ba|da|k|z|t?c)?sh|exec|eval|command|time|timeout|nice"
    r"|ionice|chrt|taskset|numactl|nohup|setsid|setpriv|stdbuf|flock|xargs|parallel|unshare"
    r"|nsenter|cgexec|prlimit|perf|strace|sshpass|\w+=.*"
)
USAGE = ("cpu_s", "max_rss_bytes", "max_pss_bytes", "rchar_bytes")
IDLE_SHARE = 0.1  # of one CPU, and of what another arm uses
MIN_WALL_S = 1  # A shorter run's CPU time is mostly rounding.


def is_client(command: str) -> bool:
    for part in re.split(r"[;&|(){}`\n]", command):
        words = re.findall(r"[^\s'\"]+", part)
        programs = [word if "=" in word else word.rpartition("/")[2] for word in words]
        if programs and not WRAPPER.fullmatch(programs[0]):
            programs = programs[:1]
        if any(map(CLIENT.fullmatch, programs)):
            return True
    return False


def note_client(source: Source, command: str) -> None:
    text = f"the CPU time and memory of {command!r:.80} are only a client's, and are left out"
    source.note("client-only", text)


def drop_unseen_usage(runs: list[Run]) -> list[Note]:
    """A script or a job's name can hide a client. It shows by idling where other arms compute."""
    shares: dict[tuple[str, str], list[float]] = defaultdict(list)
    for run in runs:
        measured = any(run.metrics.get(name) is not None for name in USAGE)
        if measured and not run.failure and (wall_s := run.wall_s or 0) >= MIN_WALL_S:
            shares[run.workload, run.arm].append((run.metrics.get("cpu_s") or 0) / wall_s)
    typical = {side: median(values) for side, values in shares.items()}
    busiest: dict[str, float] = defaultdict(float)
    for (workload, _), share in typical.items():
        busiest[workload] = max(busiest[workload], share)
    idle = {
        side for side, share in typical.items() if share < IDLE_SHARE * min(busiest[side[0]], 1)
    }
    idle = {side for side in idle if busiest[side[0]] > IDLE_SHARE}
    if not idle:
        return []
    for run in runs:
        if (run.workload, run.arm) in idle:
            run.metrics = {n: None if n in USAGE else value for n, value in run.metrics.items()}
    text = (
        f"The CPU time and memory of {listed(sorted({arm for _, arm in idle}))} are left out: it "
        "used next to no CPU, as does a client whose daemon or VM does the work."
    )
    return [Note("client-only", text)]
