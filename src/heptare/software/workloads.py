"""The built-in workloads, each described by jobs/workloads/NAME/workload.toml."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from heptare.core.shipped import shipped


@dataclass(frozen=True)
class Size:
    loop_s: float
    memory_mb: float
    env: dict[str, str]
    blocks: list[str] = field(default_factory=list)  # fileio's


@dataclass(frozen=True)
class BuiltIn:
    name: str
    folder: Path
    command: list[str]
    sizes: dict[str, Size]  # the smallest first
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    init_s: float = 0
    libraries: list[str] = field(default_factory=list)
    software: list[str] = field(default_factory=list)  # parts that it uses, and does not build
    env: dict[str, str] = field(default_factory=dict)
    events_variable: str = ""
    seed_variable: str = ""
    loop_s_per_event: float = 0
    node_inputs: str = ""
    metrics: list[str] = field(default_factory=list)  # whose names end with their units
    reads: str = ""
    time_boxed: bool = False
    default_size: str = "standard"
    warmup_env: dict[str, str] = field(default_factory=dict)  # else the smallest size's

    def size(self, size: str | int) -> Size:
        """A named size, or a number of whole events."""
        if isinstance(size, str):
            return self.sizes[size]
        largest = [*self.sizes.values()][-1]
        env = {**largest.env, self.events_variable: str(size)}
        return Size(size * self.loop_s_per_event, largest.memory_mb, env)


def built_in_names() -> list[str]:
    return sorted(path.parent.name for path in shipped("jobs/workloads").glob("*/workload.toml"))


def compiled_names() -> list[str]:
    """The workloads that are built on the physics stack."""
    return [name for name in built_in_names() if built_in(name).libraries]


def built_in(name: str) -> BuiltIn:
    folder = shipped(f"jobs/workloads/{name}")
    data = tomllib.loads((folder / "workload.toml").read_text(encoding="utf-8"))
    data["sizes"] = {label: Size(**size) for label, size in data["sizes"].items()}
    return BuiltIn(name, folder, **data)
