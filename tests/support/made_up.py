"""Campaigns with chosen timings, written through the real record writer."""

import json
import zlib
from dataclasses import asdict

from heptare.analysis.result import analyze
from heptare.analysis.setting import Choices
from heptare.core.records import RecordWriter
from heptare.core.spec import Arm, Campaign, Workload
from heptare.inputs.campaign.reader import read_measurements
from heptare.node.trial.readings import UNITS

FACTS = {"cpu": "Some CPU", "usable_cpus": 8, "online_cpus": 8, "kernel_release": "5.14.0"}


def trial(loop_s, launch_s=0.0, **fields):
    phases = {"launch_s": launch_s, "loop_s": loop_s, "wall_s": launch_s + loop_s}
    metrics = {name: {"unit": UNITS[name], "values": [value]} for name, value in phases.items()}
    return {"metrics": metrics, **fields}


class MadeUp:
    def __init__(self, folder, arms, workloads=None, **settings):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.id = f"{zlib.crc32(folder.name.encode()):08x}"
        self.attempts = 0
        settings = {
            "control": "control" if "control" in arms else None,
            "slots": [1],
            "rounds": 1,
            "budget_pct": 2.0,
        } | settings
        listed = [Arm(name, "native") for name in arms]
        workloads = workloads or [Workload("job", ["job"])]
        campaign = Campaign(
            id=self.id, seed=1, workloads=workloads, arms=listed, baseline=arms[0], **settings
        )
        (folder / "campaign.json").write_text(json.dumps(asdict(campaign)))

    def attempt(
        self,
        blocks,
        *,
        host="wn1",
        workload="job",
        slots=1,
        first_round=1,
        finished=True,
        emulated=False,
        facts=None,
        empty_starts=None,
    ):
        """`blocks` holds one {arm: trial, or its time} per round."""
        self.attempts += 1
        identity = {"campaign": self.id, "attempt": f"{self.attempts:04}", "host": host}
        records = RecordWriter(self.folder, {**identity, "emulated": emulated})
        records.write(records.header() | {"kind": "node", "facts": FACTS | (facts or {})})
        for arm, start in (empty_starts or {}).items():
            ready = {"kind": "arm", "arm": arm, "runtime": "native", "image": "host", "facts": {}}
            ready |= {"command": [], "expect": [], "remedies": [], "empty_start": start}
            records.write(records.header() | ready)
        for number, block in enumerate(blocks, first_round):
            where = {"block": f"{number}/{workload}/{slots}", "round": number}
            where |= {"slots": slots, "load": str(slots)}
            for arm, given in block.items():
                usual = dict.fromkeys(["previous_arm", "failure", "log"])
                usual |= {
                    "workload": workload,
                    "size": None,
                    "arm": arm,
                    "image": "host",
                    "inside": {},
                }
                usual |= {"checksums": [], "isolation": []}
                fields = given if isinstance(given, dict) else trial(given)
                records.write(records.header() | {"kind": "trial"} | where | usual | fields)
            if finished:
                end = {"kind": "finished", "block": where["block"], "trials": len(block)}
                records.write(records.header() | end)
        records.close()
        return records.path

    def result(self, **options):
        return analyze(read_measurements(self.folder), Choices(**options))

    def row(self, arm, metric="wall_s", slots=1, **options):
        table = self.result(**options).table
        found = table[(table.arm == arm) & (table.metric == metric) & (table.slots == slots)]
        assert len(found) == 1
        return found.iloc[0]

    def notes(self):
        return {note.kind: note.text for note in self.result().remarks}
