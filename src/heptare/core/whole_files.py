"""Writes files and folders so that a failure leaves what was there before."""

from __future__ import annotations

import contextlib
import errno
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

# The file may be written, and its name cannot be given to another: its folder is read-only or
# sticky, or it is a mount point.
IRREPLACEABLE = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY)


def write_whole(path: Path, content: bytes, closed: int = 0) -> None:
    """Write all of the content or nothing. `closed` are permission bits that the file must lack."""
    with _blamed_on(path):
        if is_stream(path):
            with path.open("ab") as stream:
                stream.write(content)
            return
        try:
            with replacing(path, closed) as draft:
                draft.write_bytes(content)
        except OSError as error:
            if error.errno not in IRREPLACEABLE or not path.exists():
                raise
            _overwrite(path, content)


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device, or a descriptor such as /dev/stdout, which may be a file."""
    if not path.exists():
        return False
    while path.is_symlink():
        if path.parent.resolve().match("/proc/*/fd"):
            return True
        path = path.parent / os.readlink(path)
    return not path.is_file()


@contextlib.contextmanager
def replacing(path: Path, closed: int = 0) -> Iterator[Path]:
    """Yield a draft, which then takes the file's place, mode and owner. Links are followed."""
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".heptare-{os.urandom(4).hex()}.partial")
    try:
        old = target.stat()
    except FileNotFoundError:
        old = None
    if old and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    with _blamed_on(path):
        mode = 0o600 if old else 0o666 & ~closed
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    try:
        yield draft
        if old:
            _take_over(descriptor, old, closed)
        os.fsync(descriptor)
        draft.replace(target)
    finally:
        os.close(descriptor)
        draft.unlink(missing_ok=True)


def _take_over(descriptor: int, old: os.stat_result, closed: int) -> None:
    with contextlib.suppress(OSError):  # Only root may give a file away.
        os.fchown(descriptor, -1, old.st_gid)
        os.fchown(descriptor, old.st_uid, -1)
    if os.fstat(descriptor).st_gid != old.st_gid:
        closed |= stat.S_IRWXG & ~(old.st_mode << 3)  # The new group was among the others.
    with contextlib.suppress(PermissionError):  # Some file systems have no modes.
        os.fchmod(descriptor, stat.S_IMODE(old.st_mode) & ~closed)


def _overwrite(path: Path, content: bytes) -> None:
    """The space is claimed first, so a full disk leaves the old content."""
    with open(os.open(path, os.O_WRONLY), "wb") as file:
        old_size = os.fstat(file.fileno()).st_size
        try:
            if len(content) > old_size:
                os.posix_fallocate(file.fileno(), old_size, len(content) - old_size)
        except OSError:
            file.truncate(old_size)
            raise
        file.write(content)
        file.truncate()


@contextlib.contextmanager
def _blamed_on(path: Path) -> Iterator[None]:
    """Put this path in an error, which would otherwise name no file or only the draft."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise


@contextlib.contextmanager
def filling(folder: Path) -> Iterator[None]:
    """Guard the filling of an empty or new folder. After a failure it is empty or gone again."""
    is_new = not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    try:
        yield
    except BaseException as error:
        discard(folder, itself=is_new)
        if isinstance(error, OSError):
            error.filename = error.filename or str(folder)
        raise


def copy_tree(
    source: Path, target: Path, ignore: Callable[[str, list[str]], Iterable[str]]
) -> None:
    """A full disk raises the usual OSError, where `copytree` keeps only the text of each error."""
    try:
        shutil.copytree(source, target, ignore=ignore, dirs_exist_ok=True)
    except shutil.Error as error:
        for number in (errno.ENOSPC, errno.EDQUOT):
            if any(text.startswith(f"[Errno {number}]") for _, _, text in error.args[0]):
                raise OSError(number, os.strerror(number), str(target)) from error
        raise


def discard(folder: Path, *, itself: bool) -> None:
    """Remove all that is in a folder."""
    for parent, _, _ in os.walk(folder):  # A copy of a read-only folder is read-only too.
        if not os.access(parent, os.W_OK):
            os.chmod(parent, 0o700)
    for path in folder.iterdir():
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()
    if itself:
        folder.rmdir()
