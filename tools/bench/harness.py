"""heptare's own cost beside hyperfine's and BenchExec's."""

import compileall
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import heptare
from bench.target import BIN, Target, wall_s
from heptare.core.records import records_of
from heptare.node.system.files import read_fields, read_text

TRUE = shutil.which("true") or "/bin/true"
REPEATS = 5  # the tools take turns, so a drifting machine slows them alike


def heptare_run(folder: Path, plan: str) -> tuple[list[str | Path], Path]:
    campaign = Path(tempfile.mkdtemp(dir=folder))
    path = campaign.with_suffix(".toml")
    path.write_text(f"control = false\n{plan}")
    return [BIN / "heptare", "run", path, "--out", campaign], campaign


def true_plan(trials: int) -> str:
    return (
        f'pairing = "whole"\nrounds = {trials}\n[workload]\ncommand = ["{TRUE}"]\n[arms.native]\n'
    )


def reported_time(folder: Path) -> Iterator[Target]:
    ours, theirs = [], []
    for _ in range(REPEATS):
        argv, campaign = heptare_run(folder, true_plan(300))
        wall_s(*argv)
        trials = records_of(campaign, "trial")
        ours += [trial["metrics"]["wall_s"]["values"][0] for trial in trials]
        export = folder / "hyperfine.json"
        wall_s("hyperfine", "-N", "--warmup=1", "--runs=300", f"--export-json={export}", TRUE)
        theirs += json.loads(export.read_text())["results"][0]["times"]
    ours_ms, theirs_ms = (1e3 * statistics.mean(times) for times in (ours, theirs))
    yield Target(
        "time reported for `true`",
        f"{ours_ms:.2f} ms; hyperfine -N {theirs_ms:.2f} ms",
        "at most 0.3 ms more",
        ours_ms - theirs_ms <= 0.3,
    )


def benchexec_s(folder: Path, runs: int) -> float:
    tasks = "".join(f"<withoutfile>{number}</withoutfile>" for number in range(runs))
    (folder / "tools").mkdir(exist_ok=True)
    (folder / "tools/true.py").write_text(
        "from benchexec.tools.template import BaseTool2\n"
        "class Tool(BaseTool2):\n"
        f"    def executable(self, locator): return {TRUE!r}\n"
        "    def name(self): return 'true'\n"
        "    def cmdline(self, executable, *rest): return [executable]\n"
    )
    (folder / "true.xml").write_text(
        f'<benchmark tool="tools.true"><rundefinition/><tasks>{tasks}</tasks></benchmark>'
    )
    out = f"--outputpath={tempfile.mkdtemp(dir=folder)}/"
    # BenchExec is at its quickest without its container.
    argv = ["env", f"PYTHONPATH={folder}", str(BIN / "benchexec"), "--no-container", out]
    return wall_s(*argv, "true.xml", cwd=folder)


def per_trial_ms(total_s: Callable[[int], float], few: int, many: int) -> float:
    """Return the time per trial as a slope, which leaves the tool's start-up out."""
    return 1e3 * (total_s(many) - total_s(few)) / (many - few)


def harness_time(folder: Path) -> Iterator[Target]:
    ours, theirs = [], []
    for _ in range(REPEATS):
        ours.append(per_trial_ms(lambda n: wall_s(*heptare_run(folder, true_plan(n))[0]), 10, 1010))
        theirs.append(per_trial_ms(lambda n: benchexec_s(folder, n), 5, 45))
    ours_ms, theirs_ms = statistics.median(ours), statistics.median(theirs)
    yield Target(
        "harness time per trial",
        f"{ours_ms:.1f} ms; BenchExec {theirs_ms:.1f} ms; ratio {ours_ms / theirs_ms:.3f}",
        "at most 0.1",
        ours_ms <= theirs_ms / 10,
    )


def family(pid: int) -> list[int]:
    """List the process and its descendants, each after its parent."""
    children = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, check=False).stdout
    return [pid, *(member for child in children.split() for member in family(int(child)))]


def cpu_s(pids: list[int]) -> float:
    threads = [path for pid in pids for path in Path(f"/proc/{pid}/task").glob("*/schedstat")]
    return sum(int(read_text(path).split()[0]) for path in threads) / 1e9


def while_a_trial_runs(folder: Path) -> Iterator[Target]:
    """Watch ten slots in Apptainer, where both stopwatches run. Only the timed trial sleeps."""
    script = f"[ -e {folder}/warm ] && exec sleep 15; touch {folder}/warm"
    plan = f'slots = 10\nrounds = 1\n[workload]\ncommand = ["sh", "-c", "{script}"]\n'
    argv, _ = heptare_run(folder, f'{plan}[arms.apptainer]\noptions = ["--bind", "{folder}"]\n')
    with subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        names: dict[int, str] = {}
        while list(names.values()).count("sleep") < 10:
            if process.poll() is not None:
                sys.exit("error: Apptainer cannot run here\n  fix: see what `make run` says")
            time.sleep(0.5)
            names = {pid: read_text(f"/proc/{pid}/comm") for pid in family(process.pid)}
        command, worker = list(names)[:2]
        harness = [command, worker, *(pid for pid, name in names.items() if name == "stopwatch")]
        before_s = cpu_s(harness)
        time.sleep(10)
        share_pct = 100 * (cpu_s(harness) - before_s) / 10
        peak_mb = int(read_fields(f"/proc/{worker}/status")["VmHWM"].split()[0]) * 1024 / 1e6
    yield Target("the worker's peak memory", f"{peak_mb:.1f} MB", "at most 30 MB", peak_mb <= 30)
    yield Target(
        "harness CPU during a trial",
        f"{share_pct:.4f}% of a core, in {len(harness)} processes",
        "under 0.1%",
        share_pct < 0.1,
    )


def help_time(_folder: Path) -> Iterator[Target]:
    compileall.compile_dir(Path(heptare.__file__).parent, quiet=1)  # as pip does when it installs
    pairs = [
        (wall_s(BIN / "heptare", "--help"), wall_s(sys.executable, "-I", "-S", "-c", "pass"))
        for _ in range(40)
    ]
    ours_ms, bare_ms = (1e3 * statistics.median(times) for times in zip(*pairs, strict=True))
    yield Target(
        "heptare --help",
        f"{ours_ms:.0f} ms; bare Python {bare_ms:.1f} ms; ratio {ours_ms / bare_ms:.1f}",
        "at most 8",
        ours_ms <= 8 * bare_ms,
    )
