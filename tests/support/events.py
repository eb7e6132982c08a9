"""Plans around tools/event_job.py, whose costs are known."""

from support.site import CHECKOUT, toml

PYTHON = "/usr/bin/python3"  # which, unlike a virtual environment's, every container has
SCRIPT = CHECKOUT / "tools/event_job.py"


def variables(env):
    return "{ " + ", ".join(f"{name} = {toml(str(value))}" for name, value in env.items()) + " }"


def event_workload(events=15, script=None):
    """`script` is a shell's, in which "$@" is the job."""
    command = [PYTHON, "-IS", SCRIPT.name]
    command = ["sh", "-c", script, "sh", *command] if script else command
    lines = [f"command = {toml(command)}", f"inputs = {toml(str(SCRIPT))}"]
    return "\n".join(["[workload]", *lines, f"env = {variables({'EVENTS': events})}", ""])


def native_arm(name, **env):
    return f'[arms.{name}]\nruntime = "native"\nenv = {variables(env)}\n'
