#!/bin/sh
# Runs fio over one file, for each of BLOCKS, and leaves fio.json. workload.toml has the variables.
set -eu
note() { echo "note $1" >>"$HEPTARE_METRICS"; }
command -v fio >/dev/null || { echo "error: fio is not installed here" >&2; exit 1; }

folder=.
if [ "${FILEIO_PLACE:-bound}" = own ] && [ -n "$FILEIO_IN_CONTAINER" ]; then
    if ! grep -Eq '^(\S+ ){4}/var(/tmp)? ' /proc/self/mountinfo && folder=$(mktemp -d -p /var/tmp); then
        trap 'rm -rf "$folder"' EXIT
    else
        folder=.
        note "the container has no writable file system of its own, so fio used the bound folder"
    fi
fi

# Written whole first: reading a hole would touch no disk.
set -- --directory="$folder" --filename=data --size="$FILEIO_SIZE" --ioengine=psync --thread
direct=1
if ! fio "$@" --name=fill --rw=write --bs=1m --end_fsync=1 --direct=1 >/dev/null 2>&1; then
    fio "$@" --name=fill --rw=write --bs=1m --end_fsync=1 >/dev/null
    direct=0
    note "O_DIRECT was refused, so fio only emptied the cache before each test"
fi

set -- "$@" --direct="$direct" --end_fsync=1 --time_based --runtime="$FILEIO_TIME"
for block in $BLOCKS; do
    for pattern in write read randwrite randread; do
        set -- "$@" --name="${pattern}_$block" --rw="$pattern" --bs="$block" --stonewall
    done
done
# A test that fails has its error in fio.json, and the others still count.
fio --output-format=json --output=fio.json "$@" || grep -q '"error" : [1-9]' fio.json
