"""An assignment is one worker's share of a campaign."""

from __future__ import annotations

import json
from dataclasses import dataclass
from pathlib import Path

from heptare.core.privacy import append_in
from heptare.core.records import LOGS_FOLDER
from heptare.core.spec import Block


@dataclass(frozen=True)
class Assignment:
    name: str
    blocks: list[Block]
    scheduler: str | None
    streams_records: bool
    skip_unavailable: bool
    # This file lists the finished blocks, for a job that is requeued or evicted and starts again.
    checkpoint: Path | None
    first_kernel_settings: list[str] | None  # None until the plan's first kernel has run

    def note_finished(self, block: Block) -> None:
        if self.checkpoint:
            with append_in(self.checkpoint.parent.parent, self.checkpoint) as file:
                file.write(f"{block.id}\n")


def read_assignment(
    folder: Path,
    path: Path,
    scheduler: str | None,
    *,
    streams_records: bool,
    skip_unavailable: bool,
) -> Assignment:
    """Read the blocks that `path` lists, without those that an earlier start has finished."""
    checkpoint = folder / LOGS_FOLDER / f"job-{path.stem}.done" if scheduler else None
    done = set()
    if checkpoint and checkpoint.exists():
        done = set(checkpoint.read_text("utf-8", "replace").split("\n")[:-1])
    given = json.loads(path.read_bytes())
    listed = [Block(**block) for block in given["blocks"]]
    blocks = [block for block in listed if block.id not in done]
    return Assignment(
        path.stem,
        blocks,
        scheduler,
        streams_records,
        skip_unavailable,
        checkpoint,
        given.get("usual"),
    )
