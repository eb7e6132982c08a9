"""What a reader must know about the way in which a campaign ran."""

from collections.abc import Iterator

from heptare.inputs.measurements import Note, Origin
from heptare.node.messages import listed
from heptare.node.records import Record


def notes(origin: Origin, unavailable: list[Record]) -> list[Note]:
    return [*_unavailable(unavailable), *_shared(origin), *_apart(origin), *_remedies(origin)]


def _unavailable(records: list[Record]) -> Iterator[Note]:
    hosts: dict[tuple[str, str, str], list[str]] = {}
    for record in records:
        hosts.setdefault((record["arm"], record["cause"], record["fix"]), []).append(record["host"])
    for (arm, cause, fix), names in hosts.items():
        text = f"{arm} could not run on {listed(names)}: {cause}."
        yield Note("unavailable", text, f"Fix: {fix}.")


def _shared(origin: Origin) -> Iterator[Note]:
    campaign = origin.campaign
    facts = [node["facts"] for node in origin.nodes.values()]
    part_of_node = any(each["usable_cpus"] < each["online_cpus"] for each in facts)
    if part_of_node or (campaign.scheduler and not campaign.request.exclusive):
        yield Note(
            "shared-node",
            "The node was shared: heptare did not have all of it, and other jobs may have run too.",
            "They widen the intervals, and a slot count says nothing of the node's whole load.",
        )


def _apart(origin: Origin) -> Iterator[Note]:
    for arm in origin.campaign.arms_apart:
        text = (
            f"{arm} ran in jobs of its own. HTCondor's start of the container is not in its time."
        )
        yield Note("apart", text)


def _remedies(origin: Origin) -> Iterator[Note]:
    texts = (
        f"{record['arm']} ran with {' '.join(remedy['options'])}, because {remedy['cause']}."
        for record in origin.arms
        for remedy in record["remedies"]
    )
    return (Note("remedy", text) for text in dict.fromkeys(texts))
