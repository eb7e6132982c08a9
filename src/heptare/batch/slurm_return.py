"""Brings back each node that Slurm reboots into one of a campaign's kernels.

Slurm changes a node's features when a job asks for others, and never changes them back. So each
array that may reboot its node is followed by a job that asks for the node's own kernel. That job
is queued before the array can start, and is none of the campaign's jobs: it runs however the array
ends, and whether or not heptare is ever called again.
"""

import contextlib
import json
import os
import re
import shlex
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from heptare.batch.ledger import JOBS_FOLDER
from heptare.batch.scheduler import RefusedError
from heptare.batch.slurm_commands import call, job_id
from heptare.core import privacy
from heptare.core.errors import HeptareError
from heptare.core.messages import count, listed, say
from heptare.core.spec import Campaign
from heptare.node.probe import OWN_FEATURE
from heptare.node.system.files import read_text

RETURNS_FILE = f"{JOBS_FOLDER}/returns.jsonl"
RETURN_MINUTES = 10  # The clock starts when the node is up.
FEATURE_NAME = re.compile(r"[\w.=-]+")


@dataclass(frozen=True)
class Node:
    available: set[str]
    active: set[str]
    state: str


@dataclass(frozen=True)
class Return:
    node: str
    features: list[str]  # The node has these while it runs its own kernel.
    script: str  # It is in the jobs' folder, and has the campaign's partition, account and so on.
    clusters: list[str]  # These are the options that name the cluster.


def submit_array(folder: Path, campaign: Campaign, argv: list[str], clusters: list[str]) -> str:
    """Run this `sbatch`, whose last word is a group's script, and return its output."""
    if not campaign.kernels:
        return call(*argv)
    sbatch, script = argv[:-1], Path(argv[-1])
    request, nodes = _request_in(script), _nodes(clusters)
    features = [set(FEATURE_NAME.findall(kernel.feature)) for kernel in campaign.kernels]
    of_plan = {name for names in features for name in names}
    wanted = of_plan.intersection(FEATURE_NAME.findall(request.get("constraint", "")))
    if not campaign.request.nodes:
        for names in features:  # If one kernel has no node, no array at all is submitted.
            _without_reboots(campaign, nodes, names)
        return call(*sbatch, *_without_reboots(campaign, nodes, wanted), str(script))

    name = request["nodelist"]
    back = _returns(folder).get(name)
    if not back and not (name in nodes and _may_reboot(nodes[name], of_plan)):
        return call(*argv)
    back = back or Return(name, _own_features(name, nodes[name], of_plan), script.name, clusters)
    text = script.read_text(encoding="utf-8")
    pinned = _pinned(folder, f"pinned-{script.name}", text, nodes.keys() - {name})
    if wanted <= set(back.features):
        return call(*sbatch, *pinned)
    output = call(*sbatch, "--hold", *pinned)
    array = job_id(output)[0]
    try:
        _keep(folder, campaign, back)
        _submit_return(folder, campaign, back, f"--dependency=afterany:{array}")
        call("scontrol", *clusters, "release", array)
    except BaseException:
        with contextlib.suppress(HeptareError):  # If it stays, it is held, and reboots nothing.
            call("scancel", "--quiet", *clusters, array)
        raise
    return output


def _keep(folder: Path, campaign: Campaign, back: Return) -> None:
    if back.node in _returns(folder):
        return
    with privacy.append_in(folder, folder / RETURNS_FILE) as file:
        file.write(f"\n{json.dumps(asdict(back))}")
    say(f"Slurm will reboot {back.node}, and a last job will bring back its own kernel.")
    if not _is_reserved(campaign):
        say(
            f"warning: until then, others' jobs can start on {back.node} under the campaign's "
            "kernels\n  fix: reserve the node, and set reservation in [slurm]"
        )


def _pinned(folder: Path, name: str, script: str, other_nodes: set[str]) -> list[str]:
    """Write the script so that it excludes all other nodes, and return sbatch's last words.

    With --nodelist, a job that needs a busy node rebooted is held as BadConstraints, and stays so
    when the node is free. That is so in Slurm 22.05 as in 26.05.
    """
    path = _written(folder, name, re.sub(r'(?m)^#SBATCH "?--nodelist=.*\n', "", script))
    if not other_nodes:
        return [path]
    others = _written(folder, f"{name}.exclude", "".join(f"{n}\n" for n in sorted(other_nodes)))
    return [f"--exclude={others}", path]


