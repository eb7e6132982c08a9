"""What a report for people is made of. All text is plain: each format escapes it in its own way."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Paragraph:
    text: str
    tone: Literal["plain", "answer", "alarm", "small"] = "plain"


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Verdict:
    word: str  # empty where there is none
    remark: str
    tone: str = ""  # the word whose colour it takes, if not its own

    @property
    def tail(self) -> str:
        return f", {self.remark}" if self.word and self.remark else self.remark

    def __str__(self) -> str:
        return self.word + self.tail


Cells = list[str | Verdict]


@dataclass(frozen=True)
class Table:
    headers: list[str]
    figures: list[bool]  # for each column: figures stand on the right, and are never wrapped
    groups: list[list[Cells]]  # of rows

    def widths(self) -> list[int]:
        """Returns the length of each column's longest cell or header."""
        rows = [self.headers, *(row for group in self.groups for row in group)]
        return [max(len(str(cell)) for cell in column) for column in zip(*rows, strict=True)]

    def width(self) -> int:
        """Returns the columns of a terminal that it takes, if no cell is wrapped."""
        return sum(2 + width for width in self.widths()) - 1


@dataclass(frozen=True)
class Command:
    whole: str
    short: str  # for a terminal
    to_paste: bool = False  # so it stays on one line


@dataclass(frozen=True)
class Plot:
    """The place of one of `plots.PLOTS`, in a format that can show it."""

    name: str
    heading: str = ""


Part = Heading | Paragraph | Bullets | Table | Command | Plot


def table(labels: list[str], figures: list[str], texts: list[str], *groups: list[Cells]) -> Table:
    """Makes a table from the headers of its left, middle and right columns, and its rows."""
    headers = [*labels, *figures, *texts]
    kinds = [False] * len(labels) + [True] * len(figures) + [False] * len(texts)
    return Table(headers, kinds, list(groups))
