#!/usr/bin/env bash
# Runs one program three ways. Only the table and the environment change.
# usage: tour.sh FOLDER, where FOLDER holds the built examples. The tables are written there.
set -euo pipefail
cd "${1:?usage: tour.sh FOLDER}"
unset "${!OPX_@}"

show() {
  printf '\n# %s\n$ %s\n' "$1" "${*:2}"
  env "${@:2}" 2>&1
}

./make_tables
show "The answer, for a table of noise with three planted outliers." ./outliers table.npy
show "The same program, profiled." OPX_MODE=all ./outliers table.npy

status=0
show "A constant column makes NaNs. The op that makes them panics, and main catches it." \
  OPX_MODE=any_panic ./outliers constant-column.npy || status=$?
# outliers exits with 1 after it has caught an error, which is the right ending here.
((status == 1))
