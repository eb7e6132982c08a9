"""The HTCondor job wrapper, where this node is set up to use it."""

from __future__ import annotations

import os
import pwd
import re
import stat
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from heptare.core.messages import listed
from heptare.core.programs import SLOW_S, complaint, run_captured
from heptare.node.doctor.check import FAILED, OK, WARNING, Check
from heptare.node.system import htcondor_worker as worker
from heptare.node.system.files import read_text

NAME, RULE, ARMS = "HTCondor wrapper", "wrapper's rule", "wrapper's arms"
APPLY = "as root, run `heptare plugin render PLAN`, and put its lines last in the configuration"
NEARLY_FULL = 0.75


def checks() -> Iterator[Check]:
    path = worker.setting("USER_JOB_WRAPPER", "STARTER")
    rule = worker.read_rule(path)
    if not rule and os.path.basename(path) != worker.WRAPPER:
        if worker.setting(worker.RULE_SETTING, "STARTER"):
            text = (
                f"USER_JOB_WRAPPER is {path or 'unset'}, not a rule of heptare's, so no arm holds"
            )
            yield Check(NAME, FAILED, text, APPLY)
        return
    if not rule:
        text = "USER_JOB_WRAPPER names no rule file, so no job starts if the plan has partitions"
        yield Check(NAME, FAILED, text, APPLY)
        return
    arms = read_text(rule.arms)
    enforced = re.findall(r"(?m)^enforce (\S+)", arms)
    yield _rule(Path(path), rule, enforced)
    yield _configuration(rule)
    yield _health(Path(path), rule)
    if values := dict(re.findall(r"(?m)^(spool|spool-mb) (.*)", arms)):
        yield _spool(Path(values.get("spool", ""), "htcondor"), float(values.get("spool-mb", 1)))


def _rule(path: Path, rule: worker.Rule, enforced: list[str]) -> Check:
    for place in (path.resolve(), *path.resolve().parents):
        info = place.stat()
        shielded = place.is_dir() and info.st_mode & stat.S_ISVTX
        if info.st_uid != 0 or (info.st_mode & 0o022 and not shielded):
            text = f"others than root can change {place}, and with it every job's rule"
            return Check(RULE, FAILED, text, f"chown root {place}; chmod go-w {place}")
    if path.stat().st_mode & 0o005 != 0o005:
        return Check(RULE, FAILED, f"users cannot run {path}", f"chmod 755 {path}")
    if worker.setting("HeptarePartition", "STARTD").strip('"') not in ("", rule.partition):
        text = f"HeptarePartition has no effect, and {path} does not name that partition"
        return Check(RULE, FAILED, text, "add the lines for this worker's partition, and drop it")
    if enforced and (rule.partition in enforced) != rule.enforced:
        text = f"{path} and {rule.arms} differ on whether an arm is enforced"
        return Check(RULE, FAILED, text, f"copy all of {Path(rule.arms).parent} to this worker")
    if not rule.partition:
        return Check(RULE, OK, "this worker is in no partition")
    how = "enforces its arm" if rule.enforced else "has a default arm"
    return Check(RULE, OK, f"this worker is in the partition {rule.partition}, which {how}")


def _configuration(rule: worker.Rule) -> Check:
    demanded = [set(_conjuncts(start)) for start in worker.start_expressions()]

    def unmet(terms: dict[str, str]) -> list[str]:
        return [
            purpose
            for purpose, term in terms.items()
            if not all(set(_conjuncts(term)) <= start for start in demanded)
        ]

    if rule.enforced:
        ways = unmet(worker.ENFORCING_TERMS) + [
            f"{name} = {found}"
            for name, value in worker.ENFORCING_SETTINGS.items()
            if (found := worker.setting(name, "STARTER") or worker.UNSET[name]).lower() != value
        ]
        ways += [
            f"a changed {name}"
            for name, value in worker.ENFORCING_ATTRIBUTES.items()
            if worker.setting(name, "STARTD") != value
        ]
        if ways:
            text = f"jobs get round the enforced arm through {listed(ways, len(ways))}"
            return Check(NAME, FAILED, text, APPLY)
        if lacking := sorted(set(worker.ENFORCING_ATTRIBUTES) - _items("STARTD_ATTRS")):
            text = f"STARTD_ATTRS lacks {listed(lacking)}, so this worker takes no job"
            return Check(NAME, FAILED, text, APPLY)
    if worker.setting(worker.SITE_WRAPPER_SETTING, "STARTER") != rule.site_wrapper:
        text = f"{worker.SITE_WRAPPER_SETTING} has changed since the rule was written"
        return Check(NAME, FAILED, text, APPLY)
    missing = unmet(worker.USUAL_TERMS)
    if worker.HEALTH_JOB not in _items("STARTD_CRON_JOBLIST"):
        missing.append("any job while an arm is broken")
    if missing:
        return Check(NAME, WARNING, f"this worker takes {listed(missing)}", APPLY)
    closed = "; the ways round the arm are closed" if rule.enforced else ""
    return Check(NAME, OK, f"jobs pass it{closed}")


def _items(name: str) -> set[str]:
    return set(re.split(r"[\s,]+", worker.setting(name, "STARTD")))


def _conjuncts(expression: str) -> Iterator[str]:
    """The terms that must all be true for a ClassAd expression to be, without their spaces."""
    tokens = re.findall(r'"(?:\\.|[^"\\])*"|&&|\|\||=\?=|\S', expression)
    parts: list[list[str]] = [[]]
    outside, depth = [], 0
    for token in tokens:
        depth -= token == ")"
        if depth == 0:
            outside.append(token)
        if depth == 0 and token == "&&":
            parts.append([])
        else:
            parts[-1].append(token)
        depth += token == "("
    if outside == ["(", ")"]:
        yield from _conjuncts(expression.strip()[1:-1])
    elif len(parts) == 1 or {"||", "?"} & set(outside):
        yield "".join(tokens)
    else:
        for part in parts:
            yield from _conjuncts("".join(part))


def _health(path: Path, rule: worker.Rule) -> Check:
    """Runs what the startd runs, and like it not as root."""
    account: dict[str, Any] = {}
    if os.geteuid() == 0:
        nobody = pwd.getpwnam("nobody")
        account = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
    try:
        done = run_captured([rule.program, "--health", path], {}, SLOW_S, account)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Check(ARMS, FAILED, f"{error}", "install it again: make -C plugins/htcondor install")
    if done.stdout.strip() == "HeptareCanStart = true":
        return Check(ARMS, OK, "all that jobs can have here start")
    cause = complaint(done.stderr).removeprefix("error: ") or f"users cannot read {path}"
    fix = f"`{rule.program} --health {path}` says more; then run `heptare plugin render` as root"
    return Check(ARMS, FAILED, cause, fix)


def _spool(folder: Path, bound_mb: float) -> Check:
    name = "wrapper's spool"
    if not folder.is_dir() or stat.S_IMODE(folder.stat().st_mode) != 0o1777:
        text = f"{folder} is missing or lacks the mode 1777, so no job is recorded"
        return Check(name, FAILED, text, f"install -d -m 1777 -o root {folder}")
    used_mb = sum(path.lstat().st_size for path in folder.iterdir()) / 1e6
    text = f"{used_mb:.0f} of {bound_mb:.0f} MB are in use"
    if used_mb > NEARLY_FULL * bound_mb:
        return Check(name, WARNING, text, f"move the files out of {folder}, or raise spool_mb")
    return Check(name, OK, text)
