"""Expected failures: one message with the cause and the fix, never a traceback."""

from __future__ import annotations

import errno

from heptare.core.redaction import REDACTOR


class HeptareError(Exception):
    """Work that could not be done."""

    exit_status = 1

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause)
        self.cause = cause
        self.fix = fix

    def __reduce__(self) -> tuple[type[HeptareError], tuple[str, str]]:
        return type(self), (self.cause, self.fix)

    def __str__(self) -> str:
        return REDACTOR.text(f"{self.cause}\n  fix: {self.fix}")


class InputError(HeptareError):
    """A plan, file or option that cannot be used as given."""

    exit_status = 2


class ArmError(HeptareError):
    """An arm that cannot run on this node. The other arms may."""


class NotInstalledError(ArmError):
    """An arm's runtime is absent from this node, rather than broken."""


class PilotError(ArmError):
    """An arm starts, but a pilot workload fails in it."""


def from_os_error(error: OSError) -> HeptareError:
    """The message for a file operation that failed where no caller knew a better one."""
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return HeptareError(f"{where}the disk is full ({error.strerror})", "free some space there")
    return HeptareError(
        f"{where}{error.strerror or error}", "check that the path exists and that you may use it"
    )
