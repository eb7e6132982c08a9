"""What the nodes were."""

from collections.abc import Iterator

from heptare.analysis.changes import NODE_FACTS
from heptare.analysis.result import Result
from heptare.core.messages import listed
from heptare.report.document import Cells, Heading, Part, table

MAX_NAMED = 40


def parts(result: Result) -> Iterator[Part]:
    """Nodes whose facts agree share a table."""
    origins = result.measurements.origins
    alike: dict[tuple[tuple[str, str], ...], list[str]] = {}
    for origin, host in ((each, host) for each in origins for host in each.nodes):
        facts = origin.nodes[host]["facts"]
        own = [(what, str(facts[key])) for key, what in NODE_FACTS.items() if facts.get(key)]
        own += [("virtual machine", "yes")] * bool(facts.get("virtual"))
        own += [each for each in facts.get("mitigations", {}).items() if each[1] != "Not affected"]
        alike.setdefault(tuple(own), []).append(host + f" in {origin.input}" * (len(origins) > 1))
    if alike:
        yield Heading("The nodes")
    for own_facts, hosts in alike.items():
        lines: list[Cells] = [["nodes", listed(hosts, MAX_NAMED)], *map(list, own_facts)]  # type: ignore[list-item]
        yield table(["fact", "value"], [], [], lines)
