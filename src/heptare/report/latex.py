"""The report as a LaTeX document, whose booktabs tables can also be copied into another."""

import re
import unicodedata

from heptare.analysis.result import Result
from heptare.report import sections
from heptare.report.document import Bullets, Command, Heading, Paragraph, Part, Plot, Table
from heptare.report.summary import Summary

PREAMBLE = r"""\documentclass[a4paper]{article}
\usepackage[T1]{fontenc}
\usepackage{lmodern,array,booktabs}
\usepackage[margin=18mm]{geometry}
\setlength{\parindent}{0pt}
\setlength{\parskip}{1ex}
\setlength{\tabcolsep}{4pt}
\raggedright
\begin{document}"""
SPECIAL = {
    **{char: "\\" + char for char in "#$%&_{}"},
    **{char: "{" + char + "}" for char in "[]*"},  # after \\ or \item they would be arguments
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "`": r"\textasciigrave{}",
    "'": r"\textquotesingle{}",
    '"': r"\textquotedbl{}",
    "\u00b5": r"\textmu{}",
}
PLAIN_LETTERS = "\u00df\u00e6\u00c6\u00f8\u00d8\u0142\u0141\u0111\u0110"  # Latin, with no accent
LINE_CHARS = 108  # of a table, with two between columns
PAGE_ROWS = 28  # each may wrap once
LONG_WORD = 24


def render(result: Result | Summary) -> str:
    blocks = [PREAMBLE, rf"\section*{{{sections.TITLE}}}", *map(_block, sections.parts(result))]
    return "\n\n".join([*filter(None, blocks), "\\end{document}\n"])


def _char(char: str) -> str:
    """pdflatex stops at a letter that its fonts lack."""
    accented = char < "\u0180" and unicodedata.normalize("NFD", char)[0].isascii()
    if char in SPECIAL or (char.isprintable() and accented) or char in PLAIN_LETTERS:
        return SPECIAL.get(char, char)
    return rf"\textless{{}}U+{ord(char):04X}\textgreater{{}}"


def _text(text: object) -> str:
    words = (
        r"\allowbreak{}".join(
            "".join(map(_char, piece))
            for piece in (re.findall(r"[^/,=]{0,11}.", word) if len(word) > LONG_WORD else [word])
        )
        for word in str(text).split()
    )
    return re.sub(r"([-,])(?=\1)", r"\1{}", " ".join(words))  # -- and ,, are ligatures


def _block(part: Part) -> str:
    match part:
        case Heading():
            return rf"\subsection*{{{_text(part.text)}}}"
        case Paragraph():
            return _text(part.text) if part.tone == "plain" else rf"\textbf{{{_text(part.text)}}}"
        case Bullets():
            items = (rf"\item {_text(item)}" for item in part.items)
            return "\n".join([r"\begin{itemize}", *items, r"\end{itemize}"])
        case Command():
            return rf"{{\footnotesize\ttfamily {_text(part.whole)}\par}}"
        case Table():
            return _table(part)
        case Plot():
            return ""


def _table(table: Table) -> str:
    """A long table is cut into pages here, since longtable is right only on a second pass."""
    pages: list[list[str]] = [[]]
    for group in table.groups:
        for at, row in enumerate(group):
            if pages[-1] and len(pages[-1]) + (1 if at else len(group)) > PAGE_ROWS:
                pages.append([])
            gap = r"\addlinespace " if pages[-1] and not at and len(group) > 1 else ""
            pages[-1].append(gap + " & ".join(map(_cell, row, table.figures)) + r" \\")
    header = " & ".join(map(_text, table.headers)) + r" \\"
    start = [rf"{{\small\begin{{tabular}}{{{_columns(table)}}}", r"\toprule", header, r"\midrule"]
    end = [r"\bottomrule", r"\end{tabular}}"]
    return "\n\n".join("\n".join([*start, *rows, *end]) for rows in pages)


def _cell(cell: object, figure: bool) -> str:
    return _text(cell).replace("+/-", r"$\pm$").replace("-", "$-$") if figure else _text(cell)


def _columns(table: Table) -> str:
    """The widest columns of text wrap, as far as the page demands."""
    widths = table.widths()

    def total(most: int) -> int:
        return sum(
            2 + (w if fig else min(w, most)) for w, fig in zip(widths, table.figures, strict=True)
        )

    most = next((n for n in range(LINE_CHARS, 8, -1) if total(n) <= LINE_CHARS), 8)
    wrapped = rf">{{\raggedright\arraybackslash}}p{{{most / LINE_CHARS:.2f}\linewidth}}"
    kinds = zip(widths, table.figures, strict=True)
    return "".join("r" if figures else wrapped if width > most else "l" for width, figures in kinds)
