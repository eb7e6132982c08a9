"""What a runtime's adapter returns: a description of how to start a program under an arm."""

from __future__ import annotations

import csv
import io
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from heptare.core.errors import ArmError, NotInstalledError
from heptare.core.programs import search_path, without_usage
from heptare.core.spec import Arm
from heptare.node.trial.environment import ImageEnv

# Placeholders. No argument can hold a NUL, so no user's text is ever taken for one.
SLOT = "\0slot\0"
NAME = "\0name\0"
REMEDIES = "\0remedies\0"
INNER_REMEDIES = "\0inner remedies\0"  # of a runtime inside another
GIVEN = "\0given\0"  # the place of a remedy that the adapter has put in by itself
SomeLauncher = TypeVar("SomeLauncher", bound="Launcher")


@dataclass(frozen=True)
class Symptom:
    """A way in which a runtime fails to start, and either options that get round it or advice."""

    pattern: str
    advice: str
    remedy: tuple[str, ...] = ()
    place: str = REMEDIES  # the word that the remedy goes in for
    without: str = ""  # the protection that the remedy switches off; the report names it
    last_resort: bool = False  # Its remedy is for any failure that no other remedy fits.


@dataclass(frozen=True)
class Start:
    """One copy that is about to be started."""

    slot: Path
    name: str
    program: list[str]


@dataclass(frozen=True)
class Launcher:
    arm: Arm
    argv: list[str]  # the program to start follows; empty for no launcher at all
    env: dict[str, str] | None = None  # the runtime's own; None to give it the workload's
    evidence: tuple[str, ...] = ()
    stdin: bool = False  # whether standard input is sure to be passed on
    symptoms: tuple[Symptom, ...] = ()
    remedied: tuple[Symptom, ...] = ()
    contract: str = ""  # what it must do, where the launcher is the user's own
    facts: dict[str, str] = field(default_factory=dict)
    surrounding: tuple[str, ...] = ()  # isolation that was seen around the worker itself
    lay_out: Callable[[Start], object] | None = None  # makes the files that argv names, untimed
    takes_program: bool = True  # if not, one of those files names it
    gather: Callable[[Path], None] | None = None  # brings a slot's results back, untimed
    emulated: bool = False
    memory_mb: int = 0  # that each copy may come to use, whatever the workload
    only_a_client: bool = False  # of a hypervisor, whose guests are no processes of this node
    has_daemon: bool = False  # A daemon starts the workload, and the launcher is only its client.
    empty_start: dict[str, float] = field(default_factory=dict)  # its costs with no workload
    image_env: ImageEnv = field(default_factory=ImageEnv)  # known once it has started

    @property
    def in_container(self) -> bool:
        """Whether the workload gets a root and an environment that the runtime does not share."""
        return self.env is not None

    @property
    def expected(self) -> list[str]:
        return list(dict.fromkeys([*self.evidence, *self.arm.expect]))

    def remedied_for(self: SomeLauncher, said: str) -> SomeLauncher | None:
        """This launcher with one more remedy for what the runtime said, if one is left to try."""
        untried = [s for s in self._shown(said) if s.remedy and s not in self.remedied]
        untried.sort(key=lambda symptom: symptom.last_resort)
        return replace(self, remedied=(*self.remedied, untried[0])) if untried else None

    def with_last_resort(self) -> Launcher | None:
        untried = [s for s in self.symptoms if s.last_resort and s not in self.remedied]
        return replace(self, remedied=(*self.remedied, untried[0])) if untried else None

    def advice_for(self, said: str) -> str | None:
        return next((symptom.advice for symptom in self._shown(said) if not symptom.remedy), None)

    def _shown(self, said: str) -> list[Symptom]:
        return [
            symptom for symptom in self.symptoms if re.search(symptom.pattern, without_usage(said))
        ]

    def command(self, slot: str = "{slot}", name: str = "{name}") -> list[str]:
        words = []
        for word in self.argv:
            if word in (REMEDIES, INNER_REMEDIES):
                words += [option for s in self.remedied if s.place == word for option in s.remedy]
            else:
                words.append(word.replace(SLOT, slot).replace(NAME, name))
        return words

    def words_for(self, start: Start) -> list[str]:
        if self.lay_out:
            self.lay_out(start)
        command = self.command(str(start.slot), start.name)
        return [*command, *start.program] if self.takes_program else command


def find_executable(name: str, fix: str) -> str:
    if found := shutil.which(name, path=search_path()):
        return found
    if "/" in name:
        raise ArmError(f"{name} is not an executable file", fix)
    raise NotInstalledError(f"{name} is not installed, or not in PATH", fix)


def mount_options(read_only: list[tuple[str, str]]) -> list[str]:
    """The options that mount these binds, and the slot's folder for writing."""
    return [*read_only_mounts(read_only), *bind_mount(SLOT, SLOT)]


def bind_mount(source: str, target: str, *options: str) -> list[str]:
    """Use this for placeholders, and for paths with no quote in them."""
    return ["--mount", ",".join([f'type=bind,"source={source}","destination={target}"', *options])]


def path_mount(source: str, target: str, *options: str) -> list[str]:
    """Any path can be written in the CSV syntax of Apptainer, Docker and podman."""
    text = io.StringIO()
    fields = ["type=bind", f"source={source}", f"destination={target}", *options]
    csv.writer(text, lineterminator="").writerow(fields)
    return ["--mount", text.getvalue()]


def read_only_mounts(read_only: list[tuple[str, str]]) -> list[str]:
    return [word for pair in read_only for word in path_mount(*pair, "ro")]


def has_option(arm: Arm, *names: str) -> bool:
    return any(option.partition("=")[0] in names for option in arm.options)
