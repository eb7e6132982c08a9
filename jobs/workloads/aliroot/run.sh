#!/bin/sh
# Runs PbPbbench in a copy of its folder. Usage: run.sh ALIENV PACKAGE
MIN_RAW_BYTES=100000 # A ROOT file with no event has a few kB.

fail() {
    echo "error: $1" >&2
    exit 1
}

environment=$("$1" printenv "$2") || exit
eval "$environment"
[ -d "${ALICE_ROOT:-}/OCDB" ] || fail "$2 has no OCDB, which sim.C reads"
# AliRoot empties these folders and builds raw.root in them. By default all copies share /tmp/mdc1.
# It gives them to a shell without quotes, so they are relative.
export ALIMDC_RAWDB1=mdc1 ALIMDC_RAWDB2=mdc2 ALIMDC_TAGDB=mdc1/tags
rm -f raw.root ./*.Digits.root # Old ones would pass for this run's.
[ -z "${HEPTARE_READY_FD:-}" ] || echo >&"$HEPTARE_READY_FD"
aliroot -l -b -q sim.C || exit

# AliRoot goes on after a step has failed, and exits 0. It makes galice.root before any event.
for detector in ITS TPC TRD TOF; do
    [ -s "$detector.Digits.root" ] || fail "aliroot wrote no $detector.Digits.root"
done
[ -f raw.root ] || fail "aliroot wrote no raw.root"
[ "$(wc -c <raw.root)" -ge "$MIN_RAW_BYTES" ] || fail "aliroot wrote no event to raw.root"
