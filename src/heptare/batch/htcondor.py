"""HTCondor, through its Python bindings: a group is a cluster. Files are transferred."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heptare.batch import ledger
from heptare.batch.htcondor_files import check_literal, submit_file, write_submit_file
from heptare.batch.jobs import Demand
from heptare.batch.ledger import Group, Receipt
from heptare.batch.scheduler import NoAnswerError, NoRoomError, Queued, RefusedError
from heptare.core.errors import HeptareError, InputError
from heptare.core.redaction import secrets_in
from heptare.core.spec import Campaign

IDLE, COMPLETED, HELD, SUSPENDED = 1, 4, 5, 7
ATTRIBUTES = [
    *("ClusterId", "ProcId", "JobStatus", "HeptareGroup", "HoldReason", "LastRejMatchReason"),
    *("JobMaterializeNextProcId", "JobMaterializePaused"),
]
# The schedd takes at most this many jobs at once, unless its admin has said otherwise.
MAX_CLUSTER = 20_000
NO_ROOM = re.compile(r"MAX_JOBS|Schedd says -[234]\b")  # its limits: in all, per owner, at once

# What HTCondor says when it has turned a submission down, and the fix.
REFUSALS = {
    r"Failed to create job ad|Submit:-?\d": "correct options or requirements in [htcondor]",
    r"commit.*(SCHEDD:\d|requirement|transform)": "your site asks that of every job; "
    "set it with accounting_group or options in [htcondor]",
}


def _bindings() -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # a missing configuration shows as a missing schedd
        import htcondor2
    return htcondor2


@contextlib.contextmanager
def _schedd() -> Iterator[Any]:
    htcondor = _bindings()
    try:
        yield htcondor.Schedd()
    except (htcondor.HTCondorException, OSError, RuntimeError) as error:
        said = " ".join(str(error).split())
        cause = f"HTCondor: {said}"
        if NO_ROOM.search(said):
            raise NoRoomError(cause, "try again when some jobs have ended") from error
        for pattern, fix in REFUSALS.items():
            if re.search(pattern, said):
                raise RefusedError(cause, fix) from error
        fix = "try again when `condor_q` answers here, as it does on an access point"
        raise NoAnswerError(cause, fix) from error


class HTCondor:
    name = "htcondor"
    whole_groups = True
    starvation_advice = (
        "Whole-node jobs start only on an empty partitionable slot. Empty some with condor_drain, "
        "use an accounting_group with a quota, or set exclusive = false. "
        "`condor_q -better-analyze` says whether any node matches."
    )

    def __init__(self, folder: Path, campaign: Campaign) -> None:
        self._folder = folder.absolute()
        self._campaign = campaign
        self._ours = f'HeptareCampaign == "{campaign.id}"'

    def check(self) -> None:
        request = self._campaign.request
        check_literal("the campaign's folder", str(self._folder))
        check_literal("accounting_group", request.settings.get("accounting_group", ""))
        for arm in self._campaign.arms:
            if arm.name in self._campaign.scheduler_started:
                check_literal(f'the image of arm "{arm.name}"', arm.image)
                if any(secrets_in(arm.image)):
                    raise InputError(
                        f'the image of arm "{arm.name}" has a password or token in its address, '
                        "which HTCondor would show to all in its queue and logs",
                        "fetch the image yourself, and name the file",
                    )
        _bindings()
        import classad2

        conditions = [
            *request.node_types,
            *(kernel.requirements for kernel in self._campaign.kernels),
        ]
        for expression in [request.settings.get("requirements", "true"), *conditions]:
            check_literal("the expression", expression)
            try:
                classad2.ExprTree(expression)
            except classad2.ClassAdException as error:
                raise InputError(
                    f"the plan has {expression!r}, which is no ClassAd expression",
                    "write it as in a submit file: 'OpSysMajorVer == 9'",
                ) from error

    def grouped(self, demands: list[Demand]) -> Iterator[list[Demand]]:
        for arm in dict.fromkeys(demand.arm for demand in demands):
            same = [demand for demand in demands if demand.arm == arm]
            yield from (same[at : at + MAX_CLUSTER] for at in range(0, len(same), MAX_CLUSTER))

    def write(self, group: Group, demands: list[Demand]) -> None:
        write_submit_file(self._folder, self._campaign, group, demands)

    def command(self, group: Group) -> list[str]:
        return ["condor_submit", str(submit_file(self._folder, group))]

    def submit(self, group: Group, indices: list[int], earlier: list[str]) -> Receipt | None:
        """A cluster goes in whole. Where the user may not queue so many, the schedd feeds it in."""
        if os.geteuid() == 0:
            raise HeptareError("HTCondor takes no jobs from root", "submit as an ordinary user")
        text = submit_file(self._folder, group).read_text(encoding="utf-8")
        for first_line in ("", "max_idle = 100\n"):
            with contextlib.suppress(NoRoomError), _schedd() as schedd:
                cluster = schedd.submit(_bindings().Submit(first_line + text)).cluster()
                return Receipt(group.number, list(range(len(group.blocks))), str(cluster))
        return None

    def queue(self) -> dict[str, Queued]:
        sizes = {group.number: len(group.blocks) for group in ledger.groups(self._folder)}
        with _schedd() as schedd:
            ads = schedd.query(self._ours, ATTRIBUTES, opts=_bindings().QueryOpts.IncludeClusterAd)
        jobs = {}
        for ad in ads:
            group, cluster = ad["HeptareGroup"], ad["ClusterId"]
            if ad.get("ProcId", -1) >= 0:
                if ad["JobStatus"] != COMPLETED:
                    jobs[f"{group}-{ad['ProcId']}"] = _queued(f"{cluster}.{ad['ProcId']}", ad)
            elif "JobMaterializeNextProcId" in ad:  # under a limit, these are not jobs yet
                later = Queued(str(cluster), "waiting", "for its turn, under the limit on jobs")
                if ad.get("JobMaterializePaused"):
                    later = Queued(str(cluster), "stuck", "its cluster is held or removed")
                elif self._blocked(cluster, ads):
                    later = Queued(str(cluster), "stuck", "held jobs take up its cluster's limit")
                for index in range(ad["JobMaterializeNextProcId"], sizes.get(group, 0)):
                    jobs.setdefault(f"{group}-{index}", later)
        return jobs

    def _blocked(self, cluster: int, ads: list[Any]) -> bool:
        jobs = [ad for ad in ads if ad["ClusterId"] == cluster and ad.get("ProcId", -1) >= 0]
        all_held = all(job["JobStatus"] == HELD for job in jobs)
        return all_held and len(jobs) >= (self._campaign.request.max_nodes or 1)

    def remove(self, jobs: list[Queued]) -> None:
        with _schedd() as schedd:
            # Whole clusters first, or removing a job would make room for the next one.
            clusters = {job.id for job in jobs if "." not in job.id}
            for identifier in sorted(clusters):
                schedd.act(_bindings().JobAction.Remove, int(identifier), "heptare")
            if single := [job.id for job in jobs if job.id.partition(".")[0] not in clusters]:
                schedd.act(_bindings().JobAction.Remove, single, "heptare")


def _queued(identifier: str, ad: Any) -> Queued:
    if ad["JobStatus"] == HELD:
        return Queued(identifier, "stuck", f"held: {ad.get('HoldReason', 'no reason given')}")
    if ad["JobStatus"] in (IDLE, SUSPENDED):
        reason = str(ad.get("LastRejMatchReason", "")).strip()
        return Queued(identifier, "waiting", reason, ad["JobStatus"] == IDLE)
    return Queued(identifier, "running")
