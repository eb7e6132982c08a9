"""Checks a plan's arms against their runtimes."""

from typing import Any

from heptare.core.spec import BOUND, FROM_CVMFS, HOST_IMAGE, PIN_CORE, PIN_NUMA, PIN_THREAD, Arm
from heptare.node.runtimes import RUNTIMES
from heptare.node.trial.isolation import EVIDENCE
from heptare.plan.confinement import resolve_confinement
from heptare.plan.mitigations import resolve_mitigations
from heptare.plan.model import ArmTable
from heptare.plan.paths import beside, program
from heptare.plan.read import PlanFile
from heptare.plan.suggestion import nearest

ANY_RUNTIME_KEYS = ("runtime", "env", "expect", "output_may_differ", "command", "pin")
DELIVERY_KEYS = ("delivery", "software_from")
IMAGE_FILES = (".sif", ".tar", ".tgz", ".tar.gz")


def resolve_arms(file: PlanFile) -> list[Arm]:
    if not file.plan.arms:
        raise file.error(["arms"], "the plan has no arm", "add [arms.native] and [arms.apptainer]")
    return [_arm(file, name, table) for name, table in file.plan.arms.items()]


def _arm(file: PlanFile, name: str, table: ArmTable) -> Arm:
    key = ["arms", name]
    runtime = (table.runtime or name).lower()
    if runtime not in RUNTIMES:
        if table.runtime:
            raise file.error([*key, "runtime"], f'unknown: "{runtime}"', _meant(runtime, table))
        raise file.error(key, "has no runtime, and its name is not one", _meant(runtime, table))
    for given in sorted(table.model_fields_set - {*ANY_RUNTIME_KEYS, *_keys(runtime)}):
        takers = ", ".join(other for other in RUNTIMES if given in _keys(other))
        raise file.error(
            [*key, given],
            f"does not apply to {runtime}",
            f"remove it, or use a runtime of: {takers}",
        )
    if "prefix" in RUNTIMES[runtime].keys and not table.prefix:
        raise file.error([*key, "prefix"], "is missing", 'write prefix = ["/opt/site/wrap", "--"]')
    if RUNTIMES[runtime].scheduler_started and table.image == HOST_IMAGE:
        raise file.error([*key, "image"], "is missing", "name the image that HTCondor is to start")
    if table.engine_options and not table.engine:
        raise file.error([*key, "engine_options"], "needs an engine", 'add engine = "podman"')
    if (table.sharing or "").lower() == "virtiofs" and (table.start or "boot").lower() != "boot":
        fix = 'set sharing to "9p" or "block", or start to "boot"'
        raise file.error([*key, "sharing"], "a guest with virtiofs cannot be saved", fix)
    for kind in table.expect:
        if kind not in EVIDENCE:
            raise file.error([*key, "expect"], f'unknown: "{kind}"', nearest(kind, EVIDENCE))
    return Arm(
        name,
        runtime,
        _image(file, table.image),
        table.options,
        [program(file, table.prefix[0]), *table.prefix[1:]] if table.prefix else [],
        table.executable and program(file, table.executable),
        table.env,
        table.expect,
        resolve_confinement(file, key, table),
        engine_options=table.engine_options,
        guest_kernel=table.guest_kernel and str(beside(file, table.guest_kernel)),
        cpus=table.cpus,
        memory_mb=table.memory_mb,
        emulated=table.emulated,
        mitigations=resolve_mitigations(file, [*key, "mitigations"], table.mitigations),
        output_may_differ=table.output_may_differ,
        nesting=table.nesting,
        command=table.command,
        pin=_chosen(file, [*key, "pin"], table.pin, (PIN_CORE, PIN_THREAD, PIN_NUMA)),
        delivery=_delivery(file, key, runtime, table),
        software_from=table.software_from and str(beside(file, table.software_from)),
        **{
            choice: _chosen(file, [*key, choice], getattr(table, choice), names)
            for choice, names in RUNTIMES[runtime].choices.items()
        },
    )


def _keys(runtime: str) -> tuple[str, ...]:
    return (*RUNTIMES[runtime].keys, *(DELIVERY_KEYS if RUNTIMES[runtime].deliveries else ()))


def _delivery(file: PlanFile, key: list[str], runtime: str, table: ArmTable) -> str | None:
    methods = tuple(RUNTIMES[runtime].deliveries)
    delivery: str | None = _chosen(file, [*key, "delivery"], table.delivery, methods)
    if table.software_from and delivery not in (None, BOUND, FROM_CVMFS):
        fix = f'remove it, or set delivery to "{BOUND}" or "{FROM_CVMFS}"'
        raise file.error([*key, "software_from"], "applies only to software that is bound", fix)
    if table.engine and (delivery or table.software_from):
        raise file.error([*key, "engine"], "cannot be combined with a delivery", "remove one")
    return delivery or (BOUND if table.software_from else None)


def _meant(name: str, table: ArmTable) -> str:
    """Only a runtime that takes the arm's keys can have been meant."""
    given = table.model_fields_set - set(ANY_RUNTIME_KEYS)
    names = [known for known in RUNTIMES if given <= set(_keys(known))] or list(RUNTIMES)
    aliases = {runtime.alias: known for known, runtime in RUNTIMES.items() if runtime.alias}
    return nearest(aliases.get(name, name), names, f"set its runtime to one of {', '.join(names)}")


def _chosen(file: PlanFile, key: list[str], given: str | None, names: tuple[str, ...]) -> Any:
    if given is not None and given.lower() not in names:
        raise file.error(key, f'unknown: "{given}"', nearest(given, names))
    return given and given.lower()


def _image(file: PlanFile, image: str) -> str:
    """A path becomes absolute. Anything else names an image in a store or a registry."""
    if image == HOST_IMAGE or "://" in image:
        return image
    is_path = image.startswith(("/", ".", "~")) or image.endswith(IMAGE_FILES)
    return str(beside(file, image)) if is_path or beside(file, image).exists() else image
