"""Made-up campaigns in which each arm could do chosen things."""

import json
from dataclasses import asdict

from heptare.core.abilities import NEEDS, THREATS
from heptare.core.records import RecordWriter
from heptare.core.spec import Block, Kernel
from support.made_up import FACTS, MadeUp, trial

ROUNDS = 6


def fails(cure="", blame=(), detail="Operation not permitted"):
    return {"outcome": "fails", "detail": detail, "cure": cure, "blame": list(blame)}


def untried(detail="there is nothing to try it with"):
    return {"outcome": "untried", "detail": detail}


def attempts(**changes):
    """All needs and all threats work, but for `changes`."""
    usual = {"outcome": "works", "detail": "", "cure": "", "blame": []}
    names = (ability.name for ability in (*NEEDS, *THREATS))
    return {"attempts": [{"name": name, **usual, **changes.get(name, {})} for name in names]}


def container(**changes):
    return attempts(**{threat.name: fails() for threat in THREATS} | changes)


def refused(cause="it failed", blame=(), *, started=False):
    keys = {"cause": cause, "fix": "mend it", "started": started, "blame": list(blame)}
    return {"kind": "unavailable", **keys}


NO_NESTING = dict.fromkeys(["nested_apptainer", "user_namespaces"], fails("nesting = true"))


class Tried(MadeUp):
    """Only an arm that is named "native" has no isolation."""

    def __init__(self, folder, arms, kernels=(), **settings):
        super().__init__(folder, arms, rounds=ROUNDS, **settings)
        path = folder / "campaign.json"
        stored = json.loads(path.read_text())
        for arm in stored["arms"]:
            arm["runtime"] = "native" if arm["name"] in ("native", "control") else "command"
        stored["kernels"] = [asdict(k if isinstance(k, Kernel) else Kernel(k, [])) for k in kernels]
        path.write_text(json.dumps(stored))
        self.workloads = [workload["name"] for workload in stored["workloads"]]

    def visit(self, arms, *, host="wn1", kernel="", rounds=range(1, ROUNDS + 1), added_s=None):
        """`arms` has the keys of each arm's record, and `added_s` its cost by workload."""
        self.attempts += 1
        identity = {"campaign": self.id, "attempt": f"{self.attempts:04}", "host": host}
        records = RecordWriter(self.folder, {**identity, "emulated": False})
        header = records.header(kernel)
        records.write(header | {"kind": "node", "facts": FACTS, "settings": {"kernel": kernel}})
        ready = {"kind": "arm", "runtime": "command", "image": "host", "facts": {}}
        ready |= {"command": [], "expect": [], "remedies": []}
        for arm, keys in arms.items():
            records.write(header | ready | {"arm": arm} | keys)
        running = [arm for arm, keys in arms.items() if "cause" not in keys]
        usual = dict.fromkeys(["previous_arm", "failure", "log"])
        usual |= {"kind": "trial", "slots": 1, "load": "1", "image": "host", "inside": {}}
        usual |= {"checksums": [], "isolation": []}
        for workload in self.workloads:
            for number in rounds:
                block = Block(number, workload, 1, running, kernel=kernel).id
                where = {"block": block, "round": number, "workload": workload}
                for at, arm in enumerate(running):
                    more_s = (added_s or {}).get(workload, {}).get(arm, 0)
                    time_s = 10 + more_s + 0.00137 * ((number * (at + 2)) % 7)
                    records.write(header | usual | where | {"arm": arm} | trial(time_s))
                end = {"kind": "finished", "block": block, "trials": len(running)}
                records.write(records.header() | end)
        records.close()
        return self
