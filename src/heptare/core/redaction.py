"""Keeps passwords and tokens out of records, logs, messages and reports.

A secret is known by its place: the password in an address, or the value of a variable or option
that is named like one. A plan's secrets are also known by their values, because a workload or a
runtime may print them anywhere.
"""

from __future__ import annotations

import functools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

HIDDEN = "***"
MIN_LENGTH = 3  # a shorter value is hidden only beside its name
PIECE_LENGTH = 10  # this much of either end gives away a secret in a text that was cut
SWITCHES = {"true", "false", "yes", "off", "none", "null", "auto"}

SECRET_NAME = (
    r"passw|passphrase|passcode|secret|token|credential|bearer|cookie|authoriz|apikey"
    r"|(?:(?<!by)pass|key|_pwd|rootpw)\d*(?:_|$)"
    r"|(?:^|_)(?:pw|auth|oauth|keys|creds?|jwt|sig|signature|pat|psk|otp|macaroon)\d*(?:_|$)"
)
# These say where a secret is kept, or that there is none.
HARMLESS_NAME = r"^no_|(?:^|_)(?:file|dir|path|stdin|sock)$|key(?:file|dir)$"

QUOTED = r"""(?P<quote>\\?["'])(?P<secret>[^\n]+?)(?:(?P=quote)|$)"""
NAME = r"(?<![\w.-])(?P<name>[\w.-]+)"
OPTION = r"(?<![\w.-])(?P<name>--?[A-Za-z][\w.-]*)"
# Each finds a group `secret`. If it also finds a `name`, that must be a secret's.
PLACES = [
    # In an address. Neither a port before a path, nor an image's tag and digest, is a login.
    r"""://[^\s/:@]*:(?!\d+/)(?P<secret>(?:(?!://)\S)+)@(?!sha\d+:)""",
    r"https?://(?P<secret>[^\s/:@]+)(?::x-oauth-basic|:)?@",
    r"(?<![\w.%/:+-])[\w.%+-]+:(?P<secret>[^\s/:]+)@(?!sha\d+:)[\w\[]",
    r"://\S*?/t/(?P<secret>[^\s/]+)/",  # conda's place for a token
    r"(?i)\b(?:bearer|authorization: *(?:basic|token)) +(?P<secret>[\w.~+/=-]{8,})",
    r"""(?:--proxy-user|\bcurl\b[^\n]*? (?:-u|--user))[ =]["']?[^\s:]+:(?P<secret>[^\s"']+)""",
    # After a name. The lookahead lets a further name stand inside a harmless one's value.
    rf"""{NAME}(?=(?:\\?["'])? *= *{QUOTED})""",
    rf"""{NAME}(?=\\?["'] *: *{QUOTED})""",
    rf"""{NAME}(?==(?P<secret>[^\s"'\\][^\s"'&;]*))""",
    rf"""{OPTION}(?=(?: +|["'], *){QUOTED})""",
    rf"""{OPTION}(?= +(?P<secret>[^\s"'-][^\s"';]*))""",
]
# In a word of a command, unlike in a sentence, the value is all the rest.
WHOLE_WORD = r"(?s)(?P<name>[\w.-]+)(?:=|: +)(?P<secret>.+)"

Span = tuple[int, int]


