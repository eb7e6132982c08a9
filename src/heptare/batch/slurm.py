"""Slurm: a group of jobs is an array. Workers use the campaign's folder directly."""

import functools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from heptare.batch import ledger, slurm_return
from heptare.batch.jobs import Demand, resources
from heptare.batch.ledger import JOBS_FOLDER, Group, Receipt
from heptare.batch.scheduler import NoRoomError, Queued, RefusedError
from heptare.batch.slurm_cluster import Cluster, Partition, read_cluster
from heptare.batch.slurm_commands import QUEUE_FORMAT, call, job_id, queued_jobs
from heptare.batch.slurm_nodes import why_closed
from heptare.batch.slurm_refusals import fix_for
from heptare.batch.slurm_request import check_partitions, check_time, partition_names, size_options
from heptare.core.errors import HeptareError, InputError
from heptare.core.shipped import shipped
from heptare.core.spec import Campaign

MARKER = "# heptare puts the request here.\n"
IDS_PER_CALL = 1000


def directive(*words: str) -> str:
    """sbatch splits these lines itself: it knows quotes and backslashes, and expands nothing."""
    quoted = (
        word
        if re.fullmatch(r"[\w=./%:,+-]+", word)
        else '"' + re.sub(r'([\\"])', r"\\\1", word) + '"'
        for word in words
    )
    return f"#SBATCH {' '.join(quoted)}\n"


def index_ranges(indices: list[int]) -> str:
    present = set(indices)
    firsts = [index for index in indices if index - 1 not in present]
    lasts = [index for index in indices if index + 1 not in present]
    return ",".join(f"{a}-{b}" if b > a else str(a) for a, b in zip(firsts, lasts, strict=True))


