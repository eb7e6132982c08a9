"""Reads a seccomp profile as Docker and podman define it, and refuses what they would pass over.

The format is the OCI runtime specification's, with rules that apply only on some architectures and
kernels, or with some capabilities. podman adds errors by name.
"""

from __future__ import annotations

import errno
import json
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from heptare.node.system.capabilities import CAPABILITIES

ALLOW, LOG, ERRNO = "SCMP_ACT_ALLOW", "SCMP_ACT_LOG", "SCMP_ACT_ERRNO"
TRACE, NOTIFY = "SCMP_ACT_TRACE", "SCMP_ACT_NOTIFY"
ACTIONS = {  # with libseccomp's numbers
    "SCMP_ACT_KILL": 0,
    "SCMP_ACT_KILL_THREAD": 0,
    "SCMP_ACT_KILL_PROCESS": 0x80000000,
    "SCMP_ACT_TRAP": 0x30000,
    ERRNO: 0x50000,
    NOTIFY: 0x7FC00000,
    TRACE: 0x7FF00000,
    LOG: 0x7FFC0000,
    ALLOW: 0x7FFF0000,
}
# libseccomp counts these from 1.
OPERATORS = [f"SCMP_CMP_{name}" for name in ("NE", "LT", "LE", "EQ", "GE", "GT", "MASKED_EQ")]
FLAGS = {  # with the kernel's numbers, where they matter to one thread with no listener
    "SECCOMP_FILTER_FLAG_TSYNC": 0,
    "SECCOMP_FILTER_FLAG_LOG": 2,
    "SECCOMP_FILTER_FLAG_SPEC_ALLOW": 4,
    "SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV": 0,
}
ARCHITECTURES = [
    f"SCMP_ARCH_{name}"
    for name in (
        *("X86", "X86_64", "X32", "ARM", "AARCH64", "PPC", "PPC64", "PPC64LE", "S390", "S390X"),
        *("MIPS", "MIPS64", "MIPS64N32", "MIPSEL", "MIPSEL64", "MIPSEL64N32", "PARISC", "PARISC64"),
        *("RISCV64", "LOONGARCH64", "M68K", "SH", "SHEB"),
    )
]
# A rule's condition has other names for them.
ARCHES = (
    *("x86", "amd64", "x32", "arm", "arm64", "ppc", "ppc64", "ppc64le", "s390", "s390x"),
    *("mips", "mips64", "mips64n32", "mipsel", "mipsel64", "mipsel64n32", "mips3l64n32"),
    *("riscv64", "loong64", "loongarch64"),
)
ARCH_OF_MACHINE = {"x86_64": "amd64", "aarch64": "arm64"}
CAPS = [f"CAP_{name.upper()}" for name in CAPABILITIES]
MAX_ERRNO = 4094
MAX_ARGUMENT = 5
REMARK = re.compile(r"comments?|description|[_$#/].*")  # keys that say nothing of the filter

Json = dict[str, Any]
Version = tuple[int, int]


class SeccompProfileError(ValueError):
    """What is wrong with a profile, and where."""


@dataclass(frozen=True)
class Action:
    name: str
    errno: int | None = None

    @property
    def passes(self) -> bool:
        return self.name in (ALLOW, LOG)


@dataclass(frozen=True)
class Comparison:
    index: int
    operator: str
    value: int
    second_value: int


@dataclass(frozen=True)
class Condition:
    arches: tuple[str, ...] = ()
    caps: tuple[str, ...] = ()
    min_kernel: Version | None = None


@dataclass(frozen=True)
class Rule:
    names: tuple[str, ...]
    action: Action
    comparisons: tuple[Comparison, ...]  # all of which must hold
    includes: Condition
    excludes: Condition

    def applies_on(self, arch: str, kernel: Version) -> bool:
        """It takes every part of `includes`, and no part of `excludes`."""
        needed, barred = self.includes, self.excludes
        if arch in barred.arches or (barred.min_kernel and kernel >= barred.min_kernel):
            return False
        return arch in (needed.arches or [arch]) and kernel >= (needed.min_kernel or kernel)


