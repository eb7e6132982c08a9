"""How each arm was started, and the isolation that was seen from inside."""

import re
import shlex
from collections.abc import Iterator

from heptare.analysis.confinement import Confinement, confinements
from heptare.analysis.result import Result
from heptare.core.messages import count
from heptare.inputs.files import printable
from heptare.report.document import Cells, Command, Heading, Paragraph, Part, table

LEGEND = (
    "As seen from inside. rootfs is a root file system of its own; mnt, pid, user, net, ipc, uts "
    "and cgroup are namespaces; kernel is a kernel of its own. "
    "caps counts the workload's effective capabilities."
)
MAX_NAMED = 20
# A read-only bind, as the engines, bubblewrap, systemd-nspawn and the stopwatch write it.
# W stands for one word with its terminator.
FORMS = (r"--mount\0[^\0]*,ro'?\0", r"--ro-bind\0WW", r"'?--bind-ro=W", r"bind\0WWread-only\0W")
READ_ONLY = re.compile(rf"(?<=\0)(?:{'|'.join(FORMS)})".replace("W", r"[^\0]*\0"))


def parts(result: Result) -> Iterator[Part]:
    found = confinements(result.trials, result.measurements.origins, result.comparison.order)
    found = [seen for seen in found if seen.arm != result.comparison.design.control]
    if not found:
        return
    yield from (Heading("How each arm isolates"), Paragraph(LEGEND))
    headers = ["arm", "runtime", "isolation", "seccomp", "caps", "LSM label"]
    yield table(headers, [], [], [_line(seen) for seen in found])
    for seen in (seen for seen in found if seen.command):
        kept = seen.capabilities or []
        has = f" keeps the capabilities {', '.join(kept)}. It" if 0 < len(kept) <= MAX_NAMED else ""
        yield Paragraph(f"{seen.arm}{has} was started on {seen.nodes[0]} as:")
        yield Command(printable(shlex.join(seen.command)), printable(_folded(seen.command)))


def _line(seen: Confinement) -> Cells:
    how = ", ".join(filter(None, [seen.runtime, seen.privilege, seen.storage]))
    capabilities = "" if seen.capabilities is None else str(len(seen.capabilities))
    # Another kernel's namespaces cannot be compared with the node's.
    isolation = "kernel" if "kernel" in seen.isolation else " ".join(seen.isolation) or "none"
    return [seen.arm, how, isolation, seen.seccomp, capabilities, seen.lsm or "none"]


def _folded(command: list[str]) -> str:
    """Leaves out the read-only binds, of which an arm has dozens."""
    text = "".join(f"{shlex.quote(word)}\0" for word in command)
    label = f"[{count(len(READ_ONLY.findall(text)), 'read-only mount')}: see --format md]\0"
    text = READ_ONLY.sub("", READ_ONLY.sub(lambda _: label, text, count=1))
    return text.replace("\0", " ").strip()
