"""Fuzzes the table reader, from a file's bytes to its trials.

    pip install --target /tmp/atheris atheris
    PYTHONPATH=/tmp/atheris python tools/fuzz/table.py CORPUS -max_total_time=180 -timeout=10

CORPUS is a folder with copies of some tables, and the fuzzer adds to it. Every input must give
trials or a refusal. The first input that shows each other outcome is saved in the working folder,
as finding-ERROR-FILE-LINE, and libFuzzer saves one that hangs as timeout-HASH.
"""

import sys
import traceback
import warnings
from pathlib import Path

import atheris  # type: ignore[import-untyped, import-not-found, unused-ignore]

with atheris.instrument_imports(include=["heptare.inputs"]):
    from heptare.core.errors import InputError
    from heptare.inputs.runs import measurements_of
    from heptare.inputs.sheets import runs_in
    from heptare.inputs.source import Source

# read_runs turns an error that a reader did not expect into a refusal with these words.
UNEXPECTED = "CSV output, but a part is missing or changed"


def read(content: bytes) -> None:
    try:
        with warnings.catch_warnings(action="error"):
            runs = runs_in(content, Source(Path("times.csv"), ""), "times.csv", "times")
            measurements_of(runs, by_input=False)
    except InputError as refusal:
        if UNEXPECTED in refusal.cause and refusal.__cause__:
            save(content, refusal.__cause__)
    except Exception as error:
        save(content, error)


def save(content: bytes, error: BaseException) -> None:
    frames = traceback.extract_tb(error.__traceback__)
    ours = [frame for frame in frames if "heptare" in Path(frame.filename).parts][-1]
    path = Path(f"finding-{type(error).__name__}-{Path(ours.filename).stem}-{ours.lineno}")
    if not path.exists():
        path.write_bytes(content)
        print(f"{path}: {error!r:.200}", file=sys.stderr)


if __name__ == "__main__":
    atheris.Setup(sys.argv, read)
    atheris.Fuzz()
