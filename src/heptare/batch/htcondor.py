"""HTCondor, through its Python bindings: a group is a cluster. Files are transferred."""

import contextlib
import os
import re
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from heptare.batch import ledger
from heptare.batch.htcondor_files import check_literal, submit_file, write_submit_file
from heptare.batch.htcondor_nodes import why_closed
from heptare.batch.jobs import Demand
from heptare.batch.ledger import Group, Receipt
from heptare.batch.scheduler import NoAnswerError, NoRoomError, Queued, RefusedError
from heptare.core.errors import HeptareError, InputError
from heptare.core.messages import listed
from heptare.core.redaction import secrets_in
from heptare.core.spec import Campaign

IDLE, COMPLETED, HELD, SUSPENDED = 1, 4, 5, 7
EARLIER_NODES = [f"MachineAttrMachine{age}" for age in range(1, 5)]  # as worker.sub keeps them
ATTRIBUTES = [
    *("ClusterId", "ProcId", "JobStatus", "HeptareGroup", "HoldReason", "LastRejMatchReason"),
    *("JobMaterializeNextProcId", "JobMaterializePaused"),
    *("HeptareMoves", "HeptareWillMove", "ExitCode", "NumShadowExceptions", "NumHoldsByReason"),
    *("NumShadowStarts", "HoldReasonCode", *EARLIER_NODES),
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
        "Whole-node jobs start only on an empty node. Empty some with condor_drain, "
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
        by_kind: dict[tuple[str | None, bool], list[Demand]] = {}
        for demand in demands:
            by_kind.setdefault((demand.arm, demand.node is None), []).append(demand)
        for same in by_kind.values():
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
                description = _bindings().Submit(first_line + text)
                _store_credentials(description)
                cluster = schedd.submit(description).cluster()
                return Receipt(group.number, list(range(len(group.blocks))), str(cluster))
        return None

    def queue(self) -> dict[str, Queued]:
        sizes = {group.number: len(group.blocks) for group in ledger.groups(self._folder)}
        with _schedd() as schedd:
            ads = schedd.query(self._ours, ATTRIBUTES, opts=_bindings().QueryOpts.IncludeClusterAd)
        nodes = _nodes() if any(map(_could_not_start_on, ads)) else None
        jobs = {}
        for ad in ads:
            group, cluster = ad["HeptareGroup"], ad["ClusterId"]
            if ad.get("ProcId", -1) >= 0:
                if ad["JobStatus"] != COMPLETED:
                    jobs[f"{group}-{ad['ProcId']}"] = _queued(
                        f"{cluster}.{ad['ProcId']}", ad, nodes
                    )
            elif "JobMaterializeNextProcId" in ad:  # under a limit, these are not jobs yet
                later = Queued(str(cluster), "waiting", "for its turn, under the limit on jobs")
                if ad.get("JobMaterializePaused"):
                    later = Queued(str(cluster), "stuck", "its cluster is held or removed")
                elif self._blocked(cluster, ads, nodes):
                    later = Queued(str(cluster), "stuck", "held jobs take up its cluster's limit")
                for index in range(ad["JobMaterializeNextProcId"], sizes.get(group, 0)):
                    jobs.setdefault(f"{group}-{index}", replace(later, unmade=True))
        return jobs

    def _blocked(self, cluster: int, ads: list[Any], nodes: set[str] | None) -> bool:
        jobs = [ad for ad in ads if ad["ClusterId"] == cluster and ad.get("ProcId", -1) >= 0]
        all_stuck = all(_queued("", job, nodes).state == "stuck" for job in jobs)
        return all_stuck and len(jobs) >= (self._campaign.request.max_nodes or 1)

    def nodes(self) -> dict[str, str]:
        self.check()
        htcondor = _bindings()
        try:
            slots = htcondor.Collector().query(htcondor.AdType.Startd, 'SlotType =!= "Dynamic"')
        except (htcondor.HTCondorException, OSError, RuntimeError) as error:
            cause = f"HTCondor: {' '.join(str(error).split())}"
            raise NoAnswerError(cause, "try again when `condor_status` answers here") from error
        return why_closed(slots, self._campaign.request)

    def remove(self, jobs: list[Queued]) -> None:
        with _schedd() as schedd:
            # Whole clusters first, or removing a job would make room for the next one.
            clusters = {job.id for job in jobs if "." not in job.id}
            for identifier in sorted(clusters):
                schedd.act(_bindings().JobAction.Remove, int(identifier), "heptare")
            if single := [job.id for job in jobs if job.id.partition(".")[0] not in clusters]:
                schedd.act(_bindings().JobAction.Remove, single, "heptare")


def _store_credentials(description: Any) -> None:
    """condor_submit does this by itself. A pool with Kerberos or tokens depends on it."""
    try:
        address = description.issue_credentials()
    except _bindings().HTCondorException as error:
        raise RefusedError(
            f"HTCondor cannot store your credentials: {' '.join(str(error).split())}",
            "renew them, as with kinit, and see that condor_submit works here",
        ) from error
    if address:
        raise RefusedError("HTCondor needs a token for these jobs", f"log in at {address}")


def _nodes() -> set[str] | None:
    """The pool's nodes, or None if the collector does not tell."""
    htcondor = _bindings()
    try:
        slots = htcondor.Collector().query(htcondor.AdType.Startd, projection=["Machine"])
    except (htcondor.HTCondorException, OSError, RuntimeError):
        return None
    return {slot["Machine"] for slot in slots if "Machine" in slot} or None


def _holds(ad: Any, condition: str) -> bool:
    return condition in ad and ad.eval(condition) is True


def _could_not_start_on(ad: Any) -> list[str]:
    """The nodes that a waiting job avoids."""
    if ad.get("JobStatus") != IDLE or not _holds(ad, "HeptareMoves"):
        return []
    return sorted({ad[key] for key in EARLIER_NODES if isinstance(ad.get(key), str)})


def _queued(identifier: str, ad: Any, nodes: set[str] | None) -> Queued:
    if ad["JobStatus"] == HELD:
        reason = f"held: {ad.get('HoldReason', 'no reason given')}"
        return Queued(identifier, "waiting" if _holds(ad, "HeptareWillMove") else "stuck", reason)
    if tried := _could_not_start_on(ad):
        if nodes and nodes.issubset(tried):
            reason = f"it has tried every node, {listed(tried)}; logs/htcondor.log may say more"
            return Queued(identifier, "stuck", reason)
        reason = f"for another node, since it could not start on {listed(tried)}"
        return Queued(identifier, "waiting", reason, lacks_node=True)
    if ad["JobStatus"] in (IDLE, SUSPENDED):
        reason = str(ad.get("LastRejMatchReason", "")).strip()
        return Queued(identifier, "waiting", reason, ad["JobStatus"] == IDLE)
    return Queued(identifier, "running")
