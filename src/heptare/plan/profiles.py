"""Kernel profiles: the shipped ones, and a site's own files."""

import functools
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

from pydantic import AfterValidator

from heptare.core.errors import InputError
from heptare.core.shipped import shipped
from heptare.core.spec import Kernel, Setting
from heptare.plan.model import Table
from heptare.plan.read import read_toml
from heptare.plan.suggestion import nearest
from heptare.plan.values import BadValueError, Line, matching

MAX_BASES = 8
FORM = 'give each setting a table, as in [boot."pti=on"] or [sysctl."kernel.sysrq=0"]'
# These go into boot loaders' files and root's scripts, so they hold nothing that a shell acts on.
BootLabel = Annotated[
    str, matching(r"\w[\w.-]*(=[\w.,:/@+=-]+)?", 'write one word, as in "pti=on"')
]
SysctlLabel = Annotated[
    str,
    matching(
        r"\w[\w-]*(\.[\w-]+)+=[\w./-]+( [\w./-]+)*",
        "write NAME=VALUE, as in kernel.kptr_restrict=2",
    ),
]
BuildLabel = Annotated[str, matching(r"CONFIG_\w+=\w+", "write it as in CONFIG_VMAP_STACK=y")]


def _regular(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise BadValueError(f"is no regular expression: {error}", "correct it") from error
    return pattern


Pattern = Annotated[str, AfterValidator(_regular)]


class VerifyTable(Table):
    file: Line
    pattern: Pattern


class SettingTable(Table):
    protects: Line | None = None
    verify: VerifyTable | None = None
    needs: str = ""
    default_with: str = ""
    default_without: str = ""
    or_more: bool = False
    optional: bool = False
    forbidden: bool = False
    conflict: bool = False
    breaks: Line | None = None
    symptom: Pattern = ""
    architecture: Literal["", "x86_64", "aarch64"] = ""
    since: Annotated[str, matching(r"\d+\.\d+", 'write a release of Linux, as in "6.17"')] = ""


class ProfileTable(Table):
    description: Line | None = None
    based_on: Line | None = None
    without: list[str] = []  # noqa: RUF012
    boot: dict[BootLabel, SettingTable] = {}  # noqa: RUF012
    sysctl: dict[SysctlLabel, SettingTable] = {}  # noqa: RUF012
    build: dict[BuildLabel, SettingTable] = {}  # noqa: RUF012


def shipped_names() -> list[str]:
    return sorted(path.stem for path in shipped("site-config/kernels").glob("*.toml"))


@functools.cache
def shipped_profiles() -> list[Kernel]:
    return [read_profile(name, Path()) for name in shipped_names()]


def hazards() -> list[Setting]:
    """All that is known to break something."""
    return list(
        {s.label: s for kernel in shipped_profiles() for s in kernel.settings if s.breaks}.values()
    )


def read_profile(name: str, folder: Path, depth: int = 0) -> Kernel:
    """`name` is a shipped profile's, or a file's path from `folder`."""
    is_shipped = name.lower() in shipped_names()
    path = (
        shipped(f"site-config/kernels/{name.lower()}.toml")
        if is_shipped
        else folder / os.path.expanduser(name)
    )
    if not path.is_file():
        raise InputError(f'there is no kernel profile "{name}"', nearest(name, shipped_names()))
    if (
        not is_shipped
        and path.stem.lower() in shipped_names()
        and path.parent.resolve() != shipped("site-config/kernels").resolve()
    ):
        raise InputError(f"{path} would pass for the shipped {path.stem}", "rename the file")
    if depth > MAX_BASES:
        raise InputError(f"{path} is based on itself", "correct based_on")
    table = read_toml(path, ProfileTable, "profile", FORM)[1]
    base = read_profile(table.based_on, path.parent, depth + 1).settings if table.based_on else []
    for left_out in set(table.without) - {setting.name for setting in base}:
        fix = nearest(left_out, [setting.name for setting in base], "remove it")
        raise InputError(f'{path}: without: its base has no "{left_out}"', fix)
    added = [
        _setting(path, kind, label, given, known=not is_shipped)
        for kind in ("boot", "sysctl", "build")
        for label, given in getattr(table, kind).items()
    ]
    settings = overlaid([setting for setting in base if setting.name not in table.without], added)
    return Kernel(path.stem, settings, path.stem, table.description or "")


def overlaid(base: list[Setting], added: list[Setting]) -> list[Setting]:
    return list({(setting.kind, setting.name): setting for setting in (*base, *added)}.values())


def bare_setting(kind: str, label: str) -> Setting:
    """The setting gets what a shipped profile knows about it, if one does."""
    name, _, value = label.partition("=")
    known = (
        s
        for profile in shipped_profiles()
        for s in profile.settings
        if (s.kind, s.label) == (kind, label) and not s.forbidden
    )
    found = next(known, Setting(kind, name, value))
    return replace(found, optional=False, forbidden=False, conflict=False)


def _setting(path: Path, kind: str, label: str, table: SettingTable, *, known: bool) -> Setting:
    name, _, value = label.partition("=")
    if table.or_more and not value.isdecimal():
        raise InputError(f"{path}: {label}: or_more needs a number", "remove it")
    given = table.model_dump(exclude_unset=True)
    base = (
        bare_setting(kind, label) if known and not table.forbidden else Setting(kind, name, value)
    )
    return replace(base, **given.pop("verify", {}), **given)
