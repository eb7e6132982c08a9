"""Sets the page out in a document's parts, for the admin's terminal and for the board."""

import shlex
from collections.abc import Iterator
from dataclasses import dataclass

from heptare.analysis.comparison import PROJECTED
from heptare.analysis.result import Result
from heptare.core.abilities import THREATS
from heptare.core.messages import count
from heptare.report.document import Bullets, Command, Heading, Paragraph, Part, Plot, Table
from heptare.report.page import Page, cells
from heptare.report.sections.answer import resume_command

PLOT = "choices"
OPTIONAL: tuple[cells.Key, ...] = ("nodes", "hs23", "breaks", "buys")  # in a terminal, by priority


@dataclass(frozen=True)
class Detail:
    spelled: int  # So many of the caveats, from the gravest on, are spelled out.
    with_advice: bool = False


def details(page: Page, *, with_advice: bool) -> Iterator[Detail]:
    """From the longest to the shortest, for a format to take the first that fits."""
    spelled = len(page.caveats)
    if with_advice:
        advised = max((at for at, caveat in enumerate(page.caveats, 1) if caveat.advice), default=0)
        yield from (Detail(number, with_advice=True) for number in range(spelled, advised - 1, -1))
        spelled = advised
    yield from (Detail(number) for number in range(spelled, -1, -1))


def for_terminal(page: Page, table: Table, detail: Detail, steps: list[Part]) -> Iterator[Part]:
    yield from _answer(page, page.pilots_with_cures)
    if page.choices:
        yield from (Heading(page.legend), table, *_left_out(page))
    yield from _caveats(page, detail)
    yield from steps


def narrow_table(page: Page, result: Result, width: int) -> Table:
    """The table, with those of the optional columns that leave each row on one line."""
    every = cells.columns_of(page, result)
    columns = _without(every, OPTIONAL)
    for key in (key for key in OPTIONAL if key in every):
        wider = columns | {key: every[key]}
        if key == "nodes" or cells.table_of(page, wider).width() <= width:
            columns = wider
    return cells.table_of(page, columns)


def _without(columns: cells.Columns, keys: tuple[cells.Key, ...]) -> cells.Columns:
    return {key: column for key, column in columns.items() if key not in keys}


def next_steps(page: Page, result: Result, folder: str) -> list[Part]:
    """`folder` is that of the campaign that has just run, or "" after `heptare analyze`."""
    rows = [row for choice in page.choices if not choice.is_ruled_out for row in choice.rows]
    lines = []
    if command := resume_command(rows, result):
        lines.append(f"{command}  # more rounds, to decide")
    if not folder:
        text = "Add --full for the evidence, or --output board.pdf for one page to hand on."
        return [*_next(lines), Paragraph(text)]
    analyze = shlex.join(["heptare", "analyze", folder])
    lines += [f"{analyze} --output board.pdf  # one page", f"{analyze} --full  # the evidence"]
    return _next(lines)


def _next(lines: list[str]) -> list[Part]:
    commands = [Command(line, line, to_paste=True) for line in lines]
    return [Heading("Next"), *commands] if commands else []


def for_board(page: Page, result: Result, detail: Detail) -> Iterator[Part]:
    yield from _answer(page, page.pilots)
    columns = cells.columns_of(page, result)
    if page.choices:
        of_cost = _without(columns, ("buys", "breaks"))
        yield from (Heading("What each choice costs"), cells.table_of(page, of_cost))
        yield from _left_out(page)
        yield Paragraph(" ".join([page.legend, *_of_the_fleet(page, result)]), "small")
    yield Plot(PLOT)
    if page.choices and "buys" in columns:
        yield from (Heading("What each buys and breaks"), cells.tradeoff_table(page, columns))
        yield Paragraph(f"The threats are {cells.threat_names(list(THREATS))}.", "small")
    yield from _caveats(page, detail)
    yield from (Heading("Method"), Bullets(page.method))


def _answer(page: Page, pilots: str) -> Iterator[Part]:
    """With nothing to compare, the slot count is the answer."""
    yield from (Paragraph(f"WARNING: {text}", "alarm") for text in page.alarms)
    if lead := page.recommendation or page.slots:
        yield Paragraph(lead, "answer")
    slots = page.slots if page.recommendation else ""
    yield Paragraph(" ".join(filter(None, [page.reasons, pilots, slots])))


def _left_out(page: Page) -> Iterator[Part]:
    if page.left_out:
        yield Paragraph(f"The full report has {count(page.left_out, 'more choice')}.")


def _of_the_fleet(page: Page, result: Result) -> Iterator[str]:
    if (fleet := result.fleet) and len(fleet.table):
        measured = [kind for kind in fleet.fleet if kind.name in fleet.measured]
        nodes, hs23 = sum(k.nodes for k in measured), sum(k.nodes * k.hs23 for k in measured)
        whose = "the measured types'" if fleet.unmeasured else "the fleet's"
        text = f"The loss is that of {whose} {count(nodes, 'node')} and {hs23:.0f} HS23"
        if any(choice.loss and choice.loss["metric"] == PROJECTED for choice in page.choices):
            text += f", with jobs of {result.comparison.design.job_hours:g} h"
        yield f"{text}; +/- is its 95% interval."
    elif not fleet:
        yield "The plan lists no fleet, so there is no loss in HS23 or nodes."


def _caveats(page: Page, detail: Detail) -> Iterator[Part]:
    texts = [
        f"{caveat.text} {caveat.advice}".rstrip() if detail.with_advice else caveat.text
        for caveat in page.caveats[: detail.spelled]
    ]
    if rest := "; ".join(dict.fromkeys(c.brief for c in page.caveats[detail.spelled :])):
        texts.append(f"{'Also' if texts else 'In short'}: {rest}.")
    if texts:
        yield from (Heading("What is in doubt"), Bullets(texts))
