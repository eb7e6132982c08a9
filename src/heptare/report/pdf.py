"""The page for the resource board, as one sheet of A4. A summary takes as many as it needs."""

import functools
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import matplotlib
from matplotlib.figure import Figure
from reportlab import platypus
from reportlab.lib.colors import HexColor
from reportlab.lib.enums import TA_RIGHT
from reportlab.lib.pagesizes import A4
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas

from heptare import __version__
from heptare.analysis.result import Result
from heptare.report import plots, sections
from heptare.report.document import (
    Bullets,
    Cells,
    Command,
    Heading,
    Paragraph,
    Part,
    Plot,
    Table,
    Verdict,
)
from heptare.report.page import DEFAULT_TITLE, layouts, page_of
from heptare.report.summary import Summary

# Lengths are in points.
MARGIN = 38
FRAME_PADDING = 6  # reportlab's own
WIDTH, HEIGHT = (side - 2 * (MARGIN + FRAME_PADDING) for side in A4)
CELL_PADDING = 4
LONGEST_WORD = 130  # A longer one may be broken, to leave the other columns their room.
PLOT_DPI = 250
REGULAR, BOLD = "DejaVuSans", "DejaVuSans-Bold"  # matplotlib comes with these
INK, FAINT, RED = HexColor("#1c2024"), HexColor("#555d66"), "#b3261e"
COLOURS = {"within": "#176b32", "over": RED, "stopped": RED, "undecided": "#855c00"}


def _style(size: float, **keys: object) -> ParagraphStyle:
    usual = {"fontName": REGULAR, "fontSize": size, "leading": 1.3 * size, "textColor": INK}
    return ParagraphStyle("", **(usual | keys))  # type: ignore[arg-type]


BOXED = {"fontName": BOLD, "borderPadding": 6, "spaceBefore": 12, "spaceAfter": 12}
BOXED |= {"leftIndent": 6, "rightIndent": 6}
STYLES = {
    "title": _style(16, fontName=BOLD, spaceAfter=2),
    "byline": _style(9, textColor=FAINT, spaceAfter=6),
    "answer": _style(11.5, backColor=HexColor("#eef4fa"), **BOXED),
    "alarm": _style(9, backColor=HexColor("#fdeeec"), textColor=HexColor(RED), **BOXED),
    "heading": _style(10, fontName=BOLD, spaceBefore=8, spaceAfter=3, keepWithNext=True),
    "plain": _style(9, spaceAfter=4),
    "small": _style(7.2, textColor=FAINT, spaceBefore=3, spaceAfter=4),
    "bullet": _style(8, leftIndent=9, bulletFontName=REGULAR, bulletFontSize=8, spaceAfter=1),
    "cell": _style(8),
    "figure": _style(8, alignment=TA_RIGHT),
}


def render(result: Result | Summary) -> bytes:
    _font()
    if isinstance(result, Summary):
        body = _flowables(sections.parts(result), None)
        return _document(DEFAULT_TITLE, [_text(DEFAULT_TITLE, "title"), *body])
    page = page_of(result)
    _, figure = plots.for_page(page, result)
    picture = _picture(figure) if figure else None
    top = [_text(page.title, "title"), _text(page.byline, "byline")]
    for detail in layouts.details(page, with_advice=False):
        story = [*top, *_flowables(layouts.for_board(page, result, detail), picture)]
        if _height(story) <= HEIGHT:
            break
    return _document(page.title, [platypus.KeepInFrame(WIDTH, HEIGHT, story, mode="shrink")])


@functools.cache
def _font() -> TTFont:
    """Registers the fonts, and returns the regular one."""
    folder = Path(matplotlib.get_data_path(), "fonts/ttf")
    regular, bold = (TTFont(name, str(folder / f"{name}.ttf")) for name in (REGULAR, BOLD))
    pdfmetrics.registerFont(regular)
    pdfmetrics.registerFont(bold)
    pdfmetrics.registerFontFamily(REGULAR, normal=REGULAR, bold=BOLD)
    return regular


def _document(title: str, story: list[platypus.Flowable]) -> bytes:
    def sign(canvas: Canvas, _: object) -> None:
        canvas.setFont(REGULAR, 7)
        canvas.setFillColor(FAINT)
        canvas.drawString(MARGIN + FRAME_PADDING, MARGIN - 14, f"Made by heptare {__version__}")

    document = platypus.SimpleDocTemplate(
        out := io.BytesIO(),
        pagesize=A4,
        leftMargin=MARGIN,
        rightMargin=MARGIN,
        topMargin=MARGIN,
        bottomMargin=MARGIN,
        title=title,
        author="",
        subject="",
        creator=sections.TITLE,
    )
    document.build(story, onFirstPage=sign, onLaterPages=sign)
    return out.getvalue()


