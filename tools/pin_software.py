"""Solve the software's versions again and rewrite src/heptare/software/pins/.

Run it as `make pins` after changing a version below. A pin is a file name, its size and its
SHA-256, so `heptare setup` needs no solver and no index, and any mirror can serve it.
"""

import asyncio
from pathlib import Path

from rattler import GenericVirtualPackage, PackageName, RepoDataRecord, Subdir, Version, solve
from rattler.package import BuildString

PINS = Path(__file__).parent.parent / "src/heptare/software/pins"

WANTED = {
    "apptainer": ["apptainer ==1.4.5"],
    "physics": [
        "root_base 6.38.*",
        "pythia8 ==8.312 *_105",  # the _305 builds need x86-64-v3
        "geant4 ==11.4.2 noqt*",
        "gxx_impl_linux-64",
    ],
}

# FTFP_BERT reads none of these data sets, and they would more than double the download.
UNUSED = {f"geant4-data-{name}" for name in ("ndl", "realsurface", "channeling", "pii")}

# The oldest node that the pins must run on: EL8 on any x86-64 CPU.
OLDEST_NODE = [
    ("__glibc", "2.28", "0"),
    ("__linux", "4.18", "0"),
    ("__unix", "0", "0"),
    ("__archspec", "1", "x86_64"),
]


async def solved(specs: list[str]) -> list[RepoDataRecord]:
    node = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString(build))
        for name, version, build in OLDEST_NODE
    ]
    platforms = [Subdir("linux-64"), Subdir("noarch")]
    return await solve(["conda-forge"], specs, platforms=platforms, virtual_packages=node)


def main() -> None:
    for name, specs in WANTED.items():
        records = sorted(asyncio.run(solved(specs)), key=lambda record: record.file_name)
        lines = [
            f"{record.subdir}/{record.file_name} {record.size} {(record.sha256 or b'').hex()}\n"
            for record in records
            if record.name.normalized not in UNUSED
        ]
        (PINS / f"{name}-x86_64.txt").write_text("".join(lines))


if __name__ == "__main__":
    main()
