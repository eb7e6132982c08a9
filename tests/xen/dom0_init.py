"""The first process of the tests' dom0: starts Xen's daemons, and runs what the tests ask for."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

tree, shared = map(Path, sys.argv[1:])
os.environ["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin"
SETUP = """tree=$0 shared=$1
mount -t proc proc /proc
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
mkdir -p /dev/pts /var/log/xen /var/lib/xen /var/lib/xenstored
mount -t devpts pts /dev/pts
mount -t tmpfs run /run
mount -t xenfs xen /proc/xen
mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000 shared "$shared"
mkdir /run/lock /run/xen /run/xenstored /run/scratch
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
mount -t overlay -o "lowerdir=$tree/usr:/usr" tools /usr
ln -s "$tree/etc/xen" /etc
xenstored --pid-file /run/xenstored.pid
/usr/lib/xen-*/bin/xen-init-dom0
xenconsoled"""

subprocess.run(["sh", "-ec", SETUP, tree, shared], check=True)
request, answer = shared / "request", shared / "answer"
while True:
    while not request.exists():
        time.sleep(0.3)
    asked = json.loads(request.read_text())
    request.unlink()
    with (shared / "said").open("w") as said:
        status = subprocess.call(**asked, stdout=said, stderr=said)
    answer.with_suffix(".new").write_text(str(status))
    answer.with_suffix(".new").rename(answer)
