"""A root folder of a few of this machine's programs."""

import re
import shutil

from support.services import output_of


def small_root(root, *programs):
    for name in programs:
        program = shutil.which(name)
        libraries = re.findall(r"(/\S+) \(", output_of("ldd", program))
        for source, target in [(program, f"/bin/{name}"), *zip(libraries, libraries, strict=True)]:
            (root / target[1:]).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, root / target[1:])
    for name in ("etc", "tmp", "proc", "sys", "dev", "var/tmp"):
        (root / name).mkdir(parents=True)
    for name in ("passwd", "group", "hosts", "resolv.conf", "machine-id"):
        (root / "etc" / name).touch()
    (root / "etc/marker").write_text("small image\n")
    return root
