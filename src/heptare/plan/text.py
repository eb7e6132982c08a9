"""Bytes to text, as editors and spreadsheets save it."""

import codecs


def decoded(content: bytes, errors: str = "strict") -> str:
    utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if utf16 else "utf-8-sig", errors)
    return text.replace("\r\n", "\n").replace("\r", "\n")
