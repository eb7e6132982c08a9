"""What each arm really was."""

from collections.abc import Iterator

from rich.console import RenderableType

from heptare.analysis.result import Result
from heptare.report.terminal.layout import section, table

LEGEND = "rootfs is its own root file system; mnt, pid, user, net, ipc and uts are namespaces."


def parts(result: Result) -> Iterator[RenderableType]:
    trials = result.measurements.trials
    seen = trials[trials["failure"] == ""].groupby(["arm", "node"])["isolation"].unique().to_dict()
    lines = {}
    for record in result.measurements.arms:
        facts = record["facts"]
        how = [facts.get("version", record["runtime"]), facts.get("privilege"), facts.get("mount")]
        how += [f"{facts['storage']} storage"] if "storage" in facts else []
        for isolation in seen.get((record["arm"], record["host"]), ()):
            line = (record["arm"], ", ".join(filter(None, how)), isolation or "none")
            lines[line] = result.comparison.arms.index(record["arm"])
    if lines:
        yield section("What each arm was", LEGEND)
        ordered = sorted(lines, key=lines.__getitem__)
        yield table(["arm", "runtime", "isolation seen from inside"], map(list, ordered))
