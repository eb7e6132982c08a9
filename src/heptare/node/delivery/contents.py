"""Lists what goes into an image."""

from __future__ import annotations

import hashlib
import os
import re
import stat
from dataclasses import dataclass
from typing import NamedTuple

from heptare.core.errors import ArmError

# No built-in workload opens these parts of the stack, and each would be unpacked at every start.
NEVER_READ = re.compile(
    r".*\.a|conda-meta|tutorials|ui5|js|man|share/(doc|man|info|locale|icons|gir-[\d.]+)"
    r"|lib/(libLLVM.*|python3.*)|.*/sysroot/usr/lib64/locale"
    r"|libexec/gcc/.*/(cc1|cc1obj|cc1objplus|lto1)"  # ROOT calls only the C++ compiler.
    r"|share/Geant4/data/EMLOW[^/]*/(dna|microelec|dpwa|JAEAESData)"  # for other physics lists
)


class Entry(NamedTuple):
    name: str  # below the top, which itself has the empty name
    mode: int
    size_bytes: int = 0
    changed_ns: int = 0
    link: str = ""


@dataclass(frozen=True)
class Listing:
    top: str
    real_top: str
    entries: list[Entry]  # Each folder comes before what it holds.

    @property
    def size_bytes(self) -> int:
        return sum(entry.size_bytes for entry in self.entries)

    def fingerprint(self) -> bytes:
        return hashlib.sha256(repr((self.top, self.entries)).encode()).digest()


def listing(top: str, *, trimmed: bool = False) -> Listing:
    try:
        return Listing(top, os.path.realpath(top), entries_of(top, trimmed=trimmed))
    except OSError as error:
        raise ArmError(
            f"cannot put {error.filename} into an image: {error.strerror}",
            f"see that this node has {top}, and that you may read all of it",
        ) from error


def entries_of(top: str, *, trimmed: bool) -> list[Entry]:
    """`top` is a folder or a file. Sockets, pipes and devices are left out."""
    real_top, entries, names = os.path.realpath(top), [], [""]
    for name in names:
        path = f"{real_top}/{name}" if name else real_top
        info = os.lstat(path)
        if stat.S_ISDIR(info.st_mode):
            entries.append(Entry(name, info.st_mode))
            below = (os.path.join(name, child) for child in sorted(os.listdir(path)))
            names.extend(n for n in below if not (trimmed and NEVER_READ.fullmatch(n)))
        elif stat.S_ISLNK(info.st_mode):
            entries.append(Entry(name, info.st_mode, link=os.readlink(path)))
        elif stat.S_ISREG(info.st_mode):
            entries.append(Entry(name, info.st_mode, info.st_size, info.st_mtime_ns))
    return entries
