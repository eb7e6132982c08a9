"""Refuses an arm that asked for one method and got another. Runtimes fall back without a word."""

from __future__ import annotations

from dataclasses import replace

from heptare.core.errors import ArmError
from heptare.node.context import Context
from heptare.node.delivery.evidence import Container, Seen
from heptare.node.delivery.placing import method_of, sources_of
from heptare.node.runtimes.launcher import Launcher
from heptare.node.runtimes.methods import Backing, Form
from heptare.node.system.energy import EnergyMeter
from heptare.node.trial.crew import Crew, Entry

NO_TURNS = "no_turns"  # This fact is the reason for whole trials.
SERVED = "a driver or a server would go on reading for it while it is stopped"
COPIED = "the copy that it makes at each start would be written while it is stopped"


def verified(context: Context, idle: Entry) -> Launcher:
    """Start the arm once more, and add to its facts how it really gets the software."""
    launcher, arm = idle.launcher, idle.launcher.arm
    method, found = method_of(arm), []
    for path, seen in _look(context, idle).items():
        if not seen:
            raise ArmError(
                f"the workload's mounts cannot be seen, so its delivery of {path} is not proved",
                "mount /proc without hidepid, or remove the arm's delivery",
            )
        if seen.backing not in method.names or seen.overlay not in method.overlays:
            raise ArmError(
                f'it asks for delivery = "{arm.delivery}", but read {path} from '
                f"{seen.backing.value} ({seen.layers})",
                method.fix,
            )
        found.append(seen)
    facts = {
        "delivery": " and ".join(dict.fromkeys(method.names[seen.backing] for seen in found)),
        "layers": " and ".join(dict.fromkeys(seen.layers for seen in found)),
    }
    copies = [seen for seen in found if seen.backing is Backing.COPY]
    if any(seen.is_served for seen in found):
        facts[NO_TURNS] = SERVED
    elif any(method.form is Form.SIF or not seen.overlay for seen in copies):
        facts[NO_TURNS] = COPIED
    return replace(launcher, facts={**launcher.facts, **facts})


def _look(context: Context, idle: Entry) -> dict[str, Seen | None]:
    sources = sources_of(idle.launcher.arm, context)
    image = idle.launcher.facts.get("built_image", "")
    crew = Crew(context, idle, EnergyMeter())
    crew.make_folders()
    with context.cvmfs.during_trial(), crew.at_barrier():
        crew.launch()
        container = Container(crew.copies[0].pid, str(crew.copies[0].slot.request))
        seen = {
            path: container.look_at(path, context.cvmfs.source(sources.get(path, path)), image)
            for path in context.delivered
        }
        crew.run_whole()
        crew.take_down()
    crew.remove_folders()
    return seen
