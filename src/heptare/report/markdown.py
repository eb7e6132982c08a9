"""The report as Markdown, with GitHub's tables."""

import re
import textwrap

from heptare.analysis.result import Result
from heptare.report import sections
from heptare.report.document import Bullets, Command, Heading, Paragraph, Part, Plot, Table
from heptare.report.summary import Summary

MARKUP = re.compile(r"[\\`*_\[\]<>|&$~#@]|:(?=//|\w+:)")
LIST_MARK = re.compile(r"^(\d*)([-+.)])(?=\s|$)")


def render(result: Result | Summary) -> str:
    blocks = [f"# {sections.TITLE}", *map(_block, sections.parts(result))]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _text(text: object) -> str:
    return LIST_MARK.sub(r"\1\\\2", MARKUP.sub(r"\\\g<0>", " ".join(str(text).split())))


def _block(part: Part) -> str:
    match part:
        case Heading():
            return f"## {_text(part.text)}"
        case Paragraph():
            return _text(part.text) if part.tone == "plain" else f"**{_text(part.text)}**"
        case Bullets():
            return "\n".join(f"- {_text(item)}" for item in part.items)
        case Command():
            return textwrap.indent(part.whole, "    ")
        case Table():
            rows = [map(_text, row) for group in part.groups for row in group]
            rule = ("--:" if figures else "---" for figures in part.figures)
            lines = (" | ".join(row) for row in (map(_text, part.headers), rule, *rows))
            return "\n".join(f"| {line} |" for line in lines)
        case Plot():
            return ""
