"""Finds the campaigns in a folder, and sums each one up. No scheduler is asked."""

import contextlib
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from heptare.analysis.result import analyze
from heptare.campaign.folder import EXPLANATION_FILE, working_process
from heptare.core.errors import HeptareError, from_os_error
from heptare.core.messages import listed
from heptare.core.spec import Campaign, read_campaign
from heptare.inputs.campaign.finished_blocks import finished_blocks
from heptare.inputs.files import Input, is_campaign
from heptare.inputs.reading import read_inputs
from heptare.plan.blocks import planned_count, undecided
from heptare.plan.heading import title_and_site
from heptare.report.page import slot_advice
from heptare.report.page.choices import Standing, choices_in

MAX_DEPTH = 3  # DIR may be a home folder, with millions of files further down.
MAX_NAMES = 3


@dataclass(frozen=True, kw_only=True)
class Judgement:
    name: str  # of an arm or a kernel
    verdict: Standing
    stops_pilots: bool


@dataclass(frozen=True, kw_only=True)
class Entry:
    folder: Path
    campaign: str | None = None  # its ID
    created: datetime | None = None
    plan: str | None = None
    blocks_done: int | None = None
    blocks_total: int | None = None
    more_rounds_may_follow: bool = False
    in_use: bool = False  # A heptare is running it, or following its jobs.
    answer: list[Judgement] = field(default_factory=list)
    slots: str | None = None  # how many to run, in a sentence
    no_answer: str | None = None  # why there is neither


def campaigns_below(folder: Path, on_closed: Callable[[Path], None]) -> Iterator[Path]:
    """Yield each campaign once, whatever links lead to it. Hidden folders are passed over."""
    seen: set[Path] = set()
    level = [folder]
    for depth in range(MAX_DEPTH + 1):
        below: list[Path] = []
        for path in sorted(level, key=lambda path: (path.is_symlink(), path)):
            if (real := path.resolve()) in seen:
                continue
            seen.add(real)
            try:
                if is_campaign(path):
                    yield path
                elif depth < MAX_DEPTH:
                    below += _folders_in(path)
            except OSError:
                on_closed(path)
        level = below


def _folders_in(folder: Path) -> list[Path]:
    names = [name for name in os.listdir(folder) if not name.startswith(".")]
    return [folder / name for name in names if os.path.isdir(folder / name)]


def entry_for(folder: Path) -> Entry:
    """A damaged campaign gets an entry too, so that it hides no other."""
    entry = Entry(folder=folder)
    try:
        campaign = read_campaign(folder)
        entry = replace(entry, campaign=campaign.id, created=_created(campaign))
        entry = replace(
            entry,
            plan=title_and_site(folder, campaign)[0] or _what_it_times(campaign),
            more_rounds_may_follow=undecided(folder, campaign),
            in_use=working_process(folder) is not None,
            blocks_total=planned_count([folder], campaign),
        )
        return _with_results(entry, campaign)
    except HeptareError as error:
        return replace(entry, no_answer=error.cause)
    except OSError as error:
        return replace(entry, no_answer=from_os_error(error).cause)


def _created(campaign: Campaign) -> datetime | None:
    with contextlib.suppress(ValueError, TypeError):
        return datetime.fromisoformat(campaign.created).astimezone()
    return None


def _what_it_times(campaign: Campaign) -> str:
    """This stands for a plan without a title, since a campaign does not know its plan's file."""
    workloads = dict.fromkeys(workload.name for workload in campaign.workloads)
    arms = [arm.name for arm in campaign.arms if arm.name != campaign.control]
    return f"{listed(workloads, MAX_NAMES)} in {listed(arms, MAX_NAMES)}"


def _with_results(entry: Entry, campaign: Campaign) -> Entry:
    explains = (entry.folder.absolute().parent / EXPLANATION_FILE).exists()  # also in format 1
    if campaign.doctor or campaign.side_run or explains:
        command = "doctor" if campaign.doctor else "explain or confine"
        done = len(finished_blocks(entry.folder, campaign))
        return replace(entry, blocks_done=done, no_answer=f"it is a run of {command}")
    measurements = read_inputs([Input(entry.folder)])
    entry = replace(entry, blocks_done=measurements.origins[0].finished_blocks)
    if measurements.trials.empty:
        return replace(entry, no_answer="no block is finished")
    if (measurements.trials["failure"] != "").all():
        return replace(entry, no_answer="no trial is valid")
    result = analyze(measurements)
    answer = [
        Judgement(name=choice.full_name, verdict=choice.standing, stops_pilots=choice.stops_pilots)
        for choice in choices_in(result)
    ]
    slots = slot_advice.sentence(result)
    if not answer and not slots:
        return replace(entry, no_answer="nothing is compared")
    return replace(entry, answer=answer, slots=slots or None)
