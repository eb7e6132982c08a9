"""Runs heptare's commands in forks of a process that has already imported the libraries.

The imports take a second, which is most of a quick test. Each command still gets a process, a
folder and an environment of its own, and ends as the real program does.
"""

import atexit
import functools
import gc
import importlib
import json
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

PRELOADED = ["cli", "cli.results", "analysis.result", "inputs.reading", "plan.read"]
PRELOADED += ["report.terminal"]
READ_AT_START = ("PYTHON", "LANG", "LC_", "LD_", "TZ")  # prefixes of variables


def _start_variables(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


_ENV_AT_IMPORT = dict(os.environ)


def can_run(env):
    """A fork is too late for the variables that Python reads as it starts."""
    return _start_variables(env) == _start_variables(_ENV_AT_IMPORT)


@functools.cache
def _server():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    server = subprocess.Popen(
        [sys.executable, "-P", __file__], env=_ENV_AT_IMPORT, text=True, **pipes
    )
    atexit.register(server.communicate)
    return server


def run(arguments, folder, env, limit_s):
    server = _server()
    umask = os.umask(0o022)
    os.umask(umask)
    with tempfile.TemporaryDirectory() as outputs:
        request = {"arguments": arguments, "folder": str(folder), "env": env, "umask": umask}
        print(json.dumps(request | {"outputs": outputs}), file=server.stdin, flush=True)
        pid = int(server.stdout.readline())
        watchdog = threading.Timer(limit_s, os.kill, [pid, signal.SIGKILL])
        watchdog.start()
        try:
            status = int(server.stdout.readline())
        except KeyboardInterrupt:
            os.kill(pid, signal.SIGTERM)
            raise
        finally:
            watchdog.cancel()
        stdout, stderr = (Path(outputs, name).read_text() for name in ("stdout", "stderr"))
    return subprocess.CompletedProcess(arguments, status, stdout, stderr)


def _become_command(arguments, folder, env, umask, outputs):
    os.setsid()
    os.chdir(folder)
    os.umask(umask)
    os.environ.clear()
    os.environ.update(env)
    tempfile.tempdir = None
    for number, path in enumerate([os.devnull, f"{outputs}/stdout", f"{outputs}/stderr"]):
        opened = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND)
        os.dup2(opened, number)
        os.close(opened)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    sys.argv = ["heptare", *arguments]
    runpy.run_module("heptare", run_name="__main__", alter_sys=True)


def _serve():
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # It ends when the tests close its input.
    gc.disable()
    for name in PRELOADED:
        importlib.import_module(f"heptare.{name}")
    gc.freeze()
    gc.enable()
    for line in sys.stdin:
        pid = os.fork()
        if pid == 0:
            _become_command(**json.loads(line))
            return
        print(pid, flush=True)
        print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)


if __name__ == "__main__":
    _serve()
