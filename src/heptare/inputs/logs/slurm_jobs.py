"""What every form of sacct's output says about a job."""

from collections.abc import Iterable

UNFINISHED = {"PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING"}


def failure_of(state: str, exit_code: str, steps: Iterable[tuple[str, str]] = ()) -> str:
    """The state decides: a job on a dead node has the exit code of a success.

    `steps` are names and states. A script can end well after its real work was killed.
    """
    word = state.upper().partition(" ")[0].rstrip("+")
    if word in UNFINISHED:
        return f"it was still {word}"
    if word not in ("COMPLETED", "CD"):
        return f"it ended as {word or 'nothing known'}"
    if exit_code.strip("0:"):
        return f"it ended with the exit code {exit_code}"
    for name, own in steps:
        if not name.startswith("ex") and (failure := failure_of(own, "")):  # "extern" runs no work
            return failure.replace("it", "one of its steps", 1)
    return ""


def node_of(nodes: str) -> str:
    return "" if nodes.startswith("None assigned") else nodes