def _written(folder: Path, name: str, text: str) -> str:
    path = (folder / JOBS_FOLDER / name).absolute()
    with open(privacy.create_in(folder, folder / JOBS_FOLDER / name, os.O_TRUNC), "wb") as file:
        file.write(text.encode())
    return str(path)


def _request_in(script: Path) -> dict[str, str]:
    """The first value of each option, which is heptare's own."""
    found = re.findall(r'(?m)^#SBATCH "?--([\w-]+)=([^"\n]*)', script.read_text(encoding="utf-8"))
    return dict(reversed(found))


def _nodes(clusters: list[str]) -> dict[str, Node]:
    output = call("sinfo", *clusters, "--noheader", "--all", "--Node", "--format=%N|%f|%b|%T")
    rows = (line.strip().split("|") for line in output.splitlines() if line.count("|") == 3)
    return {
        name: Node(set(available.split(",")), set(active.split(",")), state)
        for name, available, active, state in rows
    }


def _is_away(node: Node) -> bool:
    """Whether heptare's helper has it under a profile, as for another campaign."""
    return OWN_FEATURE in node.available - node.active


def _may_reboot(node: Node, wanted: set[str]) -> bool:
    return bool(wanted & node.available) and (
        _is_away(node) or bool(wanted & node.available - node.active)
    )


def _without_reboots(campaign: Campaign, nodes: dict[str, Node], wanted: set[str]) -> list[str]:
    """Only nodes that the plan names are rebooted. Else a job goes where its kernel runs anyway."""
    offering = {name: node for name, node in nodes.items() if wanted & node.available}
    fit = {name for name, node in offering.items() if not _may_reboot(node, wanted)}
    if offering and not fit:
        raise HeptareError(
            f"no node has {listed(sorted(wanted))} as its own, and the plan names none to reboot",
            'name the nodes that Slurm may reboot, as in nodes = ["wn001", "wn002"]',
        )
    if wanted == {OWN_FEATURE}:  # A node that is hardened for good has that feature too.
        plain = {
            name for name in fit if sum(f.startswith("kernel_") for f in nodes[name].active) == 1
        }
        fit = plain or fit
    if not (unfit := sorted(offering.keys() - fit)):
        return []
    given = re.findall(r"(?:^| )(?:--exclude[= ]|-x ?)(\S+)", " ".join(campaign.request.options))
    return [f"--exclude={','.join([*given[-1:], *unfit])}"]


def _own_features(name: str, node: Node, kernels: set[str]) -> list[str]:
    if OWN_FEATURE in node.available:
        return [OWN_FEATURE]
    if running := sorted(kernels & node.active):  # The site has a helper of its own.
        return running
    raise HeptareError(
        f"{name} runs none of the plan's kernels, so no job could bring it back after a reboot",
        "add its present kernel to the plan, with the feature that the node has for it",
    )


def _is_reserved(campaign: Campaign) -> bool:
    request = campaign.request
    return "reservation" in request.settings or any(
        option.startswith("--reservation") for option in request.options
    )


def _returns(folder: Path) -> dict[str, Return]:
    found = {}
    for line in read_text(folder / RETURNS_FILE).splitlines():
        with contextlib.suppress(ValueError):  # A full disk tore it, so its array was cancelled.
            back = Return(**json.loads(line))
            found[back.node] = back
    return found


def _job_name(campaign: Campaign, back: Return) -> str:
    return f"heptare-return-{campaign.id}-{back.node}"


