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
    for origin in origins:
        for host, node in origin.nodes.items():
            facts = node["facts"]
            shown = [(what, str(facts[key])) for key, what in NODE_FACTS.items() if facts.get(key)]
            if facts.get("virtual"):
                shown.append(("virtual machine", "yes"))
            mitigations = facts.get("mitigations", {}).items()
            shown += [(flaw, state) for flaw, state in mitigations if state != "Not affected"]
            name = f"{host} in {origin.input}" if len(origins) > 1 else host
            alike.setdefault(tuple(shown), []).append(name)
    if alike:
        yield Heading("The nodes")
    for shared, hosts in alike.items():
        lines: list[Cells] = [["nodes", listed(hosts, MAX_NAMED)]]
        lines += [[what, value] for what, value in shared]
        yield table(["fact", "value"], [], [], lines)
