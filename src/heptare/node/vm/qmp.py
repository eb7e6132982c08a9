"""Saves a running QEMU guest, through the QEMU Machine Protocol."""

from __future__ import annotations

import json
import socket
import time
from pathlib import Path
from typing import Any

from heptare.core.errors import ArmError

STATE = "state"
LIMIT_S = 600
FIX = 'free some space in the cache, or set start = "boot"'
# Memory that is a file of its own is then neither saved nor loaded.
WITHOUT_MEMORY = {"capabilities": [{"capability": "x-ignore-shared", "state": True}]}
Commands = list[tuple[str, Any]]
GREETING: Commands = [("qmp_capabilities", {})]


def text_of(commands: Commands) -> str:
    return "".join(
        f"{json.dumps({'execute': name, 'arguments': arguments})}\n" for name, arguments in commands
    )


def to_load_clone() -> str:
    load = ("migrate-incoming", {"uri": f"exec:cat {STATE}"})
    return text_of([*GREETING, ("migrate-set-capabilities", WITHOUT_MEMORY), load])


def save(address: Path, *, with_memory: bool) -> None:
    """Save the guest into the file STATE. It is saved as running, so that it runs once loaded."""
    with socket.socket(socket.AF_UNIX) as link, link.makefile("rw") as stream:

        def ask(name: str, arguments: object) -> Any:
            stream.write(text_of([(name, arguments)]))
            stream.flush()
            for answer in map(json.loads, stream):
                if "error" in answer:
                    raise ArmError(f"QEMU cannot save the guest: {answer['error']['desc']}", FIX)
                if "return" in answer:
                    return answer["return"]
            raise ArmError("QEMU ended while it saved the guest", FIX)

        link.settimeout(LIMIT_S)
        link.connect(str(address))
        ask(*GREETING[0])
        if not with_memory:
            ask("migrate-set-capabilities", WITHOUT_MEMORY)
        ask("migrate-set-parameters", {"max-bandwidth": 1 << 40})
        ask("migrate", {"uri": f"exec:cat >{STATE}"})
        while (state := ask("query-migrate", {}))["status"] != "completed":
            if state["status"] == "failed":
                raise ArmError(f"QEMU cannot save the guest: {state.get('error-desc')}", FIX)
            time.sleep(0.02)
        ask("quit", {})
