"""How well `heptare explain` predicts gVisor, on jobs that play no part in its unit costs."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from bench.target import BIN, Target

# With six rounds, the prediction's own interval is nearly as wide as the target.
PLAN = """rounds = 18
[workloads."heavy in calls"]
command = ["sh", "-c", "seq 30000 | while read -r n; do echo $n; done | sort -r"]
[workloads."heavy in files"]
command = ["sh", "-c", "tar -C /usr/share -cf a perl && tar -xf a && find -type f | xargs cksum"]
[workloads."with cp"]
command = ["sh", "-c", "cp -r /usr/include/linux /usr/share/zoneinfo . && grep -rl UTC && rm -r *"]
[arms.native]
[arms.gvisor]
"""


def gvisor_prediction(folder: Path) -> Iterator[Target]:
    newer = Path(os.environ.get("HEPTARE_TEST_NEWER_DEBIAN", "/"), "usr/bin")
    if not (runsc := shutil.which("runsc", path=f"{newer}:{os.environ['PATH']}")):
        yield Target("explain", "not measured: runsc is not installed", "be measured", False)
        return
    (folder / "plan.toml").write_text(f"{PLAN}executable = {json.dumps(runsc)}")
    argv = [str(BIN / "heptare"), "explain", "plan.toml", "--out=out", "--format=json"]
    done = subprocess.run(argv, cwd=folder, capture_output=True, check=True)
    for row in json.loads(done.stdout)["rows"]:
        error = row["predicted_s"] / row["measured_s"] - 1
        margin_s = row["predicted_high_s"] - row["predicted_s"]
        measured = f"{row['predicted_s']:.2f} +/-{margin_s:.2f} s; "
        measured += f"measured {row['measured_s']:.2f} s: {error:+.0%}"
        what = f"explain, {row['workload']}"
        if row["workload"] == "with cp":  # cp works in another way under gVisor.
            yield Target(what, measured, "a warning", b"with cp often calls" in done.stdout)
        else:
            yield Target(what, measured, "within 25%", abs(error) <= 0.25)
