"""What an arm's tries aim at. All of it is heptare's own, and is gone when they end."""

from __future__ import annotations

import contextlib
import os
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from heptare.core.programs import Account

NODES_TMP = Path("/tmp")


class OtherJob:
    """A sleeping process of the job's account outside the arm, with a file in the node's /tmp."""

    def __init__(self, process: subprocess.Popen[str], file: Path) -> None:
        self._process = process
        self.file = file
        self.argument = f"{process.pid} {file}"

    def is_whole(self) -> bool:
        return self._process.poll() is None and self.file.exists()

    def was_signalled(self) -> bool:
        """Ends the process, whose exit status tells."""
        self._process.communicate()
        return self._process.returncode == 1


@contextlib.contextmanager
def other_job(stopwatch: Path, campaign_id: str, account: Account) -> Iterator[OtherJob]:
    """The folder is named and held as a worker's, so what a killed worker leaves is removed."""
    folder = NODES_TMP / f"heptare-{campaign_id}-{os.urandom(3).hex()}"
    file = folder / "decoy"
    with contextlib.ExitStack() as stack:
        stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)).bind(
            f"\0{folder.name}"
        )
        folder.mkdir(0o700)
        stack.callback(_remove, file)
        file.touch(0o600)
        for path in (file, folder) if account else ():
            os.chown(path, account["user"], account["group"])
        process = subprocess.Popen(
            [stopwatch, "decoy", file],
            env={},
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            **account,
        )
        stack.enter_context(process)
        assert process.stdout
        process.stdout.read(1)  # It is ready for the signal.
        yield OtherJob(process, file)


def _remove(file: Path) -> None:
    with contextlib.suppress(OSError):
        file.unlink(missing_ok=True)
        file.parent.rmdir()


@contextlib.contextmanager
def listener() -> Iterator[int]:
    """Yields a port on loopback. The kernel completes a connection, and nothing is ever read."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]
