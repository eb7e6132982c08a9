"""`heptare analyze` on a thousand small tables, and on one table with the same rows."""

import random
from collections.abc import Iterator
from pathlib import Path

from bench.target import BIN, Target, wall_s

FILES, ROUNDS, REPEATS = 1000, 5, 3
HEADER = "node,round,arm,wall_s\n"


def many_files(folder: Path) -> Iterator[Target]:
    rng, small, large = random.Random(1), folder / "small", folder / "large.csv"
    small.mkdir()
    tables = [
        "".join(
            f"wn{node:04},{number},{arm},{rng.gauss(600, 5):.2f}\n"
            for number in range(ROUNDS)
            for arm in ("native", "docker")
        )
        for node in range(FILES)
    ]
    for node, rows in enumerate(tables):
        (small / f"wn{node:04}.csv").write_text(HEADER + rows)
    large.write_text(HEADER + "".join(tables))
    pairs = [
        [wall_s(BIN / "heptare", "analyze", path) for path in (small, large)]
        for _ in range(REPEATS)
    ]
    many_s, one_s = map(min, zip(*pairs, strict=True))
    measured = f"{many_s:.2f} s against {one_s:.2f} s, {many_s / one_s:.1f} times"
    yield Target("1,000 small files", measured, "3 times one file", many_s <= 3 * one_s)
