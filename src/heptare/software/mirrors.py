"""A mirror's address may hold a token anywhere after its host, so only the host is ever shown."""

import json
import re
from pathlib import Path
from urllib.parse import unquote

from heptare.core.redaction import HIDDEN, Redactor, secrets_in

# The host follows the last "@", since a password may hold any character.
ADDRESS = re.compile(r"(?P<scheme>\w+://)?(?P<login>.*@)?(?P<host>[^/?#]*)(?P<rest>.*)", re.DOTALL)
PUBLIC_PATHS = ("", "/conda-forge")
MIN_TOKEN_LENGTH = 8


def shown(mirror: str) -> str:
    found = ADDRESS.fullmatch(mirror)
    assert found
    is_remote = found["scheme"] or found["login"] or re.search(r"\w[.:]\w", found["host"])
    if mirror.startswith(("file://", "/")) or not is_remote:
        return mirror
    rest = found["rest"] if found["rest"] in PUBLIC_PATHS else f"/{HIDDEN}"
    return f"{found['scheme'] or ''}{found['host']}{rest}"


def without_tokens(text: str, mirror: str) -> str:
    """Hide the tokens in what the installer says. It may spell the address in its own way."""
    found = ADDRESS.fullmatch(mirror)
    assert found
    if shown(mirror) == mirror:
        return text
    pieces = re.split(r"[/?#&=:@]", f"{found['login'] or ''}{found['rest']}")
    tokens = [
        piece
        for piece in pieces
        if len(unquote(piece)) >= MIN_TOKEN_LENGTH and piece != "conda-forge"
    ]
    text = re.sub(r"""\w+://[^\s"')]+""", lambda url: _shown_with_file(url[0]), text)
    return Redactor([*tokens, *secrets_in(mirror)]).text(text)


def _shown_with_file(url: str) -> str:
    package = re.search(r"/[\w-]+/[\w.+!-]+\.(conda|tar\.bz2)", url)
    return shown(url[: package.start()]) + package[0] if package else shown(url)


def forget(mirror: str, part: Path) -> None:
    """The installer notes each package's address in files that all users read, and packs hold."""
    if shown(mirror) == mirror:
        return
    for path in part.glob("conda-meta/*.json"):
        package = json.loads(path.read_bytes())
        package["channel"] = shown(mirror)
        package["url"] = f"{shown(mirror)}/{package['subdir']}/{package['fn']}"
        path.write_text(json.dumps(package, indent=2), encoding="utf-8")
