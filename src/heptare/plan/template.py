"""site-config/site.toml, fitted to this machine."""

import shutil

from heptare.core.programs import search_path
from heptare.core.shipped import shipped
from heptare.node.runtimes import RUNTIMES


def site_plan() -> str:
    text = shipped("site-config/site.toml").read_text(encoding="utf-8")
    for name, runtime in RUNTIMES.items():
        # The plan's other runtime is Apptainer, which heptare can install itself.
        if runtime.is_engine and not shutil.which(name, path=search_path()):
            header = f"[arms.{name}]"
            text = text.replace(f"\n{header}\n", f"\n# {header}   # not installed here\n")
    return text
