"""A private Slurm on loopback, with two pretend nodes of ten CPUs: `make cluster`, and the tests.

Usage: python tools/slurm_cluster.py [FOLDER [SLURM.CONF LINE]...]

A line such as "wn2: CPUs=4 RealMemory=3000" gives that node another size, and one for wn3 adds it.
It runs until it is interrupted. Both nodes are this machine, so its timings mean nothing.
"""

import contextlib
import getpass
import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

PATH = f"{os.environ.get('PATH', '')}:/usr/sbin:/usr/local/sbin"
CONFIG = """\
ClusterName=heptare
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
SlurmdUser={user}
AuthInfo=socket={folder}/munge.socket
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/%n.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
SchedulerParameters=sched_interval=1,sched_min_interval=0,batch_sched_delay=0,bf_interval=1
ReturnToService=2
{nodes}PartitionName=grid Nodes=ALL Default=YES
PartitionName=short Nodes=ALL MaxTime=1
"""
NODE = "NodeName={} NodeHostname=localhost NodeAddr=127.0.0.1 Port={} {} Features={}\n"


def free_ports(count: int) -> list[int]:
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for listener in sockets:
            listener.bind(("127.0.0.1", 0))
        return [listener.getsockname()[1] for listener in sockets]


def program(name: str) -> str:
    return shutil.which(name, path=PATH) or sys.exit(
        f"error: {name} is not installed\n  fix: install slurmctld, slurmd, slurm-client and munge"
    )


def write_config(folder: Path, extra: list[str]) -> Path:
    memory_mb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") >> 21
    sizes = dict.fromkeys(("wn1", "wn2"), f"CPUs=10 RealMemory={memory_mb}")
    sizes |= dict(line.split(": ") for line in extra if line.startswith("wn"))
    extra = [line for line in extra if not line.startswith("wn")]
    port, *ports = free_ports(1 + len(sizes))
    nodes = [
        NODE.format(name, its_port, size, "old" if name == "wn1" else "new")
        for (name, size), its_port in zip(sizes.items(), ports, strict=True)
    ]
    text = CONFIG.format(
        host=socket.gethostname().partition(".")[0],
        port=port,
        user=getpass.getuser(),
        folder=folder,
        nodes="".join(nodes),
    )
    (folder / "slurm.conf").write_text(text + "".join(f"{line}\n" for line in extra))
    (folder / "munge.key").write_bytes(os.urandom(128))
    (folder / "munge.key").chmod(0o600)
    (folder / "state").mkdir()
    return folder / "slurm.conf"


def serve(folder: Path, extra: list[str]) -> None:
    config = write_config(folder, extra)
    nodes = re.findall(r"(?m)^NodeName=(wn\d+)", config.read_text())
    env = {**os.environ, "SLURM_CONF": str(config)}
    munge = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "seed")]
    daemons = [
        [program("munged"), "--foreground", "--force", f"--socket={folder}/munge.socket", *munge],
        [program("slurmctld"), "-D"],
        *([program("slurmd"), "-D", "-N", node] for node in nodes),
    ]

    def ask(*argv: str) -> str:
        return subprocess.run(argv, env=env, capture_output=True, text=True, check=False).stdout

    with contextlib.ExitStack() as stack:
        log = stack.enter_context((folder / "daemons.log").open("w"))
        for argv in daemons:
            daemon = subprocess.Popen(argv, env=env, stdout=log, stderr=log, start_new_session=True)
            stack.enter_context(daemon)
            stack.callback(daemon.terminate)
            time.sleep(0.3)
        deadline = time.monotonic() + 60
        ready = f"{len(nodes)} idle"
        while ask(program("sinfo"), "--noheader", "-p", "grid", "-o", "%D %T").strip() != ready:
            if time.monotonic() > deadline:
                sys.exit(f"error: Slurm did not start:\n{Path(log.name).read_text()[-2000:]}")
            time.sleep(0.3)
        print(
            f"Slurm is up until Ctrl-C. In another shell:\n  export SLURM_CONF={config}", flush=True
        )
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with contextlib.suppress(KeyboardInterrupt):
            signal.pause()
        ask("scancel", f"--user={getpass.getuser()}")
        deadline = time.monotonic() + 40
        while ask("squeue", "--noheader") and time.monotonic() < deadline:
            time.sleep(0.5)


def main() -> None:
    # slurmd finds a job's processes by walking /proc, and signals them. Root may run it only as
    # the first process of a PID namespace.
    if os.geteuid() == 0 and os.getpid() != 1:
        sys.exit("error: this Slurm is not for root\n  fix: run `make cluster` as an ordinary user")
    if len(sys.argv) > 1:
        serve(Path(sys.argv[1]), sys.argv[2:])
        return
    with tempfile.TemporaryDirectory(prefix="heptare-slurm-") as folder:
        serve(Path(folder), [])


if __name__ == "__main__":
    main()
