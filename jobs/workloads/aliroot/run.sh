#!/bin/sh
# Runs PbPbbench in a copy of its folder. Usage: run.sh ALIENV PACKAGE
environment=$("$1" printenv "$2") || exit
eval "$environment"
export ALICE_ROOT_OCDB="$PWD/OCDB"
rm -f galice.root # An old one would pass for this run's.
[ -z "${HEPTARE_READY_FD:-}" ] || echo >&"$HEPTARE_READY_FD"
aliroot -l -b -q sim.C || exit
# ROOT exits 0 after an error in a macro.
[ -s galice.root ] || { echo "error: aliroot wrote no galice.root" >&2; exit 1; }
