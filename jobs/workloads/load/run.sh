#!/bin/sh
# Runs load.C in LOAD_PROCESSES processes at once, and fails if any of them does.
set -eu

started=""
count=0
while [ "$count" -lt "$LOAD_PROCESSES" ]; do
    root.exe -l -b -q load.C >"load-$count.log" &
    started="$started $!"
    count=$((count + 1))
done
for process in $started; do
    wait "$process"
done
sed -n '/bytes/p' load-*.log
