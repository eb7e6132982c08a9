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
from heptare.node.system.kernel_strength import covers, name_of, parameters


@dataclass(frozen=True)
class Finding:
    active: bool | None  # None where this user cannot tell
    found: str
    chosen: bool = False  # somebody may have set it: it is not known to be the kernel's default
    lacking: bool = False  # this kernel has no such thing
    foreign: bool = False  # it is for another architecture


class RunningKernel:
    def __init__(self, root: Path = Path("/"), architecture: str = "") -> None:
        self._root = root
        self.release = read_text(root / "proc/sys/kernel/osrelease")
        self.architecture = architecture or os.uname().machine

    @cached_property
    def parameters(self) -> dict[str, str]:
        return parameters(read_text(self._root / "proc/cmdline"))

    @cached_property
    def _config_text(self) -> str:
        try:
            return gzip.decompress((self._root / "proc/config.gz").read_bytes()).decode()
        except (OSError, *GZIP_ERRORS):
            places = (f"boot/config-{self.release}", f"lib/modules/{self.release}/config")
            return max((read_text(self._root / place) for place in places), key=len)

    @cached_property
    def _config(self) -> dict[str, str]:
        return dict(re.findall(r"(?m)^(CONFIG_\w+)=(.*)", self._config_text))

    def find(self, setting: Setting) -> Finding:
        if not setting.is_for(self.architecture):
            return Finding(False, f"it is for {setting.architecture}", foreign=True)
        if setting.since and _numbers(self.release) < _numbers(setting.since):
            return Finding(False, f"it came with Linux {setting.since}", lacking=True)
        finders = {"boot": self._boot, "sysctl": self._sysctl, "build": self._build}
        return finders[setting.kind](setting)

    def _files(self, setting: Setting) -> list[Path]:
        name = setting.file.lstrip("/")
        if "*" in name:
            return sorted(self._root.glob(name))
        return [self._root / name] if name else []

    def _shown(self, setting: Setting) -> bool | None:
        """Whether the setting's files show it active. None if it names none that can be read."""
        text = "\n".join(filter(None, map(read_text, self._files(setting))))
        return bool(re.search(setting.pattern, text)) if text else None

    def _boot(self, setting: Setting) -> Finding:
        if setting.needs and self._config and setting.needs not in self._config:
            return Finding(False, f"this kernel lacks {setting.needs}", lacking=True)
        asked = self._asked(setting)
        if (shown := self._shown(setting)) is not None:
            found = f"{'seen' if shown else 'not seen'} in {setting.file}"
            return Finding(shown, found, chosen=shown and asked.chosen)
        if asked.active and "*" in setting.file and not self._files(setting):
            return Finding(False, f"it does nothing: there is no {setting.file}", lacking=True)
        return asked

    def _asked(self, setting: Setting) -> Finding:
        """What the command line and the build options say of a parameter."""
        if word := self.parameters.get(name_of(setting.name)):
            if setting.wanted:
                given = covers(self.parameters, setting.label)
            else:
                given = word.partition("=")[2] == setting.value
            unread = f"; {setting.file} cannot be read" if setting.file else ""
            return Finding(given, f"booted with {word}{unread}", chosen=given)
        if self._is_default_by(setting.default_with):
            return Finding(True, f"the default, by {setting.default_with}")
        if setting.default_without and self._config and setting.default_without not in self._config:
            return Finding(True, f"the default, without {setting.default_without}")
        return Finding(False, "not on the command line")

    def _is_default_by(self, option: str) -> bool:
        """Some options once implied a default, which newer kernels leave to OPTION_DEFAULT_ON."""
        name, _, value = option.partition("=")
        if name not in self._config or f"# {name}_DEFAULT_ON is not set" in self._config_text:
            return False
        return not value or self._config[name] == value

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


def _numbers(release: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", release)[:2]]


def is_fault(setting: Setting, finding: Finding) -> bool:
    """Whether it keeps the system from meeting the setting's profile."""
    if setting.conflict or finding.foreign or finding.active is None:
        return False
    if setting.forbidden:
        return finding.active
    return not finding.active and not (setting.optional and finding.lacking)