@dataclass(frozen=True)
class SeccompProfile:
    default: Action
    rules: list[Rule]
    architectures: list[str]  # beside the node's own, which is always there
    arch_map: dict[str, list[str]]
    flags: list[str]
    listener: Json  # its keys, as they were given

    def on_node(self, machine: str, release: str) -> SeccompProfile:
        """Settle all conditions but those on capabilities. The arguments come from uname."""
        arch = ARCH_OF_MACHINE.get(machine, machine)
        major, minor, *_ = map(int, re.findall(r"\d+", release))
        rules = [
            replace(
                rule,
                includes=Condition(caps=rule.includes.caps),
                excludes=Condition(caps=rule.excludes.caps),
            )
            for rule in self.rules
            if rule.applies_on(arch, (major, minor))
        ]
        native = f"SCMP_ARCH_{machine.upper()}"
        mapped = [native, *self.arch_map[native]] if native in self.arch_map else []
        return replace(self, rules=rules, architectures=self.architectures or mapped, arch_map={})

    def without_capabilities(self) -> SeccompProfile:
        """The profile as it applies to a workload that has none of `capabilities`."""
        rules = [replace(r, excludes=replace(r.excludes, caps=())) for r in self.rules]
        return replace(self, rules=[rule for rule in rules if not rule.includes.caps])

    @property
    def capabilities(self) -> list[str]:
        """The capabilities on which some rule depends, named as in a plan."""
        named = {cap for rule in self.rules for cap in (*rule.includes.caps, *rule.excludes.caps)}
        return sorted(cap.lower().removeprefix("cap_") for cap in named)

    @property
    def flag_bits(self) -> int:
        return sum(FLAGS[name] for name in set(self.flags))

    def text(self) -> str:
        """The JSON, in the part of the format that all runtimes read alike. Use `on_node` first."""
        rules = [_rule_json(rule) for rule in self.rules if rule.action != self.default]
        keys = {
            "defaultAction": self.default.name,
            "defaultErrnoRet": self.default.errno,
            "architectures": self.architectures or None,
            "flags": self.flags or None,
            "syscalls": rules,
            **self.listener,
        }
        return json.dumps({key: value for key, value in keys.items() if value is not None})


def _rule_json(rule: Rule) -> Json:
    keys = {
        "names": rule.names,
        "action": rule.action.name,
        "errnoRet": rule.action.errno,
        "args": [
            {"index": c.index, "op": c.operator, "value": c.value, "valueTwo": c.second_value}
            for c in rule.comparisons
        ],
        "includes": {"caps": rule.includes.caps},
        "excludes": {"caps": rule.excludes.caps},
    }
    return {key: value for key, value in keys.items() if value is not None}


def read_seccomp_profile(text: str) -> SeccompProfile:
    """Raises SeccompProfileError."""
    try:
        given = json.loads(text, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError) as error:
        raise SeccompProfileError(f"it is not JSON ({error})") from error
    listener = ("listenerPath", "listenerMetadata")
    keys = ("defaultAction", "defaultErrnoRet", "defaultErrno", "architectures", "archMap")
    top = _object(given, "the profile", (*keys, "syscalls", "flags", *listener))
    if top.get("architectures") and top.get("archMap"):
        raise SeccompProfileError("it has both architectures and archMap")
    arch_map: dict[str, list[str]] = {}
    for entry in _list(top.get("archMap"), "archMap"):
        pair = _object(entry, "archMap", ("architecture", "subArchitectures"))
        main = _one_of(pair.get("architecture"), "archMap", ARCHITECTURES)
        arch_map.setdefault(main, _some_of(pair.get("subArchitectures"), "archMap", ARCHITECTURES))
    entries = enumerate(_list(top.get("syscalls"), "syscalls"), 1)
    seccomp_profile = SeccompProfile(
        default=_action(top, "", ("defaultAction", "defaultErrnoRet", "defaultErrno")),
        rules=[rule for number, entry in entries for rule in _rules(entry, f"rule {number}")],
        architectures=_some_of(top.get("architectures"), "architectures", ARCHITECTURES),
        arch_map=arch_map,
        flags=_some_of(top.get("flags"), "flags", FLAGS),
        listener={key: top[key] for key in listener if top.get(key)},
    )
    actions = [seccomp_profile.default, *(rule.action for rule in seccomp_profile.rules)]
    if any(action.name == NOTIFY for action in actions) and not top.get("listenerPath"):
        raise SeccompProfileError(f"it has {NOTIFY}, and no listenerPath")
    return seccomp_profile


