"""Checks a plan's workloads, and finds the files that each slot needs."""

import json
import os
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from heptare.core.commands import START_PILOT
from heptare.core.spec import HOST_IMAGE, Workload
from heptare.node.system.images import SYSTEM_FOLDERS
from heptare.plan.cvmfs import mount_dir
from heptare.plan.hepscore import check_is_not_called_native
from heptare.plan.metrics import built_in_metric, check_metrics_agree, declared_metrics
from heptare.plan.model import WorkloadTable
from heptare.plan.paths import beside
from heptare.plan.read import PlanFile
from heptare.plan.suggestion import nearest
from heptare.software.workloads import BuiltIn, built_in, built_in_names

ONLY_FOR = {"place": "fileio"}
ONLY_FOR |= dict.fromkeys(["benchmark", "reference_scores", "scaling"], "hepscore")
PILOT = "pilot"
PILOT_KEYS = ("payload", "payload_image")

MIN_MARKED_EVENTS = 4

Inputs = dict[str, Path]  # by their path in the work folder


@dataclass(frozen=True)
class ResolvedWorkload:
    workload: Workload
    inputs: Inputs


def resolve_workloads(file: PlanFile) -> list[ResolvedWorkload]:
    single, several = file.plan.workload, file.plan.workloads
    if single and several:
        raise file.error(["workload"], "stands beside [workloads]", "write it as [workloads.NAME]")
    if single:
        command_name = os.path.basename(single.command[0]) if single.command else None
        return [_workload(file, ["workload"], single.name or command_name or "pbpb", single, 1)]
    if not several:
        raise file.error(
            ["workload"], "is missing", 'add [workload] with name = "pbpb" or command = [...]'
        )
    resolved = [
        _workload(file, ["workloads", name], name, table, number)
        for number, (name, table) in enumerate(several.items(), 1)
    ]
    check_metrics_agree(file, [found.workload for found in resolved])
    return resolved


def _workload(
    file: PlanFile, key: list[str], name: str, table: WorkloadTable, number: int
) -> ResolvedWorkload:
    is_pilot = not table.command and (table.name or name) == PILOT
    for given in () if is_pilot else sorted(table.model_fields_set.intersection(PILOT_KEYS)):
        fix = f'set name = "{PILOT}", and give any command as payload = [...]'
        raise file.error([*key, given], "applies only to a pilot", fix)
    if is_pilot:
        table = _payload_table(file, key, table)
    file_keys = () if (table.name or name) == "hepscore" else ("inputs",)
    for given in ("size", "seed") if table.command else (*file_keys, "output", "metrics"):
        if given in table.model_fields_set:
            kind = "a command" if table.command else "a built-in workload"
            raise file.error([*key, given], f"does not apply to {kind}", "remove it")
    for given, owner in ONLY_FOR.items():
        if given in table.model_fields_set and (table.command or (table.name or name) != owner):
            raise file.error([*key, given], f'applies only to name = "{owner}"', "remove it")
    general = Workload(
        name,
        table.command or [],
        env=table.env,
        binds=[str(beside(file, path)) for path in table.binds],
        cpus_per_slot=table.cpus_per_slot,
        memory_mb=table.memory_mb,
        timeout_s=table.timeout_s,
        expected_s=table.expected_s,
        family=table.family,
        metrics=declared_metrics(file, key, table),
        cold=table.cache == "cold",
    )
    if is_pilot:
        general = replace(general, payload_image=_payload_image(file, table))
    workload, inputs = (_command if table.command else _built_in)(file, key, table, general)
    command_key = _command_key(workload) if table.command else "benchmark"
    check_is_not_called_native(file, [*key, command_key], workload)
    if is_pilot:
        workload = _in_pilot(workload)
    return ResolvedWorkload(
        replace(workload, inputs=f"inputs/{number}" if inputs else None), inputs
    )