@functools.lru_cache(maxsize=4096)
def is_secret_name(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()
    return bool(re.search(SECRET_NAME, words)) and not re.search(HARMLESS_NAME, words)


def _placed_in_text(text: str) -> Iterator[Span]:
    for place in PLACES:
        for found in re.finditer(place, text, re.MULTILINE):
            if "name" not in found.re.groupindex or is_secret_name(found["name"]):
                yield found.span("secret")


def _placed_in_word(word: str, before: object) -> list[Span]:
    """`before` is the word before it in a command."""
    after_option = isinstance(before, str) and re.fullmatch(r"--?[\w.-]+", before)
    if after_option and is_secret_name(str(before)) and not word.startswith("--"):
        return [(0, len(word))]
    spans = list(_placed_in_text(word))
    if before in ("-u", "--user", "--proxy-user") and (login := re.match(r"\D[^:]*:(\D.*)", word)):
        spans.append(login.span(1))
    for start in (0, word.find("=") + 1):  # as in --env=TOKEN=...
        found = re.compile(WHOLE_WORD).fullmatch(word, start)
        if found and is_secret_name(found["name"]):
            spans.append(found.span("secret"))
    return spans


def secrets_in(data: Any, before: object = None) -> Iterator[str]:
    """The secrets in tables, lists and texts, however they are nested."""
    if isinstance(data, dict):
        for name, value in data.items():
            if isinstance(value, (str, int)) and is_secret_name(str(name)):
                yield str(value)
            yield from secrets_in(value)
    elif isinstance(data, (list, tuple)):
        for previous, item in zip([None, *data], data):
            yield from secrets_in(item, previous)
    elif isinstance(data, str):
        yield from (data[start:end] for start, end in _placed_in_word(data, before))


def without_values(line: str) -> str:
    """Hide the rest of a line whose syntax is so broken that a secret's end cannot be found."""
    for found in re.finditer(r"[\w.-]+", line):
        if is_secret_name(found[0]):
            return f"{line[: found.end()]} {HIDDEN}"
    return re.sub(r"(://[^\s/:@]*:)(?!\d+/)[^@]*$", rf"\1{HIDDEN}", line)


def _spellings(secret: str) -> Iterator[str]:
    yield from (secret, unquote(secret), quote(secret, safe="", errors="replace"))
    yield from (json.dumps(secret)[1:-1], secret.replace("'", "'\"'\"'"), " ".join(secret.split()))
    yield from (line.strip() for line in secret.splitlines() if len(line) >= PIECE_LENGTH)


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        self._secrets.update(
            spelling
            for secret in secrets
            for spelling in _spellings(secret)
            if len(spelling) >= MIN_LENGTH and spelling.lower() not in SWITCHES
        )

    def text(self, text: str) -> str:
        return _without(text, [*_placed_in_text(text), *self._known_in(text)])

    def data(self, data: Any, before: object = None) -> Any:
        """A copy of tables, lists and texts. A list is taken for the words of a command."""
        if isinstance(data, dict):
            return {
                name: HIDDEN
                if isinstance(value, str) and is_secret_name(name)
                else self.data(value)
                for name, value in data.items()
            }
        if isinstance(data, (list, tuple)):
            return [self.data(item, previous) for previous, item in zip([None, *data], data)]
        if isinstance(data, str):
            return _without(data, [*_placed_in_word(data, before), *self._known_in(data)])
        return data

    def _known_in(self, text: str) -> Iterator[Span]:
        for secret in self._secrets:
            if len(secret) < PIECE_LENGTH:
                alone = rf"(?<![A-Za-z0-9]){re.escape(secret)}(?![A-Za-z0-9])"
                yield from (found.span() for found in re.finditer(alone, text))
                continue
            for found in re.finditer(re.escape(secret[:PIECE_LENGTH]), text):
                rest = text[found.start() : found.start() + len(secret)]
                yield found.start(), found.start() + _shared_length(secret, rest)
            for found in re.finditer(re.escape(secret[-PIECE_LENGTH:]), text):
                lead = text[max(0, found.end() - len(secret)) : found.end()]
                yield found.end() - _shared_length(secret[::-1], lead[::-1]), found.end()


def _shared_length(secret: str, text: str) -> int:
    return next((at for at, char in enumerate(text) if char != secret[at]), len(text))


def _without(text: str, spans: list[Span]) -> str:
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if text[start:end].lower() in SWITCHES:
            continue
        if start < end and (start > position or not pieces):
            pieces += [text[position:start], HIDDEN]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


# It learns the secrets of every plan and campaign that this process reads.
REDACTOR = Redactor()
