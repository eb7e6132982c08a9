"""Where a campaign's jobs run."""

from collections.abc import Callable
from pathlib import Path

from heptare.batch.htcondor import HTCondor
from heptare.batch.scheduler import Scheduler
from heptare.batch.slurm import Slurm
from heptare.core.spec import Campaign

SCHEDULERS: dict[str, Callable[[Path, Campaign], Scheduler]] = {
    "slurm": Slurm,
    "htcondor": HTCondor,
}


def scheduler_of(folder: Path, campaign: Campaign) -> Scheduler:
    return SCHEDULERS[str(campaign.scheduler)](folder, campaign)
