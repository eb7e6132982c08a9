"""`heptare explain` prices files where they lie."""

import json
import os
import random
import subprocess

from heptare.explain.counting import STRACE, Operations
from heptare.explain.places import MAX_SAMPLE, FileUse, Operation, Place
from heptare.node.context import stopwatch_program
from support.images import small_root
from support.services import need, output_of
from support.site import toml

AS_USER = 'options = ["--userns"]\n'  # A SIF is then mounted through FUSE, also for root.
BRIEF = 'env = { MICRO_MS = "3", MICRO_FOLDERS = "2" }\n'


def replayed(site, files):
    program = site.folder / "stopwatch"
    program.write_bytes(stopwatch_program())
    program.chmod(0o755)
    (site.folder / "sample").write_bytes(files.sample())
    lines = output_of(program, "replay", site.folder / "sample").splitlines()
    return dict(line.split(maxsplit=1) for line in lines)


def test_operations_are_counted_by_place_and_repeated_on_the_same_files(site):
    odd = site.write('data/é <a>, "b"', "12345")
    site.write("slot/own", "123")
    script = 'cat "$0" own | cat; cat "$0.none" || true'
    trace = ["strace", *STRACE, "-o", site.folder / "trace", "/bin/sh", "-c", script, odd]
    need("strace")
    subprocess.run(trace, cwd=site.folder / "slot", env={}, capture_output=True, check=True)
    files = FileUse([Place("cvmfs", "/cvmfs/unused"), Place("bind", str(odd.parent))], "/slot/")
    Operations(files).read((site.folder / "trace").read_text().splitlines())

    bind, system = files.places()
    counted = {name: bind.counts[name] for name in ("first opens", "missing", "read bytes")}
    assert counted == {"first opens": 1, "missing": 1, "read bytes": 5}
    assert system.counts["first reads"] >= 3  # sh, cat and the C library
    assert {"place0_first_open_ns", "place0_first_read_ns"} <= replayed(site, files).keys()
    odd.unlink()
    lacking = replayed(site, files)
    assert "place0_first_open_ns" not in lacking
    assert float(lacking["found_pct"]) < 100


def test_a_sample_is_bounded_and_stands_for_all_of_the_job():
    files = FileUse([], "/slot/")
    for number in range(10 * MAX_SAMPLE):
        files.look_up("first stats", Operation("/usr", str(number)))
    texts = files.sample().split(b"\0")[:-1]
    assert sum(map(float, texts[2::6])) == 10 * MAX_SAMPLE
    assert len(texts[5::6]) == MAX_SAMPLE
    assert 0.4 < sum(int(name) >= 5 * MAX_SAMPLE for name in texts[5::6]) / MAX_SAMPLE < 0.6


def test_software_that_only_an_image_has_is_slow_where_that_is_behind_fuse(apptainer, site):
    need("strace")
    root = small_root(site.folder / "root", "sh", "cksum")
    site.write("root/opt/reco/bin/reco", "#!/bin/sh\ncksum /opt/reco/table-*\n", 0o755)
    site.write("root/.singularity.d/env/90-environment.sh", "export PATH=/opt/reco/bin:/bin\n")
    for number in range(20):
        site.write(f"root/opt/reco/table-{number}", random.Random(number).randbytes(10**6).hex())
    env = {**os.environ, "PATH": f"{apptainer.parent}:{os.environ['PATH']}"}
    output_of(apptainer, "build", site.folder / "reco.sif", root, env=env)
    arms = "".join(
        f'[arms.{name}]\nruntime = "apptainer"\nimage = {toml(image)}\n{BRIEF}{AS_USER}'
        for name, image in (("folder", "root"), ("sif", "reco.sif"))
    )
    plan = site.write("plan.toml", f'rounds = 3\n[workload]\ncommand = ["reco"]\n{arms}')
    done = site.heptare("explain", plan, "--predict-only", "--out", site.out, "--format=json")

    document = json.loads(done.stdout)
    assert document["counts"]["reco"]["read bytes"] > 40e6
    added = {(c["cause"], c["place"]): c["added_s"] for c in document["causes"]}
    del added["launch and teardown", None]
    assert max(added, key=added.get) == ("reading files", "the image")
    assert added["reading files", "the image"] > 0.5 * sum(added.values()) > 0
