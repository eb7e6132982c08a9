"""Turns a trace into a seccomp allow-list and an AppArmor profile."""

import errno
import json
import os
import re
from collections import defaultdict

from heptare.confine.trace import Trace

# What a runtime calls between loading the filter and starting its program, and what any program
# may call on a day when a signal, a lock or the clock goes another way than in the traced run.
ALWAYS = """
    capget capset chdir clock_gettime clock_nanosleep clone clone3 close close_range epoll_create1
    epoll_ctl epoll_pwait epoll_wait eventfd2 execve exit exit_group faccessat2 fchown fcntl fstat
    fstatfs futex getcwd getdents64 getpid getppid getrlimit gettid gettimeofday kill madvise mmap
    mprotect munmap nanosleep newfstatat openat openat2 pipe2 prctl prlimit64 read restart_syscall
    rseq rt_sigaction rt_sigprocmask rt_sigreturn sched_setaffinity sched_yield set_robust_list
    setgid setgroups setresgid setresuid setrlimit setuid sigaltstack statx tgkill waitid write
""".split()  # noqa: SIM905
SCRATCH = r".*/heptare-[0-9a-f]{8}-[0-9a-f]{6}(/.*)?"
LIBRARY = r"(?:/usr)?/lib(?:64)?(?:/\w+-linux-gnu)?/(ld|lib[a-z_+]+)[\w.+-]*\.so[\d.]*"
# Paths that differ from node to node, or from one run or update to the next.
GENERAL = {
    SCRATCH: "/**/heptare-????????-??????/{,**}",
    r".*/(physics|pbpb)-[0-9a-f]{8}(/.*)?": r"/**/\1-????????/{,**}",
    r"/proc/\d+/task/\d+/(.*)": r"/proc/*/task/*/\1",
    r"/proc/\d+/(.*)": r"/proc/*/\1",
    r"/sys/devices/system/cpu/.*": "/sys/devices/system/cpu/{,**}",
    LIBRARY: r"/{usr/,}lib{,64}/{*-linux-gnu/,}\1*.so*",
    r"(?:/usr)?/s?bin/(?:da|ba)?sh": "/{usr/,}bin/{,da,ba}sh",
    r"(?:/usr)?/(s?bin/.*)": r"/{usr/,}\1",
    r"/etc/(.*)": r"/{,.host-}etc/\1",  # A container of the image "host" has it there.
}
# The stopwatch needs these, also to end whatever a workload leaves behind.
STOPWATCH_RULES = {
    GENERAL[SCRATCH]: set("rwmx"),
    "/dev/null": set("rw"),
    "/proc/": {"r"},
    "/proc/*/stat": {"r"},
    "/proc/*/task/{,*/stat,*/children,*/schedstat}": {"r"},
}
MAX_IN_A_FOLDER = 12


def seccomp_profile(trace: Trace) -> str:
    names = sorted(name for name in {*trace.calls, *ALWAYS} if not name.startswith("syscall_"))
    profile = {
        "defaultAction": "SCMP_ACT_ERRNO",
        "defaultErrnoRet": errno.EPERM,
        "syscalls": [{"action": "SCMP_ACT_ALLOW", "names": names}],
    }
    return json.dumps(profile, indent=1) + "\n"


def _rule_path(path: str) -> str:
    """Any character that AppArmor could act on matches as a wildcard."""
    plain = re.sub(r"[^\w/.+=:-]+", "*", path, flags=re.ASCII)
    matches = ((re.fullmatch(pattern, plain), general) for pattern, general in GENERAL.items())
    return next((found.expand(general) for found, general in matches if found), plain)


def apparmor_profile(trace: Trace, name: str) -> str:
    folders: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for path, access in [
        *((_rule_path(p), a) for p, a in trace.files.items()),
        *STOPWATCH_RULES.items(),
    ]:
        folders[os.path.dirname(path)][path] |= access
    rules: dict[str, set[str]] = {}
    for folder, files in folders.items():
        only_read = [path for path, access in files.items() if access == {"r"}]
        if len(only_read) > MAX_IN_A_FOLDER and "{" not in folder:
            rules |= {path: access for path, access in files.items() if path not in only_read}
            rules[f"{folder}/{{,*}}"] = {"r"}
        else:
            rules |= files
    words = {"r": "r", "w": "wlk", "m": "m", "x": "ix"}
    lines = [
        f"signal peer={name},",
        "signal (receive),",
        "signal (send) set=(chld),",
        f"ptrace (read, readby) peer={name},",
        "ptrace (readby),",
        "unix,",  # A runtime's pipes may be sockets.
        *(f"network {family}," for family in sorted(trace.families - {"local"})),
        *(
            f'"{path}" {"".join(words[mode] for mode in words if mode in rules[path])},'
            for path in sorted(rules)
        ),
    ]
    head = "# Learned by `heptare confine`. As root: apparmor_parser --replace FILE\n"
    return (
        f"{head}profile {name} flags=(attach_disconnected) {{\n"
        + "".join(f"  {line}\n" for line in lines)
        + "}\n"
    )