class Slurm:
    name = "slurm"
    whole_groups = False
    starvation_advice = (
        "Whole-node jobs can starve on a busy cluster. Name a reservation or a QOS of higher "
        "priority in [slurm], lower max_job_hours to help backfill, or set exclusive = false."
    )

    def __init__(self, folder: Path, campaign: Campaign) -> None:
        self._folder = folder.absolute()
        self._campaign = campaign
        self._request = campaign.request
        self._prefix = f"heptare-{campaign.id}-"

    def check(self) -> None:
        if re.search(r"[\\\x00-\x1f]", str(self._folder)):
            raise InputError(
                f"a batch script cannot name {str(self._folder)!r}",
                "choose an --out with no backslash or control character",
            )
        whole_nodes = self._request.exclusive and not self._campaign.doctor
        check_partitions(self._partitions(), whole_nodes=whole_nodes)

    @functools.cached_property
    def _cluster(self) -> Cluster:
        return read_cluster(self._clusters())

    def _partitions(self) -> list[Partition]:
        return self._cluster.named(partition_names(self._request))

    def grouped(self, demands: list[Demand]) -> Iterator[list[Demand]]:
        by_place: dict[tuple[str | None, ...], list[Demand]] = {}
        for demand in demands:
            place = demand.node, demand.node_type, demand.blocks[0].kernel
            by_place.setdefault(place, []).append(demand)
        if not (size := self._cluster.max_array):
            raise HeptareError(
                "this Slurm allows no job arrays", "raise MaxArraySize in slurm.conf"
            )
        for same in by_place.values():
            yield from (same[first : first + size] for first in range(0, len(same), size))

    def _script(self, group: Group) -> Path:
        return self._folder / JOBS_FOLDER / f"{group.number}.sbatch"

    def write(self, group: Group, demands: list[Demand]) -> None:
        need, place, settings = resources(self._campaign), demands[0], dict(self._request.settings)
        wanted = (
            settings.pop("constraint", None),
            place.node_type,
            place.kernel and place.kernel.feature,
        )
        features = [feature for feature in wanted if feature]
        check_time(self._partitions(), group.minutes)
        size = size_options(need, self._request, self._partitions(), place.node, features)
        if len(features) > 1:
            features = [f"({feature})" if "|" in feature else feature for feature in features]
        request = {
            "job-name": f"{self._prefix}{group.number}",
            "chdir": self._folder,
            "time": group.minutes,
            **size,
            "nodelist": place.node,
            "constraint": "&".join(features) or None,
            "clusters": settings.pop("cluster", None),
            **settings,
        }
        lines = [
            directive(f"--{key}={value}") for key, value in request.items() if value is not None
        ]
        lines += [directive("--exclusive")] if self._request.exclusive else []
        lines += [directive(*self._request.options)] if self._request.options else []
        variables = {
            "folder": str(self._folder),
            "group": str(group.number),
            "python": self._request.python or "",
            "pinned": "yes" if group.pinned else "",
        }
        lines += [f"{name}={shlex.quote(value)}\n" for name, value in variables.items()]
        template = shipped("jobs/slurm/worker.sbatch").read_text(encoding="utf-8")
        self._script(group).write_text(template.replace(MARKER, "".join(lines)), encoding="utf-8")

    def _array(self, indices: list[int]) -> str:
        limit = self._request.max_nodes
        return f"--array={index_ranges(indices)}" + (f"%{limit}" if limit else "")

    def command(self, group: Group) -> list[str]:
        return ["sbatch", self._array(list(range(len(group.blocks)))), str(self._script(group))]

    def submit(self, group: Group, indices: list[int], earlier: list[str]) -> Receipt | None:
        # "%N" limits one array, so arrays run in order. One that is pinned fills a single node.
        at_once = (self._request.max_nodes if group.pinned else 1) or 1
        waits = self._request.max_nodes and len(earlier) >= at_once
        after = [f"--dependency=afterany:{earlier[-at_once]}"] if waits else []
        while indices:
            argv = ["sbatch", "--parsable", self._array(indices), *after, str(self._script(group))]
            try:
                said = slurm_return.submit_array(
                    self._folder, self._campaign, argv, self._clusters()
                )
                return Receipt(group.number, indices, *job_id(said))
            except NoRoomError:
                indices = indices[: len(indices) // 2]
            except RefusedError as error:
                fix = fix_for(error.cause, self._campaign, self._clusters())
                raise RefusedError(error.cause, fix) from error
        return None

    def _clusters(self) -> list[str]:
        names = {receipt.cluster for receipt in ledger.receipts(self._folder)}
        names.add(self._request.settings.get("cluster"))
        listed = ",".join(sorted(filter(None, names)))
        return [f"--clusters={listed}"] if listed else []

    def queue(self) -> dict[str, Queued]:
        """Ask by name and not by user, so that a colleague sees the jobs too."""
        names = ",".join(f"{self._prefix}{group.number}" for group in ledger.groups(self._folder))
        if not names:
            return {}
        options = ["--noheader", "--all", "--array", f"--name={names}", f"--format={QUEUE_FORMAT}"]
        output = call("squeue", *self._clusters(), *options)
        several = "," in (partition_names(self._request) or "")
        return queued_jobs(output, self._prefix, several_partitions=several)

    def nodes(self) -> dict[str, str]:
        request = self._request
        reserved = "reservation" in request.settings or any(
            option.startswith("--reservation") for option in request.options
        )
        closed = why_closed(self._clusters(), has_reservation=reserved)
        constraint = request.settings.get("constraint")
        allowed = [
            node
            for partition in self._partitions()
            for node in partition.nodes
            if not constraint or node.may_meet(constraint)
        ]
        if request.nodes or request.node_types:
            allowed = [node for node in allowed if any(map(node.may_meet, request.node_types))]
        unknown = "Slurm has no such node" if closed else ""  # A site may hide them all.
        names = [*request.nodes, *(node.name for node in allowed)]
        return {name: closed.get(name, unknown) for name in names}

    def remove(self, jobs: list[Queued]) -> None:
        # The waiting ones first, or they would start on the nodes that the others free.
        ids = [job.id for job in sorted(jobs, key=lambda job: job.state == "running")]
        for first in range(0, len(ids), IDS_PER_CALL):
            call("scancel", "--quiet", *self._clusters(), *ids[first : first + IDS_PER_CALL])
