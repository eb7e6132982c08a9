"""Reads a kernel's settings from the running system. A label is never taken on trust."""

from __future__ import annotations

import gzip
import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from heptare.core.spec import Setting
from heptare.core.stored import GZIP_ERRORS
from heptare.node.system.files import read_text


@dataclass(frozen=True)
class Finding:
    active: bool | None  # None where this user cannot tell
    found: str
    chosen: bool = False  # somebody may have set it: it is not known to be the kernel's default
    lacking: bool = False  # this kernel has no such thing


class RunningKernel:
    def __init__(self, root: Path = Path("/")) -> None:
        self._root = root
        self.release = read_text(root / "proc/sys/kernel/osrelease")

    @cached_property
    def _parameters(self) -> dict[str, str]:
        """The last parameter of a name holds, and what follows -- is for init."""
        words = read_text(self._root / "proc/cmdline").partition(" -- ")[0].split()
        pairs = (word.partition("=") for word in words)
        return {name.replace("-", "_"): value for name, _, value in pairs}

    @cached_property
    def _config(self) -> dict[str, str]:
        try:
            text = gzip.decompress((self._root / "proc/config.gz").read_bytes()).decode()
        except (OSError, *GZIP_ERRORS):
            places = (f"boot/config-{self.release}", f"lib/modules/{self.release}/config")
            text = max((read_text(self._root / place) for place in places), key=len)
        return dict(re.findall(r"(?m)^(CONFIG_\w+)=(.*)", text))

    def find(self, setting: Setting) -> Finding:
        finders = {"boot": self._boot, "sysctl": self._sysctl, "build": self._build}
        return finders[setting.kind](setting)

    def _shown(self, setting: Setting) -> bool | None:
        """Whether the setting's file shows it active. None if it names no file that can be read."""
        text = read_text(self._root / setting.file.lstrip("/")) if setting.file else ""
        return bool(re.search(setting.pattern, text)) if text else None

    def _boot(self, setting: Setting) -> Finding:
        config, value = self._config, self._parameters.get(setting.name.replace("-", "_"))
        given = value == setting.value
        if setting.needs and config and setting.needs not in config:
            return Finding(False, f"this kernel lacks {setting.needs}", lacking=True)
        if (shown := self._shown(setting)) is not None:
            found = f"{'seen' if shown else 'not seen'} in {setting.file}"
            return Finding(shown, found, chosen=shown and given)
        if value is not None:
            unread = f"; {setting.file} cannot be read" if setting.file else ""
            found = f"booted with {setting.name}={value}".rstrip("=") + unread
            return Finding(given, found, chosen=given)
        if setting.default_with in config:
            return Finding(True, f"the default, by {setting.default_with}")
        if setting.default_without and config and setting.default_without not in config:
            return Finding(True, f"the default, without {setting.default_without}")
        return Finding(False, "not on the command line")

    def _sysctl(self, setting: Setting) -> Finding:
        path = self._root / "proc/sys" / setting.name.replace(".", "/")
        if not os.path.exists(path):
            if not os.access(path.parent, os.X_OK) and os.path.exists(path.parent):
                return Finding(None, "only root can read it")
            return Finding(False, "this kernel has no such sysctl", lacking=True)
        if not os.access(path, os.R_OK):
            return Finding(None, "only root can read it")
        value = " ".join(read_text(path).split())
        more = setting.or_more and value.isdecimal() and int(value) > int(setting.value)
        active = value == setting.value or more
        return Finding(active, f"it is {value}", chosen=active)

    def _build(self, setting: Setting) -> Finding:
        value = self._config.get(setting.name, "n")
        if self._shown(setting):
            return Finding(True, f"seen in {setting.file}", chosen=True)
        if not self._config and not setting.file:
            return Finding(None, "the kernel's configuration cannot be read")
        active = value == setting.value
        return Finding(
            active, f"it is {value}", chosen=active and not setting.optional, lacking=not active
        )


def is_fault(setting: Setting, finding: Finding) -> bool:
    """Whether it keeps the system from meeting the setting's profile."""
    if setting.conflict or finding.active is None:
        return False
    if setting.forbidden:
        return finding.active
    return not finding.active and not (setting.optional and finding.lacking)
