"""Names an arm as "podman (without SELinux)" where heptare had to switch a protection off."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from heptare.analysis.result import Result
from heptare.inputs.campaign.protections import joined
from heptare.report.document import Cells, Part, Table


def names(result: Result) -> dict[str, str]:
    """The longer names, by arm. One node is enough, since a figure may pool them all."""
    trials = result.trials
    found = trials.loc[trials["without"] != "", ["arm", "without"]].drop_duplicates()
    return {
        str(arm): f"{arm} (without {joined(rows['without'])})"
        for arm, rows in found.groupby("arm", observed=True)
    }


def in_tables(parts: Iterable[Part], result: Result) -> Iterator[Part]:
    longer = names(result)
    for part in parts:
        if longer and isinstance(part, Table):
            columns = _columns_of_arms(part, set(result.trials["arm"].unique()))
            groups = [[_named(row, columns, longer) for row in rows] for rows in part.groups]
            yield replace(part, groups=groups)
        else:
            yield part


def _columns_of_arms(table: Table, arms: set[str]) -> list[int]:
    """A table of one workload or node may have that as the header above its arms."""
    if "arm" in table.headers:
        return [at for at, header in enumerate(table.headers) if header in ("arm", "versus")]
    return [0] if all(row[0] in arms for rows in table.groups for row in rows) else []


def _named(row: Cells, columns: list[int], longer: dict[str, str]) -> Cells:
    return [longer.get(str(cell), cell) if at in columns else cell for at, cell in enumerate(row)]
