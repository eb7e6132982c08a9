"""Counts a workload's operations in the output of `strace -f -y`, by what they cost."""

import os
import re
from collections import Counter, OrderedDict
from collections.abc import Iterable

from heptare.explain.places import WHOLE_FILE, FileUse, Operation

STRACE = ["-f", "-qq", "-y", "-s", "0", "-e", "signal=none", "-e", "verbose=clone3"]
LINE = re.compile(r"(\d+) +(?:<\.\.\. (\w+) resumed>|(\w+)\()(.*)")
UNFINISHED = " <unfinished ...>"
NAMES = re.compile(r'"(?:[^"\\]|\\.)*"|<[^<>]*>')  # A file's name may hold anything.
RESULT = re.compile(r"\) += (\S+)")
DESCRIPTOR = re.compile(r"\d+<(.*?)>(?:,|\)|\(deleted\))")
PATH = re.compile(r'(?:(?:AT_FDCWD|\d+)<(.*?)>, )?"((?:[^"\\]|\\.)*)"')
MAPPING = re.compile(r"\w+, (\d+), [^,]*, [^,]*, \d+<(/.*?)>(?:\(deleted\))?, (\w+)\)")
REMEMBERED = 1000  # A sandbox caches this many paths. The figure is gVisor's.
# A program that finds these missing goes another way, at a cost that no native trace shows.
NOT_IN_GVISOR = ("copy_file_range", "io_uring_enter")
FAMILIES = {
    "read": r"p?readv?(2|64)?|recv(from|m?msg)",
    "write": r"p?writev?(2|64)?|send(to|m?msg)",
    "copy": r"copy_file_range|sendfile|splice",
    "open": r"open(at2?)?|creat",
    "stat": r"l?stat|newfstatat|fstatat64|statx|f?access(at2?)?|readlink(at)?|chdir"
    r"|l?(get|list)xattr",
    "change": r"f?ch(mod|own)(at2?)?|lchown|utimensat|f?truncate|[fl]?setxattr|fallocate",
    "remove": r"unlink(at)?|rmdir",
    "link": r"mkdir(at)?|(sym)?link(at)?|rename(at2?)?|mknod(at)?",
    "fork": r"v?fork|clone3?",
}
_FAMILY = re.compile("|".join(f"(?P<{name}>{calls})" for name, calls in FAMILIES.items()))


class Operations:
    """Each call counts once. `costs.py` has a price for each name in `counts`.

    `files` is also told of those that may cost more in one place than in another.
    """

    def __init__(self, files: FileUse) -> None:
        self.files = files
        self.counts: Counter[str] = Counter()
        self.calls = 0
        self.not_in_gvisor: Counter[str] = Counter()
        self._recent: OrderedDict[str, bool] = OrderedDict()  # True if the path has been opened.
        self._begun: dict[str, str] = {}

    def read(self, lines: Iterable[str]) -> None:
        for found in filter(None, map(LINE.match, lines)):
            process, resumed, name, rest = found.groups()
            if rest.endswith(UNFINISHED):
                self._begun[process] = rest.removesuffix(UNFINISHED)
                continue
            self.calls += 1
            begun = self._begun.pop(process, "")
            self._count(name or resumed, begun + rest if resumed else rest)

    def _count(self, name: str, rest: str) -> None:
        family = (found := _FAMILY.fullmatch(name)) and found.lastgroup
        result = (ending := RESULT.search(NAMES.sub("", rest))) and ending[1]
        failed = result == "-1"
        if name in NOT_IN_GVISOR:
            self.not_in_gvisor[name] += 1
        if family in ("read", "write", "copy"):
            self._transfer(family, rest, int(result) if result and result.isdigit() else 0)
        elif family == "fork":
            self.counts["threads" if "CLONE_THREAD" in rest else "forks"] += 1
        elif name.startswith("execve"):
            self._execute(rest, failed=failed)
        elif name.startswith("getdents"):
            self.counts["listings"] += 1
            self.files.look_up("listings", Operation("", _target(rest)))
        elif name in ("mmap", "munmap", "mremap", "mprotect", "brk"):
            self.counts["file maps" if name == "mmap" and "</" in rest else "maps"] += 1
            if name == "mmap" and (mapping := MAPPING.match(rest)):
                self.files.map(mapping[2], int(mapping[3], 0) + int(mapping[1]))
        elif name == "fstat" or (family == "stat" and '>, "",' in rest):
            self.counts["fstats"] += 1
        elif family:
            self._on_path(family, rest, failed=failed)
        else:
            self.counts["calls"] += 1

    def _execute(self, rest: str, *, failed: bool) -> None:
        self.counts["missing" if failed else "programs"] += 1
        folder, name = _path_in(PATH.match(rest))
        if failed:
            self.files.look_up("missing", Operation(folder, name))
        else:
            self.files.map(os.path.join(folder, name), WHOLE_FILE)

    def _transfer(self, family: str, rest: str, size: int) -> None:
        target = _target(rest)
        if (
            not target.startswith("/")
            or target.startswith(("/proc/", "/sys/"))
            or _is_device(target)
        ):
            self.counts["messages" if target.startswith("socket") else "stream calls"] += 1
            return
        for direction in ("read", "write") if family == "copy" else (family,):
            self.counts[f"file {direction}s"] += 1
            self.counts[f"{direction} bytes"] += size
        if family != "write":
            self.files.read(target, size)

    def _on_path(self, family: str, rest: str, *, failed: bool) -> None:
        folder, name = _path_in(PATH.match(rest) if family != "link" else PATH.search(rest))
        path = os.path.normpath(os.path.join(folder, name))
        steps = max(0, len([step for step in name.split("/") if step]) - 1)
        self.counts["path steps"] += steps
        new, opened = bool(name) and path not in self._recent, self._recent.get(path, not name)
        self._remember(path, opened=opened or family == "open")
        if failed:
            kind = "missing"
        elif family == "open":
            if new:
                kind = "creations" if "O_CREAT" in rest or "O_TMPFILE" in rest else "first opens"
            else:
                kind = "opens" if opened else "opens after a look"
        elif family == "stat":
            kind = "first stats" if new else "stats"
        else:
            kind = {"change": "changes", "remove": "removals", "link": "links"}[family]
        if failed or family == "remove":
            self._recent.pop(path, None)
        self.counts[kind] += 1
        if name:
            self.files.look_up(kind, Operation("" if name[0] == "/" else folder, name), steps)

    def _remember(self, path: str, *, opened: bool) -> None:
        self._recent[path] = opened
        self._recent.move_to_end(path)
        if len(self._recent) > REMEMBERED:
            self._recent.popitem(last=False)


def _target(rest: str) -> str:
    """What the call's first descriptor leads to."""
    return found[1] if (found := DESCRIPTOR.match(rest)) else ""


def _path_in(found: re.Match[str] | None) -> tuple[str, str]:
    """The folder that the call starts from, if it names one, and the path from there."""
    return (found[1] or "", found[2]) if found else ("", "")


def _is_device(path: str) -> bool:
    return path.startswith("/dev/") and not path.startswith("/dev/shm/")
