"""Job ads, from `condor_history` with -long, -json or -jsonl. A batch's name is its arm."""

import re
from collections.abc import Iterator
from typing import Any

from heptare.inputs.logs.identity import Identity, Moment, Stage, resources_of
from heptare.inputs.logs.run import Run
from heptare.inputs.source import Source

LONG_FORM = re.compile(r"^[ \t]*JobStatus = \d", re.MULTILINE)
SHORT_FORM = re.compile(r"^ *ID +OWNER +SUBMITTED +RUN_TIME +ST\b", re.MULTILINE)
# Anything else ends an ad: an empty line, condor_q's title, or the banner in a history file.
AD_LINES = re.compile(r"(?:^[ \t]*\w+ = .*\n?)+", re.MULTILINE)
ATTRIBUTES = (
    *("ClusterId", "ProcId", "GlobalJobId", "QDate", "JobBatchName", "JobDescription"),
    *("JobStatus", "ExitBySignal", "ExitSignal", "ExitCode", "CommittedSuspensionTime"),
    *("NumJobStarts", "NumShadowStarts", "JobCurrentStartDate", "CompletionDate"),
    *("RemoteWallClockTime", "LastRemoteWallClockTime", "CommittedTime"),
    *("RemoteUserCpu", "RemoteSysCpu", "LastRemoteHost", "RemoteHost"),
    *("CpusProvisioned", "RequestCpus"),
    *("ActivationExecutionDuration", "SuccessCheckpointExitCode"),
)
IDLE, REMOVED, COMPLETED, HELD = 1, 3, 4, 5
OTHER_STATES = {REMOVED: "it was removed", HELD: "it was held"}

Ad = dict[str, Any]  # the ATTRIBUTES that have a plain value


def read(source: Source) -> list[Run] | None:
    documents = source.documents(lambda given: "JobStatus" in given and "ClusterId" in given)
    if documents:
        ads = [_from_json(document) for document in documents]
    elif "JobStatus = " in source.text and LONG_FORM.search(source.text):
        ads = list(_long_ads(source))
    elif "RUN_TIME" in source.text and SHORT_FORM.search(source.text):
        raise source.error(
            "this form of condor_history hides exit codes, and adds up evicted attempts",
            "run condor_history -long",
        )
    else:
        return None
    return [_run(ad) for ad in ads]


def _from_json(document: dict[str, Any]) -> Ad:
    """An expression is a string such as "/Expr(DiskUsage)/", and counts as undefined."""
    given = {name.lower(): value for name, value in document.items()}
    values = {name: given.get(name.lower()) for name in ATTRIBUTES}
    return {n: v for n, v in values.items() if v is not None and not str(v).startswith("/Expr(")}


def _long_ads(source: Source) -> Iterator[Ad]:
    import classad2

    for found in AD_LINES.finditer(source.text):
        parsed = classad2.parseOne(found[0], classad2.Parser.Old)
        # The library stops without a word at a line that it cannot read, and lets a later line
        # replace an earlier one.
        names = [line.split()[0].lower() for line in found[0].rstrip("\n").split("\n")]
        if not {"jobstatus", "clusterid"} & set(names):
            continue
        kept = {name.lower() for name in parsed}
        if lost := [at for at, name in enumerate(names) if name not in kept]:
            line = source.line_at(found.start()) + lost[0]
            raise source.error("this is no ClassAd attribute", "run condor_history -long", line)
        if names.count("clusterid") > 1 or "JobStatus" not in parsed:
            cause = "this is not one whole job ad, between two empty lines"
            raise source.error(cause, "run condor_history -long", source.line_at(found.start()))
        values = {name: parsed.eval(name) for name in ATTRIBUTES if name in parsed}
        yield {
            name: value for name, value in values.items() if type(value) in (int, float, str, bool)
        }


def _run(ad: Ad) -> Run:
    stage, wall_s = _stage(ad), _execution_s(ad)
    name = ad.get("JobBatchName") or ad.get("JobDescription")
    facts = {"name": name, "global": ad.get("GlobalJobId"), "submit": _moment(ad.get("QDate"))}
    if stage == Stage.ENDED:
        facts |= {"end": _moment(ad.get("CompletionDate")), "ad's time": _last_attempt_s(ad)}
        facts |= {name: ad.get(name) for name in ("LastRemoteHost", "ExitCode")}
    keys = (("htcondor", ad["ClusterId"], ad.get("ProcId", 0)),) if "ClusterId" in ad else ()
    resources = resources_of(int(ad.get("CpusProvisioned") or ad.get("RequestCpus") or 0))
    cpu_s = ad.get("RemoteUserCpu", 0) + ad.get("RemoteSysCpu", 0) or None
    return Run(
        id=Identity(keys, facts, stage, resources=resources),
        arm=name or "",
        node=str(ad.get("RemoteHost") or ad.get("LastRemoteHost", "")).rpartition("@")[2],
        order=ad.get("JobCurrentStartDate") or None,
        metrics={"wall_s": wall_s and max(wall_s, 0), "cpu_s": cpu_s},
        failure=_failure(ad, wall_s),
    )


def _moment(seconds: float | None) -> Moment | None:
    return Moment(seconds) if seconds else None


def _stage(ad: Ad) -> Stage:
    """A job that was given a node has started, though its container may not have."""
    marks = ("NumJobStarts", "NumShadowStarts", "JobCurrentStartDate", "RemoteWallClockTime")
    never_ran = not any(map(ad.get, marks))
    shows_starts = any(mark in ad for mark in marks)
    status = ad["JobStatus"]
    if never_ran and (status == IDLE or (status in OTHER_STATES and shows_starts)):
        return Stage.WAITING
    return Stage.ENDED if status in (COMPLETED, REMOVED) else Stage.RUNNING


def _execution_s(ad: Ad) -> float | None:
    """The time of the job's process, without the transfer of its files, where the ad has that.

    For a job that checkpoints itself, HTCondor counts only the part after the last checkpoint.
    """
    if "ActivationExecutionDuration" in ad and "SuccessCheckpointExitCode" not in ad:
        return float(ad["ActivationExecutionDuration"])
    return _last_attempt_s(ad)


def _last_attempt_s(ad: Ad) -> float | None:
    """RemoteWallClockTime adds all attempts up. A 0 is a time that was never filled in."""
    starts = max(ad.get("NumJobStarts", 0), ad.get("NumShadowStarts", 0))
    total_s = ad.get("RemoteWallClockTime")
    end, start = ad.get("CompletionDate"), ad.get("JobCurrentStartDate")
    candidates = [
        total_s if starts == 1 else None,
        ad.get("LastRemoteWallClockTime"),
        end - start if end and start else None,
        ad.get("CommittedTime"),
        total_s if starts == 0 else None,
    ]
    return next(filter(None, candidates), 0 if total_s == 0 else None)


def _failure(ad: Ad, wall_s: float | None) -> str:
    if ad["JobStatus"] != COMPLETED:
        return OTHER_STATES.get(ad["JobStatus"], "it had not finished")
    if ad.get("ExitBySignal"):
        return f"it was killed by signal {ad.get('ExitSignal')}"
    if "ExitCode" not in ad:
        return "its ad has no ExitCode"
    if ad["ExitCode"]:
        return f"it exited with status {ad['ExitCode']}"
    if ad.get("CommittedSuspensionTime"):
        return "it was suspended for a while"
    if wall_s is None:
        return "its ad does not give the time of its last attempt"
    if wall_s < 0:
        return "it ended before it started, as when the clock is set back"
    return "" if wall_s else "its time is 0"
