"""Opens a campaign's files, which an admin may have archived with `gzip -r`."""

from __future__ import annotations

import gzip
import zlib
from pathlib import Path
from typing import BinaryIO

GZIP_ERRORS = (gzip.BadGzipFile, EOFError, zlib.error)


def stored(path: Path) -> Path | None:
    """The file, or its compressed form, if either is there."""
    return next((form for form in (path, Path(f"{path}.gz")) if form.is_file()), None)


def open_stored(path: Path) -> gzip.GzipFile | BinaryIO:
    return gzip.open(path) if path.suffix == ".gz" else path.open("rb", buffering=1 << 18)
