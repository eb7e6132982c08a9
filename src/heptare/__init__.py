"""heptare: what job isolation costs on a grid site's own nodes."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from heptare.api import load, overhead
    from heptare.core.errors import InputError

__version__ = "0.1.0"
__all__ = ["InputError", "__version__", "load", "overhead"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """The API is imported when it is used: the worker has no pandas, and --help no time."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.api"), name)