def _payload_table(file: PlanFile, key: list[str], table: WorkloadTable) -> WorkloadTable:
    """A pilot's other keys describe its payload, just as they would a workload of its own."""
    if isinstance(table.payload, list):
        return table.model_copy(update={"command": table.payload})
    if table.payload not in (names := built_in_names()):
        fix = f"name one of {', '.join(names)}, or write a command as a list of words"
        cause = f'"{table.payload}" is not a built-in workload'
        raise file.error([*key, "payload"], cause, nearest(table.payload, names, fix))
    return table.model_copy(update={"name": table.payload})


def _payload_image(file: PlanFile, table: WorkloadTable) -> str:
    image = table.payload_image
    return image if image == HOST_IMAGE or "://" in image else str(beside(file, image))


def _in_pilot(payload: Workload) -> Workload:
    image = [payload.payload_image] if payload.payload_image.startswith("/") else []
    command = [*START_PILOT, *payload.command]
    return replace(payload, command=command, binds=[*payload.binds, *image])


def _command_key(workload: Workload) -> str:
    return "payload" if workload.payload_image else "command"


def _built_in(
    file: PlanFile, key: list[str], table: WorkloadTable, general: Workload
) -> tuple[Workload, Inputs]:
    name, names = table.name or general.name, built_in_names()
    if name not in names:
        fix = nearest(name, names, f"set name to one of {', '.join(names)}, or give a command")
        raise file.error([*key, "name"], f'"{name}" is not a built-in workload', fix)
    known = built_in(name)
    label = table.size.lower() if isinstance(table.size, str) else table.size
    label = label if "size" in table.model_fields_set else known.default_size
    if isinstance(label, str) and label not in known.sizes:
        raise file.error([*key, "size"], f'unknown: "{label}"', nearest(label, known.sizes))
    if isinstance(label, int) and not known.events_variable:
        raise file.error([*key, "size"], f"{name} takes no number of events", "remove it")
    if table.seed and not known.seed_variable:
        raise file.error([*key, "seed"], f"does not apply to {name}", "remove it")
    workload = sized(known, label, general, mount_dir(file))
    if file.plan.job_hours and known.events_variable and not _has_other_size(file, key):
        workload = _with_events_to_mark(known, workload)
    variables = {known.seed_variable: str(table.seed)} if table.seed else {}
    variables |= {"FILEIO_PLACE": table.place} if name == "fileio" else {}
    # Only whole jobs grow with their size.
    family = general.family or (
        _family(name, table, general.payload_image) if known.init_s else None
    )
    workload = replace(workload, env={**workload.env, **variables, **general.env}, family=family)
    if name != "hepscore":
        return workload, {path: known.folder / path for path in known.inputs}
    if not table.benchmark:
        fix = "give a workload's script in its image as benchmark = [...]: see docs/workloads.md"
        raise file.error([*key, "benchmark"], "is missing", fix)
    scored = replace(workload, reference_scores=table.reference_scores, scaling=table.scaling)
    return _command(file, key, table, replace(scored, command=table.benchmark))


def _has_other_size(file: PlanFile, key: list[str]) -> bool:
    tables = file.plan.workloads
    jobs = {name: (t.name or name, t.payload, t.payload_image) for name, t in tables.items()}
    sizes = {str(tables[name].size) for name, job in jobs.items() if job == jobs[key[-1]]}
    return len(sizes) > 1


def _with_events_to_mark(known: BuiltIn, workload: Workload) -> Workload:
    """A projection leaves out the first event, which has costs that later ones do not."""
    events = int(workload.env[known.events_variable])
    if events >= MIN_MARKED_EVENTS or not workload.expected_s:
        return workload
    growth = MIN_MARKED_EVENTS / events
    return replace(
        workload,
        env={**workload.env, known.events_variable: str(MIN_MARKED_EVENTS)},
        loop_over_warmup=workload.loop_over_warmup * growth,
        expected_s=known.init_s + (workload.expected_s - known.init_s) * growth,
    )


