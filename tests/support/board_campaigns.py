"""Made-up campaigns that a site would take to its resource board."""

import zlib

import numpy as np

from heptare.core.records import RecordWriter
from heptare.core.spec import Block, NodeType
from support.made_up import FACTS, trial
from support.made_up_attempts import ROUNDS, Tried, attempts, container, fails

CPUS = {
    "rome": "AMD EPYC 7452 32-Core Processor",
    "milan": "AMD EPYC 7763 64-Core Processor",
    "icelake": "Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz",
}
FLEET = [
    NodeType("rome", "7452", 120, 1900),
    NodeType("milan", "7763", 80, 3100),
    NodeType("icelake", "6338", 60, 2000),
]
PLAN = 'title = "Containers for the 2027 pledge"\nsite = "Example Tier-2"\n'
ABILITIES = {
    "native": attempts(),
    "apptainer": container(read_home={}),
    "docker": container(fuse=fails("--device /dev/fuse"), read_home={}),
    "podman": container(io_uring=fails("allow it")),
    "control": attempts(),
}


class Board(Tried):
    """Jobs of an hour at 64 slots, on nodes that differ a little."""

    def __init__(self, folder, abilities=ABILITIES, kernels=(), **settings):
        super().__init__(folder, list(abilities), kernels, slots=[64], plan_text=PLAN, **settings)
        self.abilities, self.kernels = abilities, list(kernels) or [""]
        (folder / "plan.toml").write_text(PLAN)

    def measure(self, host, cost_pct, *, cpu=CPUS["rome"], noise_pct=0.1, changed=None):
        """`cost_pct` has what each arm and kernel adds. `changed` has a kernel's own abilities."""
        random = np.random.default_rng(zlib.crc32(host.encode()))
        for kernel in self.kernels:
            self.attempts += 1
            identity = {"campaign": self.id, "attempt": f"{self.attempts:04}", "host": host}
            records = RecordWriter(self.folder, {**identity, "emulated": False})
            header = records.header(kernel)
            facts = FACTS | {"cpu": cpu, "usable_cpus": 64, "online_cpus": 64}
            records.write(header | {"kind": "node", "facts": facts, "settings": {"kernel": kernel}})
            ready = {"kind": "arm", "runtime": "command", "image": "host", "facts": {}}
            ready |= {"command": [], "expect": [], "remedies": []}
            for arm, keys in (self.abilities | (changed or {}).get(kernel, {})).items():
                records.write(header | ready | {"arm": arm} | keys)
            usual = dict.fromkeys(["previous_arm", "failure", "log"])
            usual |= {"kind": "trial", "slots": 64, "load": "64", "image": "host", "inside": {}}
            usual |= {"checksums": [], "isolation": [], "workload": "job"}
            first = (self.attempts - 1) // len(self.kernels) * ROUNDS + 1
            for number in range(first, first + ROUNDS):
                block = Block(number, "job", 64, list(self.abilities), kernel=kernel).id
                for arm in self.abilities:
                    pct = cost_pct.get(arm, 0) + cost_pct.get(kernel, 0)
                    time_s = 36 * (100 + pct + noise_pct * random.normal())
                    where = {"block": block, "round": number, "arm": arm}
                    records.write(header | usual | where | trial(time_s))
                end = {"kind": "finished", "block": block, "trials": len(self.abilities)}
                records.write(records.header() | end)
            records.close()
        return self


def fleet_with_two_kernels(folder, hardened_pct=1.2):
    """docker is over on one node type. podman and the kernel each fit, but not together."""
    made = Board(folder, kernels=["stock", "hardened"], fleet=FLEET)
    for name, cpu in CPUS.items():
        cost_pct = {"apptainer": 0.3, "docker": 3.5 if name == "milan" else 1.4, "podman": 0.9}
        for number in range(5):
            costs = cost_pct | {"hardened": hardened_pct}
            made.measure(f"{name}{number}", costs, cpu=cpu, noise_pct=0.25)
    return made


def too_noisy(folder):
    cost_pct = {"apptainer": 0.3, "docker": 1.4, "podman": 0.9}
    return Board(folder, fleet=FLEET[:1]).measure("wn042", cost_pct, noise_pct=2.5)


def with_kernels(folder, cost_pct, changed=None):
    abilities = {"native": attempts(), "apptainer": container()}
    made = Board(folder, abilities, kernels=["stock", "hardened"])
    for host in "abcde":
        made.measure(host, cost_pct, changed=changed)
    return made.result()
