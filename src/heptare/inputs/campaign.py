"""Reads a campaign's folder."""

from pathlib import Path
from typing import Any

import pandas as pd

from heptare.inputs.checksums import COPIES_DIFFER, with_checksums_judged
from heptare.inputs.measurements import TRIAL_COLUMNS, Measurements
from heptare.node.errors import InputError
from heptare.node.records import Record, read_records, record_files
from heptare.node.spec import read_campaign
from heptare.plan.blocks import planned_blocks, undecided


def read_measurements(folder: Path) -> Measurements:
    """A block counts once: from the first attempt that finished it with all its trials readable."""
    campaign = read_campaign(folder)
    damage: list[str] = []
    latest: dict[str, dict[tuple[str, str], Record]] = {"node": {}, "arm": {}, "unavailable": {}}
    counted: dict[str, list[dict[str, Any]]] = {}
    units = {"wall_s": "s"}
    total = 0
    for path in record_files(folder):
        pending: dict[str, list[dict[str, Any]]] = {}
        try:
            for record in read_records(path, damage.append):
                if record["campaign"] != campaign.id:
                    damage.append(f"{path} belongs to another campaign, skipped")
                    break
                if record["kind"] == "trial":
                    total += 1
                    pending.setdefault(record["block"], []).append(_row(record))
                    units.update({name: m["unit"] for name, m in record["metrics"].items()})
                elif record["kind"] == "finished":
                    rows = pending.pop(record["block"], [])
                    if len(rows) == record["trials"]:
                        counted.setdefault(record["block"], rows)
                elif record["kind"] in latest:
                    latest[record["kind"]][record["host"], record.get("arm", "")] = record
        except (KeyError, TypeError, AttributeError, ZeroDivisionError) as error:
            raise InputError(
                f"{path} holds a record that heptare did not write ({error!r})",
                "restore the file from a copy, or move it out of the campaign",
            ) from error

    rows = [row for block in counted.values() for row in block]
    trials = pd.DataFrame(rows, columns=[*TRIAL_COLUMNS, *units])
    # The scheduler starts and stops such an arm's container out of the stopwatch's sight.
    unseen = [name for name in ("launch_s", "teardown_s") if name in units]
    trials.loc[trials["arm"].isin(campaign.arms_apart), unseen] = float("nan")
    trusted = [campaign.baseline, campaign.control or campaign.baseline]
    return Measurements(
        with_checksums_judged(trials, trusted),
        units,
        campaign,
        {host: record for (host, _), record in latest["node"].items()},
        list(latest["arm"].values()),
        list(latest["unavailable"].values()),
        len(counted),
        len(planned_blocks(folder, campaign)),
        undecided(folder, campaign),
        total - len(rows),
        damage,
    )


def _row(record: Record) -> dict[str, Any]:
    checksums, inside = set(record["checksums"]), record["inside"]
    return {
        **{key: record[key] for key in ("workload", "arm", "slots", "round", "image")},
        "kernel": "",
        "load": record["load"],
        "node": record["host"],
        "previous_arm": record["previous_arm"] or "",
        "failure": record["failure"] or (COPIES_DIFFER if len(checksums) > 1 else ""),
        "log": record["log"] or "",
        "checksum": min(checksums, default=""),
        "isolation": " ".join(record["isolation"]),
        "speculation": "store bypass: {}; indirect branch: {}".format(
            inside.get("store_bypass", "unknown"), inside.get("indirect_branch", "unknown")
        ),
        **{name: sum(m["values"]) / len(m["values"]) for name, m in record["metrics"].items()},
    }
