#!/usr/bin/env bash
# Shows an answer, a panic and a report's findings, on one screen.
# usage: tour.sh FOLDER, where FOLDER holds the built examples. The tables and the report are written there.
set -euo pipefail
cd "${1:?usage: tour.sh FOLDER}"
unset "${!OPX_@}"

# Takes a heading, then a command, whose output is left in $output.
step() {
  printf '\n# %s\n$ %s\n' "$1" "${*:2}"
  output=$(env "${@:2}" 2>&1)
}

./make_tables
step "examples/outliers.cpp finds the three odd rows among 20,000." ./outliers table.npy
echo "$output"

status=0
step "A constant column makes NaNs. A panic mode stops at the op that made them." \
  OPX_MODE=any_panic ./outliers constant-column.npy || status=$?
sed '/^  cause /q' <<<"$output"
# outliers exits with 1 after it has caught an error, which is the right ending here.
((status == 1))

step "examples/faults.cpp wastes time. Its report says where, and what to change." \
  OPX_REPORT=faults.txt,faults.html ./faults
# This leaves the headings and the advice of the first two findings.
sed -En '/^  1\. /,${/^  3\. |^$/q; /^     \w+  /d; p}' faults.txt
printf '\nThe whole report is in %s\n' "$PWD/faults.html"
