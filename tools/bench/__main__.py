import os
import shutil
import sys
import tempfile
from pathlib import Path

from bench.clones import cloned_vms
from bench.explanation import gvisor_prediction
from bench.harness import harness_time, help_time, reported_time, while_a_trial_runs
from bench.known_costs import known_delays, known_work
from bench.many_files import many_files
from bench.micro import file_io, null_call
from bench.million import million_trials
from bench.plugin import slurm_plugin
from bench.scale import large_campaign
from bench.turns import changeover, precision_per_second
from heptare.node.system.files import read_fields

# Those with the least margin come first and the longest last, so that a miss shows early.
MEASURES = (
    gvisor_prediction,
    million_trials,
    help_time,
    reported_time,
    harness_time,
    while_a_trial_runs,
    large_campaign,
    many_files,
    slurm_plugin,
    null_call,
    changeover,
    known_delays,
    known_work,
    cloned_vms,
    file_io,
    precision_per_second,
)


def main() -> int:
    if not shutil.which("hyperfine"):
        sys.exit("error: hyperfine is not installed\n  fix: install the package hyperfine")
    print(read_fields("/proc/cpuinfo").get("model name"), f"with {os.cpu_count()} CPUs")
    missed = False
    wanted = sys.argv[1:]
    for measure in MEASURES:
        if wanted and measure.__name__ not in wanted:
            continue
        with tempfile.TemporaryDirectory(prefix="bench") as folder:
            for target in measure(Path(folder)):
                missed = missed or not target.met
                outcome = "met" if target.met else "MISSED"
                print(f"{target.what:28}{target.measured:50}{target.goal}: {outcome}", flush=True)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
