"""Inputs that once upset a C parser, given to its harness again under ASan and UBSan."""

import struct
import subprocess
from pathlib import Path

import pytest

from fuzz import parsers
from support.services import need, output_of


def task(words=1, variables=0, files=0, text=b"a\0"):
    return struct.pack("4h", words, variables, len(text), files) + text


FINDINGS = {
    "handover": {
        "no words": task(words=0),
        "more words than bytes": task(words=3, text=b"a"),
        "more words than texts": task(words=3, text=b"abc"),
        "counts whose sum wraps around": task(variables=-2),
        "a negative number of files": task(files=-1),
    },
    "orders": {
        "a delay that overflows": b"g77777777777777770\n",
        "a turn that overflows downwards": b"t-77777777777777770\n",
    },
}


@pytest.mark.parametrize("name", FINDINGS)
def test_what_once_upset_a_parser_no_longer_does(name, tmp_path):
    program, given = tmp_path / "replay", tmp_path / "input"
    sources = [Path(__file__).with_name("replay.c"), *parsers.sources_of(name)]
    output_of(need("cc"), *parsers.FLAGS, *sources, "-o", program)
    for finding, content in FINDINGS[name].items():
        given.write_bytes(content)
        argv = ["setarch", "-R", program, given]
        done = subprocess.run(argv, env=parsers.ENVIRONMENT, capture_output=True, check=False)
        assert (done.returncode, done.stderr) == (0, b""), finding
