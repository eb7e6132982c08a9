"""What heptare tries in each arm: what grid jobs need, and what isolation should stop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Final

NESTED = "nested_apptainer"
FUSE = "fuse"

# The outcomes of an attempt.
WORKS: Final = "works"
FAILS: Final = "fails"
UNTRIED: Final = "untried"


@dataclass(frozen=True)
class Ability:
    name: str  # in records and in JSON
    label: str  # for a reader
    pilots_need: bool = False  # A pilot cannot start its payload without it.


NEEDS = (
    Ability(NESTED, "a nested Apptainer", pilots_need=True),
    Ability("user_namespaces", "user namespaces", pilots_need=True),
    Ability(FUSE, "FUSE"),
    Ability("cvmfs", "/cvmfs", pilots_need=True),
    Ability("shared_memory", "shared memory"),
    Ability("ptrace", "ptrace"),
    Ability("io_uring", "io_uring"),
    Ability("socket", "an outgoing socket", pilots_need=True),
    Ability("proxy_file", "a proxy file in /tmp", pilots_need=True),
)

THREATS = (
    Ability("see_processes", "seeing another job's processes"),
    Ability("signal_processes", "signalling them"),
    Ability("read_tmp", "reading its /tmp"),
    Ability("read_home", "reading the home"),
    Ability("gain_privileges", "gaining privileges"),
)
