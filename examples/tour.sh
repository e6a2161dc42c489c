#!/usr/bin/env bash
# Shows an answer, a panic and a report's findings, on one screen.
# usage: tour.sh FOLDER, where FOLDER holds the built examples. The tables and the report are written there.
set -euo pipefail
cd "${1:?usage: tour.sh FOLDER}"
unset "${!OPX_@}"

# Takes the right exit status, a heading, and then a command, whose output is left in $output.
step() {
  printf '\n# %s\n$ %s\n' "$2" "${*:3}"
  local status=0
  output=$(env "${@:3}" 2>&1) || status=$?
  ((status != $1)) || return 0
  printf '%s\nThe tour stops here, since that ended with status %d.\n' "$output" "$status" >&2
  exit 1
}

./make_tables
step 0 "examples/outliers.cpp finds the three odd rows among 20,000." ./outliers table.npy
echo "$output"

# outliers exits with 1 after it has caught an error.
step 1 "A constant column makes NaNs. A panic mode stops at the op that made them." \
  OPX_MODE=any_panic ./outliers constant-column.npy
sed '/^  cause /q' <<<"$output"

step 0 "examples/faults.cpp wastes time. Its report says where, and what to change." \
  OPX_REPORT=faults.txt,faults.html ./faults
# This leaves the headings and the advice of the first two findings.
sed -En '/^  1\. /,${/^  3\. |^$/q; /^     \w+  /d; p}' faults.txt
printf '\nThe whole report is in %s\n' "$PWD/faults.html"