def sized(known: BuiltIn, label: str | int, general: Workload, cvmfs: str = "") -> Workload:
    size, smallest = known.size(label), next(iter(known.sizes.values()))
    blocks = {"BLOCKS": " ".join(size.blocks)} if size.blocks else {}
    metrics = [name.format(block=block) for name in known.metrics for block in size.blocks or [""]]
    return replace(
        general,
        built_in=known.name,
        command=[word.replace("{cvmfs}", cvmfs) for word in known.command],
        node_inputs=known.node_inputs.replace("{cvmfs}", cvmfs) or None,
        size=label if isinstance(label, str) else f"{label} events",
        outputs=known.outputs,
        env={**size.env, **blocks},
        software_env=known.env,
        warmup_env=known.warmup_env or smallest.env,
        loop_over_warmup=size.loop_s / smallest.loop_s,
        expected_s=general.expected_s or known.init_s + size.loop_s,
        warmup_s=known.init_s + smallest.loop_s,
        software=["physics", known.name] if known.libraries else known.software,
        memory_mb=general.memory_mb or size.memory_mb,
        metrics={name: built_in_metric(name) for name in metrics},
        reads=known.reads,
        time_boxed=known.time_boxed,
    )


def _family(name: str, table: WorkloadTable, payload_image: str) -> str:
    """Built-in workloads are one job at several sizes, where nothing else of theirs differs."""
    settings = table.model_dump(include={"env", "cpus_per_slot"}, exclude_defaults=True)
    if payload_image:
        settings["payload_image"] = payload_image
    return f"{name} {json.dumps(settings, sort_keys=True)}" if settings else name


def _command(
    file: PlanFile, key: list[str], table: WorkloadTable, general: Workload
) -> tuple[Workload, Inputs]:
    inputs: Inputs = {}
    for path in table.inputs:
        _add_input(file, [*key, "inputs"], path, inputs)
    program, *arguments = general.command
    binds, command_key = general.binds, [*key, _command_key(general)]
    if program.startswith(("/", "~", "../")):
        program = str(beside(file, program))
        binds = [*binds, *_program_binds(program)]
    elif "/" in program:
        if not any(Path(program).is_relative_to(path) for path in inputs):
            _add_input(file, command_key, program, inputs)
        _check_script(file, command_key, beside(file, program))
    elif " " in program:
        raise file.error(
            command_key,
            f'"{program}" is taken as one word',
            'write each word on its own, or use a shell: ["sh", "-c", "..."]',
        )
    for output in table.output:
        if not _stays_inside(output):
            raise file.error(
                [*key, "output"],
                f"{output} is outside the work folder, so all copies would share it",
                'name a file that the command writes in its working folder, or "-" for its output',
            )
    return replace(
        general, command=[program, *arguments], outputs=table.output, binds=binds
    ), inputs


def _check_script(file: PlanFile, key: list[str], path: Path) -> None:
    if not path.is_file():
        return
    if not os.access(path, os.X_OK):
        raise file.error(key, f"{path} is not executable", f"chmod +x {shlex.quote(str(path))}")
    with path.open("rb") as script:
        first = script.readline(512)
    if first.startswith(b"#!") and first.endswith(b"\r\n"):
        raise file.error(key, f"{path} has Windows line ends", "convert it, as with dos2unix")


def _program_binds(program: str) -> list[str]:
    """So that a program outside the system folders is there in every container."""
    path = Path(program)
    visible = any(path.is_relative_to(folder) for folder in SYSTEM_FOLDERS)
    return [] if visible or not path.is_file() else [program]


def _stays_inside(path: str) -> bool:
    return not path.startswith(("/", "~")) and ".." not in Path(path).parts


def _add_input(file: PlanFile, key: list[str], path: str, inputs: Inputs) -> None:
    source = beside(file, path)
    if not source.exists():
        neighbours = os.listdir(source.parent) if source.parent.is_dir() else []
        fix = nearest(source.name, neighbours, "give its path from the plan's folder")
        raise file.error(key, f"{source} does not exist", fix)
    target = os.path.normpath(path) if _stays_inside(path) else source.name
    if inputs.setdefault(target, source) != source:
        raise file.error(key, f"two inputs are named {target}", "rename one of them")
