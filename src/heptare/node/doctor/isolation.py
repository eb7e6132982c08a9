"""The runtimes, and what they need of the kernel."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from heptare.core.errors import ArmError, NotInstalledError
from heptare.core.messages import listed
from heptare.core.programs import call, program_env, search_path
from heptare.core.spec import Campaign
from heptare.node.abilities.in_campaign import subject_of, tries_of
from heptare.node.context import Context
from heptare.node.doctor import abilities
from heptare.node.doctor.check import ABSENT, FAILED, OK, WARNING, Check
from heptare.node.readiness import start_arm
from heptare.node.runtimes.launcher import Launcher
from heptare.node.system.files import mounts, read_text
from heptare.node.system.kernel_match import best_profile, with_blame
from heptare.node.system.kernel_state import RunningKernel
from heptare.node.system.weakening import fix_for_exposure
from heptare.node.trial.executor import Executor

AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
USER_NAMESPACES = (
    "set user.max_user_namespaces above 0; on Debian kernel.unprivileged_userns_clone=1; on Ubuntu "
    "kernel.apparmor_restrict_unprivileged_userns=0"
)


def checks(context: Context) -> Iterator[Check]:
    campaign, system = context.campaign, RunningKernel()
    tries, tried = tries_of(context), []
    # The doctor's arms show it, as those of a campaign that names it would.
    if (repository := tries.repository) and os.path.isdir(repository):
        tries = replace(tries, expects_repository=True)
        workloads = [replace(w, binds=[repository]) for w in campaign.workloads]
        context = replace(context, campaign=replace(campaign, workloads=workloads))
    executor = Executor(context)
    for arm in campaign.arms:
        try:
            launcher = start_arm(executor, arm)
        except ArmError as caught:
            error, _ = with_blame(caught, campaign.hazards, system)
            status = ABSENT if isinstance(caught, NotInstalledError) else FAILED
            yield Check(arm.name, status, error.cause, error.fix)
            continue
        tried.append(abilities.TriedArm(launcher, tries.attempts(subject_of(executor, launcher))))
        yield _started(launcher)
        yield abilities.check_of(tried[-1], has_pilots=campaign.pilots)
    yield _user_namespaces(campaign, system)
    yield from abilities.without_namespaces(executor, tries, tried)
    yield _cgroups()
    yield from _kernel(campaign, system)


def _started(launcher: Launcher) -> Check:
    how = [
        launcher.facts[key]
        for key in ("version", "privilege", "mount", "delivery")
        if key in launcher.facts
    ]
    how += [
        f"with {' '.join(symptom.remedy)}"
        + (f" and so without {symptom.without}" if symptom.without else "")
        + f", because {symptom.advice}"
        for symptom in launcher.remedied
    ]
    return Check(launcher.arm.name, OK, ", ".join(["starts", *how]))


def _user_namespaces(campaign: Campaign, system: RunningKernel) -> Check:
    """Root may make one where its jobs may not."""
    nobody = AS_NOBODY if os.geteuid() == 0 else []
    needed = ["unshare", *nobody[:1]]
    if lacking := [name for name in needed if not shutil.which(name, path=search_path())]:
        cause = f"they cannot be tried without {listed(lacking)}"
        return Check("user namespaces", WARNING, cause, "install util-linux")
    try:
        call(
            [*nobody, "unshare", "--user", "--map-root-user", "--mount", "true"], program_env(), ""
        )
    except ArmError as caught:
        cause = with_blame(caught, campaign.hazards, system)[0].cause
        return Check("user namespaces", FAILED, cause, USER_NAMESPACES)
    return Check("user namespaces", OK, "an ordinary user can make one")


def _cgroups() -> Check:
    kinds = {kind for kind in mounts().values() if kind.startswith("cgroup")}
    if kinds != {"cgroup2"}:
        what = {0: "none are mounted", 1: "v1", 2: "v1 and v2 are mixed"}[len(kinds)]
        fix = "boot with systemd.unified_cgroup_hierarchy=1; until then podman needs runc"
        return Check("cgroups", WARNING, what, fix)
    group = Path("/sys/fs/cgroup", read_text("/proc/self/cgroup").rpartition("::/")[2])
    delegated = "delegated" if os.access(group / "cgroup.procs", os.W_OK) else "not delegated"
    controllers = read_text(group / "cgroup.controllers") or "no controllers"
    return Check("cgroups", OK, f"v2, {delegated}: {controllers}")


def _kernel(campaign: Campaign, system: RunningKernel) -> Iterator[Check]:
    best = best_profile(campaign.profiles, system)
    yield Check("kernel", OK, f"Linux {system.release}, profile {best.name if best else 'unknown'}")
    for hazard in (s for s in campaign.hazards if system.find(s).chosen):
        text = f"{hazard.label} breaks {hazard.breaks}"
        yield Check("kernel", WARNING, text, "leave it out, if jobs need that")
    states = {
        p.name: read_text(p)
        for p in sorted(Path("/sys/devices/system/cpu").glob("vulnerabilities/*"))
    }
    if exposed := [name for name, state in states.items() if state.startswith("Vulnerable")]:
        fix = fix_for_exposure(exposed, read_text("/proc/cmdline"))
        yield Check("mitigations", WARNING, f"vulnerable to {listed(exposed)}", fix)
    else:
        active = [name for name, state in states.items() if "Mitigation" in state]
        text = f"active against {listed(active, 20)}" if active else "none is needed"
        yield Check("mitigations", OK, text)
