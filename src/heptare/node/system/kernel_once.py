"""Gives a node a profile for one boot, and takes it back.

The profile's parameters are added to the boot line between two marks, and none of the site's own
words is moved or removed. So taking out what stands between the marks gives back the site's line,
whatever an admin or a kernel update has done to it since, and no saved copy can be out of date:

    ro quiet heptare.begin=kernel_pti pti=on heptare.end=5f3a9c1e

The first mark tells the booted node what was asked for, and the second in which boot that was.
The kernel ignores both, as parameters of a module that it lacks. Sysctls go into no file at all.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
from collections.abc import Collection
from pathlib import Path

from heptare.core.errors import HeptareError
from heptare.node.system.files import read_text
from heptare.node.system.kernel_strength import covers, is_stronger, parameters

ADDED = re.compile(r" ?heptare\.begin=(?P<feature>[\w.]+) .*?heptare\.end=(?P<boot>\w+)")
ENTRIES = "boot/loader/entries"
FOR_NEW_KERNELS = "etc/kernel/cmdline"  # grubby fills it from an entry, if it is missing.
GRUB_FILE = "etc/default/grub.d/zz-heptare-once.cfg"  # The last file has the last word.
OPTIONS = re.compile(r"(?m)^options[ \t].*?(?= -- |$)")


def asked_feature(root: Path) -> str | None:
    """The feature that this boot was made for. None if the node runs its own kernel."""
    found = ADDED.search(read_text(root / "proc/cmdline"))
    return found["feature"] if found else None


def own_command_line(root: Path) -> str:
    return ADDED.sub("", read_text(root / "proc/cmdline"))


def _this_boot(root: Path) -> str:
    return read_text(root / "proc/sys/kernel/random/boot_id")[:8]


def _entries(root: Path) -> list[Path]:
    return sorted((root / ENTRIES).glob("*.conf"))


def boots_from_entries(root: Path) -> bool:
    """Whether the boot loader reads the entries, as on EL9. If not, update-grub makes its menu."""
    has_update_grub = bool(shutil.which("update-grub"))
    if _entries(root) and (shutil.which("grubby") or not has_update_grub):
        return True
    if not has_update_grub:
        raise HeptareError(
            f"this node has neither entries in /{ENTRIES} nor update-grub",
            "take the kernel_ features off this node, and boot its kernels by hand",
        )
    return False


def set_next_boot(root: Path, feature: str, words: list[str]) -> None:
    """Add those of the words that the site's own line lacks. A failure leaves nothing added."""

    def addition(own_line: str) -> str:
        own = parameters(own_line)
        lacking = (word for word in words if not covers(own, word))
        return " ".join(
            ["", f"heptare.begin={feature}", *lacking, f"heptare.end={_this_boot(root)}"]
        )

    from_entries, running = boots_from_entries(root), own_command_line(root).partition(" -- ")[0]
    take_back(root)
    try:
        if from_entries:
            for entry in _entries(root):
                text = _read(entry)
                if lines := list(OPTIONS.finditer(text)):
                    # Only the running line shows what GRUB's variables stand for.
                    own_line = " ".join(
                        running if word == "$kernelopts" else word
                        for line in lines
                        for word in line[0].split()
                    )
                    end = lines[-1].end()
                    _write(entry, text[:end] + addition(own_line) + text[end:])
        else:
            (root / GRUB_FILE).parent.mkdir(exist_ok=True)
            variable = "GRUB_CMDLINE_LINUX_DEFAULT"  # It ends the line, and spares recovery mode.
            _write(root / GRUB_FILE, f'{variable}="${variable}{addition(running)}"\n')
            _update_grub()
    except (HeptareError, OSError):
        with contextlib.suppress(HeptareError, OSError):
            take_back(root)
        raise


def take_back(root: Path, *, only_used: bool = False) -> None:
    """Remove what was added. With `only_used`, what still waits for its reboot stays."""

    def is_due(text: str) -> bool:
        found = ADDED.search(text)
        return not (only_used and found and found["boot"] == _this_boot(root))

    # A kernel that was installed meanwhile may have copied the running line, marks and all.
    for path in (*_entries(root), root / FOR_NEW_KERNELS):
        if ADDED.search(read_text(path)) and is_due(text := _read(path)):
            _write(path, ADDED.sub("", text))
    grub_file = root / GRUB_FILE
    if grub_file.exists() and is_due(_read(grub_file)):
        # While the file is there, the next call tries again.
        _write(grub_file, "# heptare removes this file once update-grub has run.\n")
        _update_grub()
        grub_file.unlink()


def raise_sysctls(root: Path, lines: list[str], or_more: Collection[str]) -> None:
    """Apply these lines of sysctl.d to the running kernel, but for those that would lower it."""
    for line in lines:
        name, _, value = (part.strip() for part in line.lstrip("-").partition("="))
        path = root / "proc/sys" / name.replace(".", "/")
        own = " ".join(read_text(path).split())
        if own and own != value and not is_stronger(name, own, value, or_more=name in or_more):
            with contextlib.suppress(OSError):  # The worker's check then names it.
                path.write_text(value)


def _read(path: Path) -> str:
    return os.fsdecode(path.read_bytes())


def _write(path: Path, text: str) -> None:
    """A crash leaves the old file or the new one, and never a part, which would not boot."""
    path = path.resolve()
    partial = path.with_name(f".{path.name}.heptare")
    try:
        with partial.open("wb") as file:
            file.write(os.fsencode(text))
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            with contextlib.suppress(OSError):  # FAT has no modes.
                shutil.copystat(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _update_grub() -> None:
    done = subprocess.run(["update-grub"], capture_output=True, text=True, check=False)
    if done.returncode:
        raise HeptareError(
            f"update-grub failed: {done.stderr.strip()[-300:]}", "see that it works by hand"
        )
