"""Shows rattler's progress as one bar, in bytes."""

from typing import Self

from rattler.install import InstallerReporter
from rich.console import Console
from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn, TimeElapsedColumn


class DownloadBar(InstallerReporter):
    """Rattler calls back from its own threads, with the operation's number as every token."""

    def __init__(self, title: str, sizes: dict[str, int]) -> None:
        self._sizes = sizes
        self._expected: dict[int, int] = {}
        self._arrived: dict[int, int] = {}
        self._bar = Progress(
            TextColumn(f"  {title}"),
            BarColumn(),
            DownloadColumn(),
            TimeElapsedColumn(),
            console=Console(stderr=True),
            refresh_per_second=4,
        )
        self._task = self._bar.add_task(title, total=sum(sizes.values()))

    def __enter__(self) -> Self:
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()

    def on_populate_cache_start(self, operation: int, package_name: str) -> int:
        self._expected[operation] = self._sizes[package_name]
        return operation

    def on_download_start(self, cache_entry: int) -> int:
        return cache_entry

    def on_download_progress(self, download_idx: int, progress: int, total: int | None) -> None:
        self._bar.advance(self._task, progress - self._arrived.get(download_idx, 0))
        self._arrived[download_idx] = progress

    def on_populate_cache_complete(self, cache_entry: int) -> None:
        self.on_download_progress(cache_entry, self._expected[cache_entry], None)
