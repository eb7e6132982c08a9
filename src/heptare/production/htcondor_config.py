"""The rule files for HTCondor's workers, and the configuration that puts them to use."""

import os
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import InputError
from heptare.core.messages import say
from heptare.core.whole_files import replacing
from heptare.node.system import htcondor_worker as worker
from heptare.node.system.files import read_text
from heptare.production.plan import Policy

# A rule's first line and HTCondor's configuration have no quoting, and the kernel reads only the
# start of that line.
PLAIN_PATH = re.compile(r"/[\w./+@-]{1,240}", re.ASCII)
PLAIN_NAME = re.compile(r"[\w.+@-]+", re.ASCII)


def configure(policy: Policy, arms: Path, wrapper: Path) -> str:
    """Writes a rule for each partition beside the arms file, and returns the configuration."""
    folder, site_wrapper = Path(f"{arms}.d/htcondor"), _site_wrapper()
    for path in filter(None, (str(wrapper), str(arms), site_wrapper)):
        if not PLAIN_PATH.fullmatch(path):
            fix = "use a whole path of up to 240 letters, digits and . / + @ -"
            raise InputError(f'"{path}" cannot stand in the rule of an HTCondor worker', fix)
    partitions = [*policy.defaults, *policy.enforced]
    for name in partitions:
        if not PLAIN_NAME.fullmatch(name):
            fix = "in the plan, name it with letters, digits and . + @ - only"
            raise InputError(f'"{name}" cannot be a partition of HTCondor workers', fix)
    usual = worker.Rule(program=str(wrapper), arms=str(arms), site_wrapper=site_wrapper)
    _write(folder / "no-partition", usual)
    blocks = [_every_worker(folder / "no-partition", usual)]
    for name in partitions:
        rule = replace(usual, partition=name, enforced=name in policy.enforced)
        _write(folder / f"partition-{name}", rule)
        blocks.append(_partition(folder / f"partition-{name}", rule))
    if site_wrapper:
        say(f"The site's own job wrapper, {site_wrapper}, goes on running: inside the job's arm.")
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _site_wrapper() -> str:
    """HTCondor has room for one wrapper. One that it has now is run by ours from then on."""
    path = worker.setting("USER_JOB_WRAPPER", "STARTER")
    is_ours = (
        os.path.basename(path) == worker.WRAPPER
        or path == worker.setting(worker.RULE_SETTING, "STARTER")
        or worker.read_rule(path)
    )
    if is_ours or not path:
        path = worker.setting(worker.SITE_WRAPPER_SETTING, "STARTER")
    if path and worker.WRAPPER in read_text(path):
        raise InputError(
            f"the site's job wrapper {path} calls heptare's, which is to call it",
            'let it end with exec "$@", and run this again',
        )
    return path


def _write(path: Path, rule: worker.Rule) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as draft:
        draft.write_text(str(rule), "utf-8")
        draft.chmod(0o755)


def _start(terms: dict[str, str]) -> str:
    lines = (f"    && {term}" for term in terms.values())
    return " \\\n".join(["START = ($(START:true))", *lines])


def _every_worker(path: Path, rule: worker.Rule) -> Iterator[str]:
    job = f"STARTD_CRON_{worker.HEALTH_JOB}"
    yield "# Last in HTCondor's configuration, on every worker:"
    yield f"{worker.RULE_SETTING} = {path}"
    if rule.site_wrapper:
        yield f"{worker.SITE_WRAPPER_SETTING} = {rule.site_wrapper}"
    else:
        yield "# If the workers have a USER_JOB_WRAPPER already, run `render` on one to keep it."
    yield f"USER_JOB_WRAPPER = $({worker.RULE_SETTING})"
    yield f"STARTD_CRON_JOBLIST = $(STARTD_CRON_JOBLIST) {worker.HEALTH_JOB}"
    yield f"{job}_EXECUTABLE = {rule.program}"
    yield f"{job}_ARGS = --health $({worker.RULE_SETTING})"
    yield f"{job}_MODE = Periodic"
    yield f"{job}_PERIOD = 5m"
    yield _start(worker.USUAL_TERMS)


def _partition(path: Path, rule: worker.Rule) -> Iterator[str]:
    yield f"# After that, only on the workers of the partition {rule.partition}:"
    yield f"{worker.RULE_SETTING} = {path}"
    if rule.enforced:
        for name, value in (worker.ENFORCING_SETTINGS | worker.ENFORCING_ATTRIBUTES).items():
            yield f"{name} = {value}".rstrip()
        yield f"STARTD_ATTRS = $(STARTD_ATTRS) {' '.join(worker.ENFORCING_ATTRIBUTES)}"
        yield _start(worker.ENFORCING_TERMS)
