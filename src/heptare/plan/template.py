"""site-config/site.toml, fitted to this machine."""

import shutil

from heptare.core.programs import search_path
from heptare.core.shipped import shipped


def site_plan() -> str:
    text = shipped("site-config/site.toml").read_text(encoding="utf-8")
    for runtime in ("docker", "podman"):  # heptare brings an Apptainer of its own
        if not shutil.which(runtime, path=search_path()):
            header = f"[arms.{runtime}]"
            text = text.replace(f"\n{header}\n", f"\n# {header}   # not installed here\n")
    return text