def _submit_return(
    folder: Path, campaign: Campaign, back: Return, *options: str, reserved: bool = True
) -> None:
    """It asks for what the group's script does, so a site that took the group takes it too."""
    group = (folder / JOBS_FOLDER / back.script).read_text(encoding="utf-8")
    request = "".join(re.findall(r"(?m)^#SBATCH .*\n", group))
    if not reserved:
        request = re.sub(r' "?--reservation[= ]\S+', "", request)
    script = f"#!/bin/sh\n{request}# Slurm boots the node's own kernel to run this.\n"
    other_nodes = _nodes(back.clusters).keys() - {back.node}
    call(
        "sbatch",
        f"--job-name={_job_name(campaign, back)}",
        f"--constraint={'&'.join(back.features)}",
        f"--time={RETURN_MINUTES}",
        *("--chdir=/", "--output=/dev/null", "--error=/dev/null"),  # It outlives the folder.
        *options,
        *_pinned(folder, f"return-{back.script}", script, other_nodes),
    )


def _not_back(folder: Path) -> Iterator[tuple[Return, Node]]:
    if not (returns := list(_returns(folder).values())):
        return
    nodes = _nodes(returns[0].clusters)
    for back in returns:
        node = nodes.get(back.node)
        # Slurm shows the new features from the start of a reboot, and marks the state with # or ^.
        if node and (not set(back.features) <= node.active or node.state.endswith(("#", "^"))):
            yield back, node


def _returning(campaign: Campaign, back: Return) -> dict[str, str]:
    """Why each job that is to bring the node back still waits."""
    name = f"--name={_job_name(campaign, back)}"
    output = call("squeue", *back.clusters, "--noheader", "--all", name, "--format=%i|%r")
    return dict(re.findall(r"(?m)^\s*(\d+)\|(.*)", output))


def _can_start(reason: str) -> bool:
    return not re.search(
        r"(?i)held|BadConstraints|Reservation ?(Deleted|Invalid)|was deleted", reason
    )


def send_back(folder: Path, campaign: Campaign) -> None:
    """Replace the returning jobs that somebody has removed, or whose reservation is over."""
    for back, node in list(_not_back(folder)):
        jobs = _returning(campaign, back)
        if set(back.features) <= node.active or any(map(_can_start, jobs.values())):
            continue
        if jobs:
            call("scancel", "--quiet", *back.clusters, *jobs)
        # The campaign's own jobs on that node would else reboot it again, after this one.
        ours = _arrays_for(folder, campaign, back)
        after = [f"--dependency=afterany:{':'.join(sorted(ours))}"] if ours else []
        try:
            _submit_return(folder, campaign, back, *after)
        except RefusedError:
            if not _is_reserved(campaign):
                raise
            _submit_return(folder, campaign, back, *after, reserved=False)


def _arrays_for(folder: Path, campaign: Campaign, back: Return) -> set[str]:
    """The campaign's arrays in the queue that are for the node."""
    output = call("squeue", *back.clusters, "--noheader", "--all", "--format=%F|%j")
    queued = re.findall(rf"(?m)^\s*(\d+)\|heptare-{re.escape(campaign.id)}-(\d+)$", output)
    return {
        array
        for array, group in queued
        if _request_in(folder / JOBS_FOLDER / f"{group}.sbatch").get("nodelist") == back.node
    }


def _others_on(back: Return) -> int:
    options = ["--noheader", "--all", "--states=R", f"--nodelist={back.node}", "--format=|%j"]
    names = re.findall(r"(?m)^\|(.*)", call("squeue", *back.clusters, *options))
    return sum(not name.startswith("heptare-") for name in names)


def nodes_away(folder: Path, campaign: Campaign) -> Iterator[str]:
    """Say which nodes are not on their own kernel, and what will bring them back."""
    for back, node in _not_back(folder):
        if set(back.features) <= node.active:
            yield f"{back.node} is not back yet: it is rebooting into its own kernel."
            continue
        changed = sorted(name for name in node.active if name.startswith("kernel_"))
        running = (
            f"{back.node} is not back: it has {listed(changed) if changed else 'another kernel'}"
        )
        jobs = {job: why for job, why in _returning(campaign, back).items() if _can_start(why)}
        if jobs:
            job, why = list(jobs.items())[-1]
            yield f"{running}. Job {job} will bring it back ({why}; the node is {node.state})."
        else:
            fix = f"run `heptare cancel {shlex.quote(str(folder))}`, or `resume` it"
            yield f"warning: {running}, and no job will bring it back\n  fix: {fix}"
        if others := _others_on(back):
            yield f"warning: {back.node} runs {count(others, 'other job')} under that kernel"
