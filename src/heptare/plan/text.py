"""Bytes to text, as editors and spreadsheets save it."""

import io

import webencodings


def decoded(content: bytes, errors: str = "strict") -> str:
    """UTF-8, or what a byte order mark names. Every kind of line end becomes a line feed."""
    text, _ = webencodings.decode(content, "utf-8", errors)
    return io.StringIO(text, newline=None).read() if "\r" in text else str(text)
