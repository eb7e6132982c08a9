"""Sorts the tests into the quick set, which runs anywhere, and the rest, which is marked `full`.

A test is `full` if it calls a function that is declared with `@needs_machine`, be it directly,
through other functions of the tests, or through a fixture. A test that is merely slow, or that
depends on the machine in some other way, carries `@pytest.mark.full` itself.
"""

import functools
import inspect
import os
from pathlib import Path

import pytest

TESTS = Path(__file__).parent.parent
QUICK_VARIABLE = "HEPTARE_TEST_QUICK"  # It is set while a test of the quick set runs.
_declared = set()


def in_quick_test():
    return QUICK_VARIABLE in os.environ


def needs_machine(function):
    """Declare that a function needs root, a download, or a program that not every machine has."""

    @functools.wraps(function)
    def checked(*arguments, **options):
        if in_quick_test():
            pytest.fail(f"a quick test called {function.__name__}: give it @pytest.mark.full")
        return function(*arguments, **options)

    _declared.add(checked)
    return checked


def _names_in(code):
    yield from code.co_names
    for constant in code.co_consts:
        if inspect.iscode(constant):
            yield from _names_in(constant)


def _reaches_machine(function, seen):
    if not inspect.isfunction(function) or function in seen:
        return False
    if function in _declared:
        return True
    seen.add(function)
    function = inspect.unwrap(function)
    if not function.__code__.co_filename.startswith(str(TESTS)):
        return False
    names = set(_names_in(function.__code__))
    if "getfixturevalue" in names:  # Which fixture it will ask for is not known yet.
        return True
    return any(_reaches_machine(function.__globals__.get(name), seen) for name in names)


def is_full(item):
    return bool(item.get_closest_marker("full")) or needs_more_than_time(item)


def needs_more_than_time(item):
    # pytest has no public way from a test to the functions of its fixtures.
    fixtures = item._fixtureinfo.name2fixturedefs
    functions = [item.function, *(definitions[-1].func for definitions in fixtures.values())]
    return any(_reaches_machine(function, set()) for function in functions)