def _rules(given: object, where: str) -> list[Rule]:
    keys = ("name", "names", "action", "errnoRet", "errno", "args", "includes", "excludes")
    entry = _object(given, where, keys)
    if entry.get("name") and entry.get("names"):
        raise SeccompProfileError(f"{where} has both name and names")
    names = [entry["name"]] if entry.get("name") else _list(entry.get("names"), f"{where}: names")
    if not names or not all(isinstance(n, str) and re.fullmatch(r"\w+", n, re.A) for n in names):
        raise SeccompProfileError(f"{where} needs names: a list of system calls")
    arguments = _list(entry.get("args"), f"{where}: args")
    rule = Rule(
        tuple(names),
        _action(entry, f"{where}: ", ("action", "errnoRet", "errno")),
        tuple(_comparison(argument, f"{where}: args") for argument in arguments),
        _condition(entry.get("includes"), f"{where}: includes"),
        _condition(entry.get("excludes"), f"{where}: excludes"),
    )
    if len({comparison.index for comparison in rule.comparisons}) == len(rule.comparisons):
        return [rule]
    # Where an argument is compared twice, runc takes any one comparison for a match.
    return [replace(rule, comparisons=(comparison,)) for comparison in rule.comparisons]


def _action(entry: Json, where: str, keys: tuple[str, str, str]) -> Action:
    action_key, number_key, name_key = keys
    name = _one_of(entry.get(action_key), where + action_key, ACTIONS)
    if name not in (ERRNO, TRACE):
        return Action(name)
    code = entry.get(number_key, errno.EPERM)
    if named := entry.get(name_key):
        code = int(named) if str(named).isdecimal() else vars(errno).get(str(named))
        if not isinstance(code, int):
            raise SeccompProfileError(f"{where}{name_key} cannot be {json.dumps(named)}")
    return Action(name, _number(code, where + number_key, MAX_ERRNO))


def _comparison(given: object, where: str) -> Comparison:
    entry = _object(given, where, ("index", "op", "value", "valueTwo"))
    return Comparison(
        _number(entry.get("index", 0), f"{where}: index", MAX_ARGUMENT),
        _one_of(entry.get("op"), f"{where}: op", OPERATORS),
        _number(entry.get("value", 0), f"{where}: value", 2**64 - 1),
        _number(entry.get("valueTwo", 0), f"{where}: valueTwo", 2**64 - 1),
    )


def _condition(given: object, where: str) -> Condition:
    entry = _object({} if given is None else given, where, ("arches", "caps", "minKernel"))
    min_kernel = None
    if (version := entry.get("minKernel", "")) != "":
        if not (isinstance(version, str) and re.fullmatch(r"\d+\.\d+", version, re.A)):
            raise SeccompProfileError(
                f'{where}: minKernel is {json.dumps(version)}, and not like "4.8"'
            )
        major, minor = map(int, version.split("."))
        min_kernel = major, minor
    arches = _some_of(entry.get("arches"), f"{where}: arches", ARCHES)
    caps = _some_of(entry.get("caps"), f"{where}: caps", CAPS)
    return Condition(tuple(arches), tuple(caps), min_kernel)


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    made: Json = {}
    for key, value in pairs:
        if key in made and not REMARK.fullmatch(key):
            raise SeccompProfileError(f'it has the key "{key}" twice in one place')
        made[key] = value
    return made


def _object(given: object, where: str, keys: Collection[str]) -> Json:
    """The object without its nulls, which Go takes to be absent."""
    if not isinstance(given, dict):
        raise SeccompProfileError(f"{where} is not a JSON object")
    for key in given:
        if key not in keys and not REMARK.fullmatch(key):
            raise SeccompProfileError(
                f'{where} has the key "{key}", which is none of {", ".join(keys)}'
            )
    return {key: value for key, value in given.items() if value is not None}


def _list(given: object, where: str) -> list[Any]:
    if given is not None and not isinstance(given, list):
        raise SeccompProfileError(f"{where} is not a list")
    return given or []


def _one_of(given: object, where: str, known: Collection[str]) -> str:
    if not isinstance(given, str) or given not in known:
        examples = ", ".join(list(known)[:5])
        found = "is missing" if given is None else f"cannot be {json.dumps(given)}"
        raise SeccompProfileError(f"{where} {found}; it takes such as {examples}")
    return given


def _some_of(given: object, where: str, known: Collection[str]) -> list[str]:
    return [_one_of(entry, where, known) for entry in _list(given, where)]


def _number(given: object, where: str, largest: int) -> int:
    if type(given) is not int or not 0 <= given <= largest:
        raise SeccompProfileError(
            f"{where} is {json.dumps(given)}, and no whole number from 0 to {largest}"
        )
    return given
