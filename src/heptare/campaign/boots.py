"""Alternates kernels on one machine. Each boot of a kernel runs a share of its rounds."""

import shlex
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from heptare.batch.guest import run_in_guest
from heptare.batch.ledger import write_assignment
from heptare.batch.local import run_here
from heptare.campaign.folder import resume_command
from heptare.core.errors import HeptareError
from heptare.core.messages import count, listed, say
from heptare.core.records import records_of
from heptare.core.spec import Block, Campaign, Kernel
from heptare.inputs.campaign.finished_blocks import finished_blocks
from heptare.node.system import facts
from heptare.node.system.kernel_match import SameKernelError, WrongKernelError, check_running
from heptare.node.system.kernel_state import RunningKernel
from heptare.plan.blocks import first_kernel_has, planned_blocks

Missing = Callable[[], list[Block]]


@dataclass(frozen=True)
class Turn:
    boot: int  # The first boot is 0.
    kernel: Kernel
    blocks: list[Block]


def _boot_of(campaign: Campaign, number: int) -> int:
    return (number - 1) * campaign.boots // campaign.rounds


def turns(campaign: Campaign, missing: list[Block]) -> list[Turn]:
    place = {kernel.name: at for at, kernel in enumerate(campaign.kernels)}
    shares: dict[tuple[int, int], list[Block]] = defaultdict(list)
    for block in missing:
        shares[_boot_of(campaign, block.round), place[block.kernel]].append(block)
    return [Turn(boot, campaign.kernels[at], shares[boot, at]) for boot, at in sorted(shares)]


def _which(campaign: Campaign, turn: Turn) -> str:
    return f"boot {turn.boot + 1} of {max(campaign.boots, turn.boot + 1)}"


def _may_skip(campaign: Campaign, turn: Turn, asked: bool) -> bool:
    """An arm that cannot run on a later kernel is a result, and so no reason to stop."""
    return asked or turn.kernel is not campaign.kernels[0]


def run_in_guests(
    folder: Path, campaign: Campaign, missing: Missing, *, skip_unavailable: bool
) -> int:
    """Boot a guest for each share. A later kernel under which nothing runs stops no other."""
    assert campaign.guest
    how = "an emulated guest" if campaign.guest.emulated else "a KVM guest"
    broken: set[str] = set()
    while left := [turn for turn in turns(campaign, missing()) if turn.kernel.name not in broken]:
        turn = left[0]
        say(f'Booting "{turn.kernel.name}" in {how}: {_which(campaign, turn)}')
        job = write_assignment(folder, "guest", turn.blocks, first_kernel_has(folder, campaign))
        skip = _may_skip(campaign, turn, skip_unavailable)
        if status := run_in_guest(folder, campaign, turn.kernel, job, skip_unavailable=skip):
            if turn.kernel is campaign.kernels[0] or status != 1:
                return status
            broken.add(turn.kernel.name)
    if broken:
        say(f"warning: nothing more could be measured under {listed(sorted(broken))}")
    return 0


def run_this_boot(
    folder: Path, campaign: Campaign, missing: Missing, *, skip_unavailable: bool
) -> int:
    """Run the running kernel's share, if it is that kernel's turn and this boot has had none."""
    if not (left := turns(campaign, missing())):
        return 0
    usual = first_kernel_has(folder, campaign)
    turn = _due(folder, campaign, left, usual)
    say(f'This is the kernel "{turn.kernel.name}": {_which(campaign, turn)}')
    skip = _may_skip(campaign, turn, skip_unavailable)
    status = run_here(folder, campaign, turn.blocks, skip_unavailable=skip, usual=usual)
    if (
        status == 1
        and _workable(folder, campaign, [turn]) == []
        and (step := next_boot(folder, campaign))
    ):
        say(step)
    return status


def next_boot(folder: Path, campaign: Campaign) -> str:
    """Tell the admin which kernel to boot next, and at the end how to go back."""
    if campaign.scheduler or campaign.guest or len(campaign.kernels) < 2:
        return ""
    finished = finished_blocks(folder, campaign)
    missing = [block for block in planned_blocks(folder, campaign) if block.id not in finished]
    left = _workable(folder, campaign, turns(campaign, missing))
    if left:
        return f"Next, {_next_step(folder, left)}."
    return (
        "The campaign needs no more boots. To give this machine its own kernel back, "
        "do as `heptare kernel render stock` says."
    )


def _due(folder: Path, campaign: Campaign, left: list[Turn], usual: list[str] | None) -> Turn:
    reasons = []
    boot = min((turn.boot for turn in _workable(folder, campaign, left)), default=left[0].boot)
    for turn in (turn for turn in left if turn.boot <= boot):
        if turn.kernel.part_of and usual is None:
            continue
        try:
            check_running(turn.kernel, campaign.kernels, RunningKernel(), usual)
        except WrongKernelError as error:
            reasons.append(error.cause)
            continue
        if usual is None:
            _check_distinct(campaign.kernels[0], turn.kernel)
        if not _has_served(folder, campaign, turn):
            return turn
        reasons.append(f'this boot has run its share of "{turn.kernel.name}"')
    cause = f"no block is due on this system: {'; '.join(reasons[:3])}"
    if not finished_blocks(folder, campaign):
        raise HeptareError(cause, "begin on one of the plan's kernels, or add [guest] to the plan")
    raise HeptareError(cause, _next_step(folder, _workable(folder, campaign, left) or left))


def _check_distinct(first: Kernel, running: Kernel) -> None:
    """A sysctl does not show whether somebody set it, so only the first kernel can tell."""
    added = [
        setting for setting in running.settings if setting.wanted and setting not in first.settings
    ]
    if (
        added
        and running.release == first.release
        and all(setting.kind == "sysctl" for setting in added)
    ):
        labels = listed((setting.label for setting in added), 4)
        raise SameKernelError(
            f"this system already has {labels}, which is all that "
            f'tells "{running.name}" from "{first.name}"',
            "if it has that by default, the two are the same, so remove one; "
            "else begin on the plan's first kernel",
        )


def _workable(folder: Path, campaign: Campaign, left: list[Turn]) -> list[Turn]:
    """Leave out the kernels under which the baseline failed, so that they hold up no other."""
    broken = {
        record["kernel"]
        for record in records_of(folder, "unavailable")
        if record["arm"] == campaign.baseline
    }
    return [turn for turn in left if turn.kernel.name not in broken]


def _has_served(folder: Path, campaign: Campaign, turn: Turn) -> bool:
    finished = finished_blocks(folder, campaign)
    return len(campaign.kernels) > 1 and any(
        block.id in finished and finished[block.id].boot_id == facts.boot_id()
        for block in planned_blocks(folder, campaign)
        if block.kernel == turn.kernel.name and _boot_of(campaign, block.round) != turn.boot
    )


def _next_step(folder: Path, left: list[Turn]) -> str:
    name = left[0].kernel.name
    render = shlex.join(["heptare", "kernel", "render", name, "--campaign", str(folder)])
    return (
        f'reboot into "{name}" as `{render}` says, and run `{resume_command(folder)}` '
        f"({count(len(left), 'boot')} to go)"
    )
