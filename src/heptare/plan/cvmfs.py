"""The CVMFS repositories that a plan names, or that its paths lead into."""

from heptare.core.spec import Arm, Cvmfs, Workload
from heptare.node.system.cvmfs import repositories_in
from heptare.plan.paths import beside
from heptare.plan.read import PlanFile


def mount_dir(file: PlanFile) -> str:
    return str(beside(file, file.plan.cvmfs.mount_dir))


def resolve_cvmfs(file: PlanFile, workloads: list[Workload], arms: list[Arm]) -> Cvmfs:
    table, top = file.plan.cvmfs, mount_dir(file)
    paths = [
        path
        for workload in workloads
        for path in (*workload.command, *workload.binds, workload.node_inputs or "")
    ]
    paths += [path for arm in arms for path in (arm.image, arm.executable or "", *arm.prefix)]
    paths += [word for arm in arms for word in arm.command]
    named = [name if "." in name else f"{name}.cern.ch" for name in table.repositories]
    names = list(dict.fromkeys([*named, *repositories_in(paths, top)]))
    if (
        table.cache == "cold"
        and not names
        and not repositories_in([file.plan.software.prefix or ""], top)
    ):
        raise file.error(["cvmfs", "cache"], "the plan uses no repository", "list its repositories")
    return Cvmfs(names, table.cache, top)
