"""What each counted operation costs, in terms of the metrics of the workload unit-costs."""

from dataclasses import dataclass

SMALL, LARGE = 1024, 128 * 1024  # These are the block sizes of src/stopwatch/micro_files.c.
PER_BYTE = 1 / (LARGE - SMALL)


@dataclass(frozen=True)
class Cost:
    cause: str
    terms: dict[str, float]  # The cost is the sum of these metrics, each times its factor.


def _transfer(direction: str, cause: str) -> dict[str, Cost]:
    """Price a call and a byte by the straight line through the small and the large block."""
    small, large = f"small_{direction}_ns", f"large_{direction}_ns"
    return {
        f"file {direction}s": Cost(cause, {small: LARGE * PER_BYTE, large: -SMALL * PER_BYTE}),
        f"{direction} bytes": Cost(cause, {large: PER_BYTE, small: -PER_BYTE}),
    }


FIRST_OPEN = {"first_read_ns": 1.0, "small_read_ns": -1, "null_call_ns": -1}
# Where a microbenchmark makes several calls, those that are counted separately are subtracted.
COSTS = {
    "calls": Cost("other system calls", {"null_call_ns": 1}),
    "stream calls": Cost("pipes and devices", {"read_ns": 0.5, "write_ns": 0.5}),
    "messages": Cost("sockets", {"tcp_round_trip_ns": 0.25}),
    **_transfer("read", "reading files"),
    **_transfer("write", "writing files"),
    "first reads": Cost("reading files", {}),  # Only a place has them. A slot's files are cached.
    "fstats": Cost("looking files up", {"fstat_ns": 1}),
    "stats": Cost("looking files up", {"stat_ns": 1}),
    "first stats": Cost("looking files up", {"first_stat_ns": 1}),
    "missing": Cost("looking files up", {"missing_ns": 1}),
    "path steps": Cost("looking files up", {"deep_stat_ns": 0.25, "stat_ns": -0.25}),
    "opens": Cost("opening files", {"open_close_ns": 1, "null_call_ns": -1}),
    "first opens": Cost("opening files", FIRST_OPEN),
    "opens after a look": Cost("opening files", FIRST_OPEN | {"first_stat_ns": -1, "stat_ns": 1}),
    "listings": Cost("listing folders", {"list_ns": 0.5, "open_close_ns": -0.5}),
    "creations": Cost("changing files", {"create_ns": 1, "small_write_ns": -1, "null_call_ns": -1}),
    "links": Cost("changing files", {"make_folder_ns": 1}),
    "changes": Cost("changing files", {"first_change_ns": 1, "first_stat_ns": -1, "stat_ns": 1}),
    "removals": Cost("changing files", {"remove_ns": 1, "first_stat_ns": -1, "stat_ns": 1}),
    "maps": Cost("mapping memory", {"map_ns": 0.5}),
    "file maps": Cost("mapping memory", {"map_file_ns": 1, "map_ns": -0.5}),
    "faults": Cost("page faults", {"page_fault_ns": 1}),
    "forks": Cost("new processes", {"fork_exit_ns": 1}),
    "threads": Cost("new processes", {"fork_exit_ns": 0.5}),
    "programs": Cost("new processes", {"fork_exec_ns": 1, "fork_exit_ns": -1}),
    "waits": Cost("context switches", {"context_switch_ns": 1, "read_ns": -1, "write_ns": -1}),
    "starts": Cost("launch and teardown", {"launch_s": 1e9, "teardown_s": 1e9}),
}
AMOUNTS = ("read bytes", "write bytes", "path steps")  # These count no operations.
OF_FILES = ["reading files", "writing files", "looking files up", "opening files"]
OF_FILES += ["listing folders", "changing files"]
