"""Looks for open files and for secrets."""

TOKEN = "tk-7f3a9c1e5b"
# It prints its token and fails, once the warm-ups have passed. It counts its runs in a folder.
FAILS_LATER = 'echo >> {0}/n; [ $(wc -l < {0}/n) -lt 4 ] || {{ echo "bad $TOKEN" >&2; exit 3; }}'


def open_to_others(folder, bits=0o077):
    paths = [folder, *folder.rglob("*")]
    return [str(path) for path in paths if not path.is_symlink() and path.stat().st_mode & bits]


def holding(folder, text):
    files = (path for path in sorted(folder.rglob("*")) if path.is_file())
    return [str(path.relative_to(folder)) for path in files if text.encode() in path.read_bytes()]
