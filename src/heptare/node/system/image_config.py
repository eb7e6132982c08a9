"""Reads the ENV of an OCI image that is a file or a folder. Nothing of the image is run."""

from __future__ import annotations

import contextlib
import json
import os
import re
import tarfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from heptare.core.errors import ArmError

OCI_KINDS = ("oci", "oci-archive", "docker-archive")
OCI_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
MAX_NESTING = 5  # of indexes within indexes
# Apptainer keeps the ENV of an image that it converts in this script, in lines of this form.
CONVERTED_ENV = ".singularity.d/env/10-docker2singularity.sh"
EXPORT = re.compile(r'^export (\w+)="(?:\$\{\1:-"(.*)"\}|(.*))"$', re.MULTILINE)

Read = Callable[[str], Any]  # It gives the JSON in one of the image's files.


def variables_of_oci(image: str, kind: str) -> dict[str, str]:
    try:
        with _opened(image) as read:
            if kind == "docker-archive":
                config = read(read("manifest.json")[0]["Config"])
            else:
                config = read(_blob(_manifest(read)["config"]))
        return assignments((config.get("config") or {}).get("Env") or [])
    except (OSError, ValueError, LookupError, TypeError, AttributeError, tarfile.TarError) as error:
        raise ArmError(
            f"cannot read the configuration of {image}: {error!r}", "save the image again"
        ) from error


def assignments(entries: list[str]) -> dict[str, str]:
    """The variables in a list of NAME=VALUE."""
    parts = (entry.partition("=") for entry in entries if "\0" not in entry)
    return {name: value for name, equals, value in parts if name and equals}


@contextlib.contextmanager
def _opened(image: str) -> Iterator[Read]:
    if os.path.isdir(image):
        yield lambda name: json.loads(Path(image, name).read_bytes())
        return
    with tarfile.open(image) as archive:
        members = {os.path.normpath(member.name): member for member in archive}

        def read(name: str) -> Any:
            file = archive.extractfile(members[os.path.normpath(name)])
            return json.load(file) if file else None

        yield read


def _blob(descriptor: dict[str, str]) -> str:
    if not re.fullmatch(r"\w+:\w+", descriptor["digest"]):
        raise ValueError("a digest is malformed")
    return f"blobs/{descriptor['digest'].replace(':', '/')}"


def _manifest(read: Read) -> Any:
    """Follow the indexes to the manifest for this machine."""
    machine = os.uname().machine
    ours = OCI_ARCHITECTURES.get(machine, machine)
    document = read("index.json")
    for _ in range(MAX_NESTING):
        if "manifests" in document:
            listed = document["manifests"]
            fitting = [m for m in listed if m.get("platform", {}).get("architecture", ours) == ours]
            document = read(_blob((fitting or listed)[0]))
    return document


def variables_of_converted(root: Path) -> dict[str, str]:
    """The ENV of the OCI image that Apptainer has made this root from. It has escaped it twice."""
    path = root / CONVERTED_ENV
    if path.is_symlink() or not path.is_file():
        return {}
    lines = EXPORT.findall(path.read_text(errors="replace"))
    return {name: _unescaped(_unescaped(default or value)) for name, default, value in lines}


def _unescaped(text: str) -> str:
    return re.sub(r'\\(["\\$`])', r"\1", text)
