"""Job ads, from `condor_history` with -long, -json or -jsonl. A batch's name is its arm."""

import json
import re
from typing import Any

from heptare.inputs.source import Run, Source

ATTRIBUTE = re.compile(r"^[ \t]*(\w+) = (.*?)[ \t]*$", re.MULTILINE)
SHORT_FORM = re.compile(r"^ *ID +OWNER +SUBMITTED +RUN_TIME +ST\b", re.MULTILINE)
COMPLETED = 4
OTHER_STATES = {3: "it was removed", 5: "it was held"}

Ad = dict[str, Any]


def read(source: Source) -> list[Run] | None:
    ads = source.documents(lambda each: "JobStatus" in each and "ClusterId" in each)
    if not ads and "JobStatus = " in source.text:
        paragraphs = re.split(r"\n\s*\n", source.text)
        ads = [{k: _literal(v) for k, v in ATTRIBUTE.findall(each)} for each in paragraphs]
        ads = [ad for ad in ads if "JobStatus" in ad or "ClusterId" in ad]
    if not ads and "RUN_TIME" in source.text and SHORT_FORM.search(source.text):
        raise source.error(
            "this form of condor_history hides exit codes, and adds up evicted attempts",
            "run condor_history -long",
        )
    return [_run({key.lower(): value for key, value in ad.items()}) for ad in ads] or None


def _literal(text: str) -> Any:
    """An expression counts as undefined."""
    if text.startswith('"'):
        return text[1:-1].replace('\\"', '"')
    try:
        return json.loads(text.lower()) if text[:1] not in "[{" else None
    except ValueError:
        return None


def _run(ad: Ad) -> Run:
    wall_s = _last_attempt_s(ad)
    cpu = [ad.get("remoteusercpu"), ad.get("remotesyscpu")]
    return {
        "id": ("htcondor", ad.get("clusterid"), ad.get("procid"), ad.get("qdate"), wall_s),
        "arm": ad.get("jobbatchname") or ad.get("jobdescription"),
        "node": str(ad.get("lastremotehost") or "").rpartition("@")[2],
        "order": ad.get("jobcurrentstartdate") or 0,
        "wall_s": wall_s and max(wall_s, 0),
        "cpu_s": None if None in cpu else sum(cpu),
        "failure": _failure(ad, wall_s),
    }


def _last_attempt_s(ad: Ad) -> Any:
    """RemoteWallClockTime adds all attempts up."""
    if max(ad.get("numjobstarts") or 0, ad.get("numshadowstarts") or 0) == 1:
        return ad.get("remotewallclocktime")
    if ad.get("lastremotewallclocktime"):
        return ad["lastremotewallclocktime"]
    if ad.get("completiondate") and ad.get("jobcurrentstartdate"):
        return ad["completiondate"] - ad["jobcurrentstartdate"]
    return ad.get("committedtime") or (
        None if "numjobstarts" in ad else ad.get("remotewallclocktime")
    )


def _failure(ad: Ad, wall_s: float | None) -> str:
    if ad.get("jobstatus") != COMPLETED:
        return OTHER_STATES.get(ad.get("jobstatus", 0), "it had not finished")
    if ad.get("exitbysignal"):
        return f"it was killed by signal {ad.get('exitsignal')}"
    if ad.get("exitcode") is None:
        return "its ad has no ExitCode"
    if ad["exitcode"]:
        return f"it exited with status {ad['exitcode']}"
    if ad.get("committedsuspensiontime"):
        return "it was suspended for a while"
    if wall_s is None:
        return "its ad does not tell its last attempt from the others"
    return "it ended before it started, as when the clock is set back" * (wall_s < 0)