def _height(story: list[platypus.Flowable]) -> float:
    """A little too much, since the spaces between two parts overlap."""
    return sum(
        part.wrap(WIDTH, HEIGHT)[1] + part.getSpaceBefore() + part.getSpaceAfter() for part in story
    )


def _shown(text: str) -> str:
    """A letter that the font lacks stands as <U+4E2D>, as in the LaTeX report."""
    known = _font().face.charToGlyph
    return "".join(c if ord(c) in known else f"<U+{ord(c):04X}>" for c in " ".join(text.split()))


def _text(text: str, style: str, bullet: str | None = None) -> platypus.Paragraph:
    return platypus.Paragraph(escape(_shown(text)), STYLES[style], bulletText=bullet)


def _picture(figure: Figure) -> platypus.Image:
    width_in, height_in = figure.get_size_inches()
    png = io.BytesIO(plots.saved(figure, "png", dpi=PLOT_DPI))
    return platypus.Image(png, WIDTH, WIDTH * height_in / width_in)


def _flowables(
    parts: Iterable[Part], picture: platypus.Image | None
) -> Iterator[platypus.Flowable]:
    for part in parts:
        match part:
            case Heading():
                yield _text(part.text, "heading")
            case Paragraph():
                yield _text(part.text, part.tone)
            case Bullets():
                yield from (_text(item, "bullet", "\u2022") for item in part.items)
            case Command():
                yield _text(part.whole, "small")
            case Table():
                yield _table(part)
            case Plot() if picture:
                yield picture


def _table(table: Table) -> platypus.Table:
    styles = ["figure" if figures else "cell" for figures in table.figures]
    header: Cells = [Verdict(text, "") for text in table.headers]
    rows = [header, *(row for group in table.groups for row in group)]
    return platypus.Table(
        [list(map(_cell, row, styles)) for row in rows],
        colWidths=_widths(table),
        repeatRows=1,
        hAlign="LEFT",
        style=[
            ("FONTNAME", (0, 0), (-1, -1), REGULAR),
            ("VALIGN", (0, 0), (-1, -1), "TOP"),
            ("LEFTPADDING", (0, 0), (-1, -1), CELL_PADDING),
            ("RIGHTPADDING", (0, 0), (-1, -1), CELL_PADDING),
            ("TOPPADDING", (0, 0), (-1, -1), 1),
            ("BOTTOMPADDING", (0, 0), (-1, -1), 1.5),
            ("LINEBELOW", (0, 1), (-1, -1), 0.3, HexColor("#c9ced4")),
            ("LINEBELOW", (0, 0), (-1, 0), 0.8, INK),
        ],
    )


def _cell(cell: str | Verdict, style: str) -> platypus.Paragraph:
    if isinstance(cell, str):
        return _text(cell, style)
    colour = COLOURS.get(cell.tone or cell.word, "#1c2024")
    word = f'<font color="{colour}"><b>{escape(_shown(cell.word))}</b></font>'
    return platypus.Paragraph(word + escape(_shown(cell.tail)), STYLES[style])


def _widths(table: Table) -> list[float]:
    """Figures keep to one line. The other columns share what is left, as far as they need it."""
    size = STYLES["cell"].fontSize

    def width(text: str, *, bold: bool) -> float:
        letters = pdfmetrics.stringWidth(_shown(text), BOLD if bold else REGULAR, size)
        return letters + 2 * CELL_PADDING + 1

    rows = [row for group in table.groups for row in group]
    least, wanted = [], []
    for at, (header, figures) in enumerate(zip(table.headers, table.figures, strict=True)):
        texts = [(header, True), *((str(row[at]), isinstance(row[at], Verdict)) for row in rows)]
        wanted.append(max(width(text, bold=bold) for text, bold in texts))
        word = max(width(word, bold=bold) for text, bold in texts for word in text.split() or [""])
        least.append(wanted[-1] if figures else min(word, LONGEST_WORD))
    if sum(least) >= WIDTH:
        return [WIDTH * each / sum(least) for each in least]
    widths = least
    # The most modest wish is met first, so that one long cell does not wrap all the short ones.
    by_wish = sorted(range(len(widths)), key=lambda at: wanted[at] - least[at])
    for done, at in enumerate(by_wish):
        widths[at] += min(wanted[at] - widths[at], (WIDTH - sum(widths)) / (len(widths) - done))
    return widths
