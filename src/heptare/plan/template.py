"""site-config/site.toml, fitted to this machine."""

import re
import shutil

from heptare.core.programs import search_path
from heptare.core.shipped import shipped
from heptare.node.runtimes import RUNTIMES


def site_plan() -> str:
    text = shipped("site-config/site.toml").read_text(encoding="utf-8")
    for name, runtime in RUNTIMES.items():
        # The plan's other runtime is Apptainer, which heptare can install itself.
        if runtime.is_engine and not shutil.which(name, path=search_path()):
            text = re.sub(rf"(?m)^\[arms\.{name}\]\n(\w.*\n)*", _commented_out, text)
    return text


def _commented_out(table: re.Match[str]) -> str:
    header, *keys = table[0].splitlines()
    return "".join(f"# {line}\n" for line in [f"{header}   # not installed here", *keys])
