"""A full queue is told from other refusals where sbatch's output is read."""

import pytest

from heptare.batch.scheduler import NoRoomError, RefusedError
from heptare.batch.slurm_commands import call


@pytest.mark.parametrize(
    ("said", "kind"),
    [
        ("sbatch: error: AssocMaxSubmitJobLimit", NoRoomError),
        ("sbatch: error: invalid partition specified: long", RefusedError),
    ],
)
def test_only_a_limit_on_jobs_is_a_lack_of_room(tmp_path, monkeypatch, said, kind):
    (tmp_path / "sbatch").write_text(f"#!/bin/sh\necho '{said}' >&2\nexit 1\n")
    (tmp_path / "sbatch").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(RefusedError) as caught:
        call("sbatch")
    assert (type(caught.value), caught.value.cause) == (kind, said)


def test_slurms_commands_keep_what_they_need_to_authenticate(monkeypatch):
    monkeypatch.setenv("SLURM_SACK_SOCKET", "/run/site/sack.socket")
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "1")
    shown = call("sh", "-c", "echo $SLURM_SACK_SOCKET $SLURM_MEM_PER_NODE")
    assert shown == "/run/site/sack.socket\n"
