"""The command line. A command imports what it needs only when it runs, so --help is quick."""

import atexit
import contextlib
import gc
import os
import sys

import click

from heptare import __version__
from heptare.cli import (
    analyze,
    cancel,
    confine,
    doctor,
    explain,
    init,
    kernel,
    listing,
    plugin,
    resume,
    run,
    setup,
    status,
    submit,
    watch,
)


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="heptare")
def heptare() -> None:
    """What job isolation costs on your own nodes.

    Start with `heptare run`, which measures the container runtimes that work on this machine.
    """


CAMPAIGNS = (run, submit, status, listing, resume, cancel, analyze, explain, watch)
for module in (*CAMPAIGNS, doctor, kernel, confine, plugin, init, setup):
    heptare.add_command(getattr(module, module.__name__.rpartition(".")[2]))


def _collect_garbage_seldom() -> None:
    """Most objects are the libraries' own. Searching them costs a fifth of a short command."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def main() -> None:
    try:
        _run_command()
    except SystemExit as end:
        if "rattler" not in sys.modules:
            raise
        # The installer's threads outlive its call, and cannot be stopped. One that calls back
        # into Python while Python shuts down crashes the process, so that step is left out.
        with contextlib.suppress(OSError):
            sys.stdout.flush()
        os._exit(int(end.code or 0))


def _run_command() -> None:
    from heptare.core.errors import HeptareError, from_os_error
    from heptare.core.messages import say
    from heptare.node.system.processes import Stopped, stop_on_signals

    _collect_garbage_seldom()
    stop_on_signals()
    try:
        heptare()
    except (HeptareError, OSError) as caught:
        error = from_os_error(caught) if isinstance(caught, OSError) else caught
        say(f"error: {error}")
        sys.exit(error.exit_status)
    except Stopped as stopped:
        say(f"Stopped by {stopped}. Repeat the command to go on.")
        os._exit(stopped.exit_status)  # The installer's threads would hold up a normal exit.
