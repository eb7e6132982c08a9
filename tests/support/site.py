"""Uses heptare as an admin does: a folder, a plan and the command line."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from heptare.report import render
from support import warm
from support.sets import in_quick_test
from support.tables import analyzed

CHECKOUT = Path(__file__).parent.parent.parent
PROGRAM = (sys.executable, "-m", "heptare")
MAX_COMMAND_S = 1200
REPORTING = ("run", "resume", "submit", "analyze")


def toml(value):
    return json.dumps(value, ensure_ascii=False)


def shell_workload(script, **keys):
    lines = [f"{key} = {toml(value)}" for key, value in keys.items()]
    return "\n".join(["[workload]", f"command = {toml(['sh', '-c', script])}", *lines, ""])


def wrapper_arm(name, script, **keys):
    """An arm whose launcher is a shell script. "$@" is what it should run."""
    keys = {"runtime": "command", "prefix": ["sh", "-c", script, "wrapper"], **keys}
    return "\n".join([f"[arms.{toml(name)}]", *(f"{k} = {toml(v)}" for k, v in keys.items()), ""])


def wait_until(condition, limit_s=60):
    """A costly condition is asked less often, so that waiting leaves the CPUs to other tests."""
    asked = time.monotonic()
    deadline = asked + limit_s
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {condition}"
        took_s = time.monotonic() - asked
        time.sleep(0.5 if took_s > 0.1 else 0.05)
        asked = time.monotonic()


def processes_with(text):
    """The command lines that hold `text`, by process ID."""
    found = {}
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            line = path.read_bytes().replace(b"\0", b" ").decode(errors="replace")
        except OSError:
            continue
        if text in line:
            found[int(path.parent.name)] = line
    return found


def as_at_a_terminal():
    """Tests that run in the background or under nohup would hand these on as ignored."""
    for number in (signal.SIGINT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def as_user(user):
    """Return the keywords with which `subprocess` starts a program as that account."""
    if user.pw_uid == os.geteuid():
        return {}
    return {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}


class Site:
    def __init__(self, folder, program=PROGRAM, user=None):
        self.folder = folder
        self.program = list(program)
        self.env = dict(os.environ)
        self.out = folder / "out"
        self._as = as_user(user) if user else {}
        self._started = []
        self.scheduler = None
        self.full = True  # Most tests look at the evidence, so commands get --full.

    def write(self, name, text, mode=0o644):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)
        return path

    def _words(self, arguments):
        words = [*map(str, arguments)]
        if self.full and words and words[0] in REPORTING:
            words.insert(1, "--full")
        return words

    def start(self, *arguments):
        process = subprocess.Popen(
            [*self.program, *self._words(arguments)],
            cwd=self.folder,
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=as_at_a_terminal,  # noqa: PLW1509
            **self._as,
        )
        self._started.append(process)
        return process

    def await_block(self, process):
        wait_until(lambda: self.records("finished") or process.poll() is not None, 300)
        assert process.poll() is None, process.stderr.read()

    def call(self, *argv):
        """Another program, as the same user."""
        done = subprocess.run(
            argv,
            cwd=self.folder,
            env=self.env,
            capture_output=True,
            text=True,
            check=False,
            **self._as,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def submit(self, plan, *options, status=0):
        path = self.write("plan.toml", plan)
        where = ["--to", self.scheduler, "--out", self.out]
        return self.heptare("submit", path.name, *where, *options, status=status)

    def status(self):
        return self.heptare("status", self.out).stdout

    def stop_started(self):
        for process in self._started:
            with process:
                process.terminate()

    def heptare(self, *arguments, status=0):
        if in_quick_test() and self.program == [*PROGRAM] and warm.can_run(self.env):
            process = warm.run(self._words(arguments), self.folder, self.env, MAX_COMMAND_S)
            stdout, stderr = process.stdout, process.stderr
        else:
            process = self.start(*arguments)
            stdout, stderr = process.communicate(timeout=MAX_COMMAND_S)
        assert "Traceback" not in stderr
        assert process.returncode == status, stderr + stdout
        return subprocess.CompletedProcess(arguments, status, stdout, stderr)

    def run(self, plan, *options, status=0):
        path = self.write("plan.toml", plan)
        return self.heptare("run", path.name, "--out", self.out, *options, status=status)

    @property
    def campaign_id(self):
        return json.loads((self.out / "campaign.json").read_text())["id"]

    def records(self, kind):
        texts = [path.read_text() for path in sorted(self.out.glob("records/*.jsonl"))]
        lines = [line for text in texts for line in text.split("\n")[:-1]]
        return [record for record in map(json.loads, lines) if record["kind"] == kind]

    def rows(self):
        """By arm, metric and slots."""
        document = json.loads(render(analyzed(self.out), "json"))
        return {(row["arm"], row["metric"], row["slots"]): row for row in document["rows"]}
