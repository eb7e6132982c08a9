"""Fuzz the C parsers with libFuzzer, under ASan and UBSan.

Usage: python tools/fuzz/parsers.py [--seconds N] FOLDER [HARNESS]...

On Debian it needs the packages clang, libclang-rt-dev and libslurm-dev. Each harness calls
heptare's own functions in one process, with no scheduler. FOLDER gets a folder for each harness,
with its program, its log, its corpus and any input that made it fail. To see such a failure again,
run `./fuzzer crash-...` there.
"""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).absolute().parents[2]
FLAGS = [
    *("-D_GNU_SOURCE", "-g", "-O1", "-Wall", "-Werror"),
    *("-fsanitize=address,undefined", "-fno-sanitize-recover=all"),
    # A harness that includes a file for its static functions does not link all that the file calls.
    *("-no-pie", "-Wl,--unresolved-symbols=ignore-in-object-files"),
]
# The launcher and the stopwatch free nothing, since each runs one task.
ENVIRONMENT = {
    "PATH": "/usr/bin:/bin",
    "ASAN_OPTIONS": "detect_leaks=0:allocator_may_return_null=1",
}
ARMS = (CHECKOUT / "tests/samples/arms-1").read_bytes()
ARMS_WITH_BINDS = (
    b"heptare-arms 1\nenforce grid native\nsurvey-account alice\nscratch /scratch\nbind /tmp\n"
    b"bind-read-only /usr\nbind-job-folders\narm native\nshare 1\nword %s\nbinds\n"
    b"bind-word %p\nbind-read-only-word %q\nend\n"
)
AD = (
    b'Cmd = "/bin/job"\nJobBatchName = "a \\"b\\""\nAcctGroup = undefined\nOwner = "alice"\n'
    b'GlobalJobId = "submit#1.0#17"\nHeptareIsolate = podman\nMaxRuntime = 600\n'
    b'NumShadowStarts = 1\nName = "slot1@wn1"\nMachine = "wn1"\n'
)
REQUEST = (
    b"folder=/a\0stdout=/b\0stderr=/c\0argument=true\0variable=A=b\0cpu=0\0pin=1\0"
    b"orders=/d\0replies=/e\0turns=1\0lifeline=1\0"
)
VIEW = b"mnt".ljust(24, b"\0") + b"x".ljust(232, b"\0") + b"no_new_privs".ljust(24, b"\0") + b"1"


@dataclass(frozen=True)
class Harness:
    linked: list[str]  # patterns of the sources that it needs, from the top of the checkout
    seeds: list[bytes]


HARNESSES = {
    "arms": Harness(
        ["plugins/policy/*.c", "plugins/launcher/binds.c", "plugins/launcher/command.c"],
        [ARMS, ARMS_WITH_BINDS],
    ),
    "option": Harness(["plugins/policy/*.c"], [b"podman\0native\0grid\0* a\n1-3 b\0short,grid"]),
    "record": Harness(["plugins/policy/record.c"], [b"\4".ljust(60, b"\0") + b'a "name"\n']),
    "spool": Harness(
        ["plugins/policy/spool.c", "plugins/policy/arms.c"], [b"25\0\0\0\0\0\0\4\0\1\0a.jsonl"]
    ),
    "ads": Harness(["plugins/htcondor/ads.c"], [AD]),
    "view": Harness(
        [
            "plugins/policy/*.c",
            "plugins/launcher/evidence.c",
            "plugins/process/look.c",
            "plugins/process/mitigations.c",
        ],
        [VIEW],
    ),
    "handover": Harness(
        ["plugins/launcher/handover.c", "plugins/launcher/channel.c"],
        [b"\1\0\1\0\11\0\0\0true\0A=b\0"],
    ),
    "request": Harness(["src/stopwatch/request.c"], [REQUEST]),
    "marks": Harness(
        ["plugins/process/descendants.c"],
        [b"\7banner\r\n@heptare enter 1\n@heptare waits L\n@heptare?\n", b"\0@heptare a\n" * 500],
    ),
    "orders": Harness([], [b"t5000\n", b"g0\n"]),
    "vm_order": Harness([], [b"\n!" + b"00" * 16 + b"02" + b"00" * 39 + b"2f61\n"]),
}


def sources_of(name: str) -> list[Path]:
    linked = [path for pattern in HARNESSES[name].linked for path in CHECKOUT.glob(pattern)]
    return [Path(__file__).with_name(f"{name}.c"), *linked]


def build(name: str, folder: Path) -> None:
    (folder / "corpus").mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(HARNESSES[name].seeds):
        (folder / f"corpus/seed-{number}").write_bytes(seed)
    argv = ["clang", "-fsanitize=fuzzer", *FLAGS, *map(str, sources_of(name))]
    subprocess.run([*argv, "-o", str(folder / "fuzzer")], check=True)


def fuzz(folder: Path, seconds: int) -> bool:
    """Print the run's figures, and return whether it found nothing."""
    # Newer kernels upset ASan's memory map, unless addresses are not randomised.
    argv = ["setarch", "-R", "./fuzzer", "corpus", f"-max_total_time={seconds}", "-seed=1"]
    argv += ["-max_len=16384", "-timeout=20", "-close_fd_mask=3", "-print_final_stats=1"]
    with (folder / "log").open("wb") as log:
        status = subprocess.call(argv, cwd=folder, env=ENVIRONMENT, stderr=log)
    said = (folder / "log").read_text(errors="replace")
    executions = re.findall(r"number_of_executed_units: (\d+)", said) or ["no"]
    edges = re.findall(r" cov: (\d+)", said) or ["no"]
    outcome = f"FAILED, see {folder / 'log'}" if status else "nothing found"
    print(f"{folder.name}: {executions[-1]} executions, {edges[-1]} edges, {outcome}", flush=True)
    return status == 0


def main() -> int:
    parser = argparse.ArgumentParser(description="Fuzz the C parsers with libFuzzer.")
    parser.add_argument("--seconds", type=int, default=60, help="for each harness")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="harness", help=", ".join(HARNESSES))
    given = parser.parse_args()
    if unknown := set(given.names) - set(HARNESSES):
        parser.error(f"there is no harness {min(unknown)}")
    clean = True
    for name in given.names or HARNESSES:
        build(name, given.folder / name)
        clean &= fuzz(given.folder / name, given.seconds)
    return 0 if clean else 1


if __name__ == "__main__":
    sys.exit(main())
