"""Publishes a folder as a signed CVMFS repository, and serves it on loopback.

It uses the standard library and openssl alone, so that a guest can run it:
`cvmfs_repository.py FOLDER PORT...` serves until it is ended.
"""

import contextlib
import hashlib
import http.server
import os
import sqlite3
import ssl
import struct
import subprocess
import sys
import threading
import zlib
from pathlib import Path
from urllib.parse import urlsplit

FOLDER, FILE, LINK = 1, 4, 8
EXTERNAL_FILE = FILE | 128 | 1 << 11  # It is fetched by its path, and is not compressed.
EXTERNAL_SUFFIX = ".external"
TABLES = """
CREATE TABLE properties (key TEXT PRIMARY KEY, value TEXT);
CREATE TABLE statistics (counter TEXT PRIMARY KEY, value INTEGER);
CREATE TABLE nested_catalogs (path, sha1, size);
CREATE TABLE bind_mountpoints (path, sha1, size);
CREATE TABLE chunks (md5path_1, md5path_2, offset, size, hash);
CREATE TABLE catalog (md5path_1, md5path_2, parent_1, parent_2, hardlinks, hash, size, mode, mtime,
                      flags, name, symlink, uid, gid, xattr);
"""
COUNTERS = ["regular", "symlink", "special", "dir", "nested", "chunked", "chunks", "file_size"]
COUNTERS += ["chunked_size", "xattr", "external", "external_file_size"]


def openssl(*arguments, given=None):
    argv = ["openssl", *arguments]
    return subprocess.run(argv, input=given, capture_output=True, check=True).stdout


def path_key(path):
    return struct.unpack("<qq", hashlib.md5(path.encode()).digest())


class Publisher:
    """It writes to `web`/cvmfs/NAME and `web`/external, and the public key to `keys`."""

    def __init__(self, name, web, keys):
        self.name, self.revision = name, 0
        self._store, self._external = web / "cvmfs" / name, web / "external"
        self._key, self._certificate = keys / f"{name}.key", keys / f"{name}.crt"
        self._store.mkdir(parents=True)
        keys.mkdir(exist_ok=True)
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
        openssl(*request, "-keyout", self._key, "-out", self._certificate)
        openssl("rsa", "-in", self._key, "-pubout", "-out", keys / f"{name}.pub")
        encoded = ssl.PEM_cert_to_DER_cert(self._certificate.read_text())
        fingerprint = hashlib.sha1(encoded).digest().hex(":").upper()
        trusted = ["20200101000000", "E20990101000000", f"N{name}", fingerprint]
        self._sign(".cvmfswhitelist", trusted, "pkeyutl", "-sign", "-inkey")

    def publish(self, tree):
        self.revision += 1
        manifest = [f"C{self._add(self._catalog(tree), 'C')}", f"R{hashlib.md5(b'').hexdigest()}"]
        manifest += ["D240", f"S{self.revision}", f"N{self.name}", f"T{self.revision}"]
        manifest.append(f"X{self._add(self._certificate.read_bytes(), 'X')}")
        self._sign(".cvmfspublished", manifest, "dgst", "-sha1", "-sign")

    def _sign(self, name, lines, *how):
        text = "".join(f"{line}\n" for line in lines).encode()
        digest = hashlib.sha1(text).hexdigest().encode()
        signature = openssl(*how, self._key, given=digest)
        (self._store / name).write_bytes(text + b"--\n" + digest + b"\n" + signature)

    def _add(self, content, suffix=""):
        packed = zlib.compress(content, 1)
        digest = hashlib.sha1(packed).hexdigest()
        write(self._store / "data" / digest[:2] / f"{digest[2:]}{suffix}", packed)
        return digest

    def _catalog(self, tree):
        file = self._store / "catalog"
        properties = {"schema": "2.5", "schema_revision": 6, "revision": self.revision}
        counters = [(f"{part}_{name}", 0) for part in ("self", "subtree") for name in COUNTERS]
        with contextlib.closing(sqlite3.connect(file)) as database, database:
            database.executescript(TABLES)
            database.executemany("INSERT INTO properties VALUES (?, ?)", properties.items())
            database.executemany("INSERT INTO statistics VALUES (?, ?)", counters)
            rows = [self._row(path, str(path).removeprefix(str(tree))) for path in tree.rglob("*")]
            insert = f"INSERT INTO catalog VALUES ({', '.join('?' * 15)})"
            database.executemany(insert, [self._row(tree, ""), *rows])
        content = file.read_bytes()
        file.unlink()
        return content

    def _row(self, path, inside):
        info, digest, target = path.lstat(), "", ""
        if path.is_symlink():
            flags, target = LINK, os.readlink(path)
        elif path.is_dir():
            flags = FOLDER
        elif path.suffix == EXTERNAL_SUFFIX:
            flags, digest = EXTERNAL_FILE, hashlib.sha1(path.read_bytes()).hexdigest()
            write(self._external / inside[1:], path.read_bytes())
        else:
            flags, digest = FILE, self._add(path.read_bytes())
        parent, _, name = inside.rpartition("/")
        keys = (*path_key(inside), *(path_key(parent) if inside else (0, 0)))
        content = (bytes.fromhex(digest) or None, info.st_size, info.st_mode, int(info.st_mtime))
        return (*keys, 1, *content, flags, name, target, 0, 0, None)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


class Handler(http.server.SimpleHTTPRequestHandler):
    def translate_path(self, path):
        self.server.asked.append(path)
        return super().translate_path(urlsplit(path).path)

    def log_message(self, *_):
        pass


class Server(http.server.ThreadingHTTPServer):
    """Asked as a proxy, it answers from its own folder too, and so never connects to anything."""

    def __init__(self, web, port=0):
        super().__init__(("127.0.0.1", port), lambda *given: Handler(*given, directory=web))
        self.asked = []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever).start()

    def stop(self):
        self.shutdown()
        self.server_close()


def site_settings(servers, proxies, keys):
    """A site's lists of servers and proxies, in which there is nothing but loopback."""
    urls = ";".join(f"{url}/cvmfs/@fqrn@" for url in servers)
    return (
        f'CVMFS_SERVER_URL="{urls}"\nCVMFS_HTTP_PROXY="{"|".join(proxies)}"\n'
        f"CVMFS_EXTERNAL_URL={servers[0]}/external\nCVMFS_KEYS_DIR={keys}\n"
        "CVMFS_USE_GEOAPI=no\nCVMFS_CLAIM_OWNERSHIP=yes\nCVMFS_CHECK_PERMISSIONS=yes\n"
        "CVMFS_QUOTA_LIMIT=1000\nCVMFS_NFILES=4096\nexport CMS_LOCAL_SITE=T2_Test\n"
    )


if __name__ == "__main__":
    for number in sys.argv[2:]:
        Server(Path(sys.argv[1]), int(number))
