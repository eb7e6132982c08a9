"""Tables that once hung the reader, or led to an error that it did not expect."""

import subprocess
import sys

import pytest

from heptare.core.errors import InputError
from support.tables import read, saved, times

LONG = 120_000  # Python's csv module takes cells of up to 131,072 characters.
FORTY_COLUMNS = "arm,wall_s," + ",".join(f"c{number}" for number in range(38))
READ_ALL = """
import sys
from heptare.core.errors import InputError
from heptare.inputs.files import parse_input
from heptare.inputs.reading import read_inputs

for path in sys.argv[1:]:
    try:
        print(len(read_inputs([parse_input(path)]).trials))
    except InputError:
        print("refused")
"""


def test_no_long_cell_hangs_the_reader(tmp_path):
    """A regular expression cannot be interrupted, so they are read in another process."""
    outcomes = {
        f'{FORTY_COLUMNS}\nnative,1,"a\n{"b," * 37}"\n': "1",
        f"arm,wall_s\nnative,1 {'a' * LONG}\n": "refused",
        f"arm,wall_s\nnative,{'1' * LONG}!\n": "refused",
        f"arm,round,wall_s\nnative,{'0' * LONG}x,1\n": "1",
    }
    paths = [saved(tmp_path, text, f"{number}.csv") for number, text in enumerate(outcomes)]
    printed = subprocess.check_output([sys.executable, "-c", READ_ALL, *paths], timeout=120)
    assert printed.decode().split() == list(outcomes.values())


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (f"{'9' * 30}d 1h", "is not a duration"),
        (f"{'9' * 400}:00:00", "is too large"),
        (f"1 a/{'9' * 400} s", "is not in the column's unit"),
    ],
    ids=["days", "hours", "divisor"],
)
def test_a_huge_number_is_refused_with_its_line(tmp_path, cell, cause):
    with pytest.raises(InputError, match=f"line 3: .* {cause}"):
        read(saved(tmp_path, f"arm,wall_s\nnative,1\ndocker,{cell}\n"))


@pytest.mark.parametrize(
    "rows", ['native,1,\ndocker,2,"x"\ndocker,3,\n', "native,1,\n" * 20_000], ids=["some", "many"]
)
def test_an_open_quote_in_the_header_swallows_no_row(tmp_path, rows):
    with pytest.raises(InputError, match="line 1: a quote is opened"):
        read(saved(tmp_path, f'arm,wall_s,"note\n{rows}'))


def test_a_header_may_still_be_wrapped(tmp_path):
    path = saved(tmp_path, 'arm,wall_s,"my\nnote"\nnative,1,\ndocker,2,\n')
    assert times(read(path)) == {"native": [1], "docker": [2]}


@pytest.mark.filterwarnings("error")
def test_a_header_that_takes_the_whole_file_is_refused_without_a_warning(tmp_path):
    with pytest.raises(InputError, match="has no run"):
        read(saved(tmp_path, 'arm,1900.3wal,wall_s\nnative,"l_s\nnative,"4,406"\n'))
