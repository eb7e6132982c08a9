"""What an image's variables add to a workload's environment."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from heptare.core.programs import SYSTEM_PATH

SLOT_IN_VALUE = "\0slot\0"  # A script may derive a value from HOME, which each copy has its own of.


@dataclass(frozen=True)
class ImageEnv:
    variables: dict[str, str] = field(default_factory=dict, repr=False)  # They may hold secrets.
    set_by_runtime: bool = False

    def over_defaults(self, slot: Path) -> dict[str, str]:
        """The variables that the stopwatch has to set: the image's, and heptare's defaults."""
        given = {} if self.set_by_runtime else self.variables
        env = {name: value for name, value in given.items() if not name.startswith("HEPTARE_")}
        env["PATH"] = self.path
        if not self._chooses_locale():
            env["LC_ALL"] = "C"
        return {name: value.replace(SLOT_IN_VALUE, str(slot)) for name, value in env.items()}

    @property
    def path(self) -> str:
        """As under Apptainer, the system's folders follow the image's own."""
        folders = f"{self.variables.get('PATH', '')}:{SYSTEM_PATH}".split(":")
        return ":".join(dict.fromkeys(filter(None, folders)))

    def _chooses_locale(self) -> bool:
        """Apptainer itself sets LANG=C."""
        names = [name for name in self.variables if name == "LANG" or name.startswith("LC_")]
        return any(self.variables[name] not in ("", "C") for name in names)


NO_IMAGE = ImageEnv()
