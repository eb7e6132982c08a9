"""Reads what a workload did from the files of `strace -ff -y -xx`."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

CALL = re.compile(r"(\w+)\((.*)")
HEX = r"(?:\\x[0-9a-f]{2})+"
OPENED = re.compile(rf"= \d+<({HEX})>")
NAMED = re.compile(rf'(?:<({HEX})>, )?"({HEX})"')  # The first group is the folder, if any.
CHANGING = re.compile(
    r"(mkdir|unlink|rename|link|symlink|mknod|f?ch(mod|own)|utimens)(at2?)?|rmdir|truncate"
)


@dataclass
class Trace:
    calls: set[str] = field(default_factory=set)
    # Each path has the letters of how it was used: read, written, mapped or executed (r, w, m, x).
    files: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    families: set[str] = field(default_factory=set)  # These are its sockets' address families.

    def read(self, lines: Iterable[str]) -> None:
        for found in filter(None, map(CALL.match, lines)):
            name, rest = found.groups()
            self.calls.add(name)  # A call that failed has to be allowed too.
            if " = -1 " not in rest:
                self._note(name, rest)

    def _note(self, name: str, rest: str) -> None:
        if name in ("open", "openat", "openat2", "creat") and (opened := OPENED.search(rest)):
            writes = name == "creat" or re.search("O_WRONLY|O_RDWR|O_CREAT", rest)
            self._add(_text(opened[1]), "rw" if writes else "r")
        elif name == "mmap" and "PROT_EXEC" in rest and (mapped := re.search(f"<({HEX})>", rest)):
            self._add(_text(mapped[1]), "rm")
        elif name == "execve" and (program := NAMED.match(rest)) and _text(program[2])[0] == "/":
            for path in _with_interpreters(os.path.realpath(_text(program[2]))):
                self._add(path, "rmx")
        elif CHANGING.fullmatch(name):
            for folder, path in NAMED.findall(rest):
                self._add(os.path.join(_text(folder), _text(path)), "w")
        elif name in ("socket", "socketpair") and (family := re.match(r"AF_(\w+)", rest)):
            self.families.add(family[1].lower())

    def _add(self, path: str, access: str) -> None:
        if not path.startswith("/"):
            return
        if os.path.isdir(path) and path != "/":
            path += "/"
        self.files[path].update(access)


def _text(escaped: str) -> str:
    return os.fsdecode(bytes.fromhex(escaped.replace("\\x", "")))


def _with_interpreters(program: str) -> list[str]:
    """The kernel opens a script's interpreter and a program's loader itself, unseen by strace."""
    try:
        with open(program, "rb") as file:
            head = file.read(4096)
    except OSError:
        return [program]
    found = re.match(rb"#!\s*(/\S+)", head) or re.search(rb"(/[\w/.-]*/ld-[\w.-]+)\0", head)
    other = found and os.path.realpath(os.fsdecode(found[1]))
    return [program, *(_with_interpreters(other) if other and other != program else [])]
