#!/usr/bin/env bash
# Runs one target for so many seconds, from the root of the checkout. Its corpus grows in build/fuzz/corpus.
set -euo pipefail
seconds=$1 target=$2
corpus=build/fuzz/corpus/$target
mkdir -p "$corpus"
seeds=(tests/formats)
[[ ! -d ../shared/samples ]] || seeds+=(../shared/samples)
longest=2048
[[ $target != report ]] || longest=32768

status=0
OPX_FUZZ=$target OPX_THREADS=1 setarch -R build/fuzz/tests/fuzz/opx_fuzz -max_total_time="$seconds" -max_len=$longest \
  -timeout=5 -malloc_limit_mb=256 -artifact_prefix="$corpus-" "$corpus" "${seeds[@]}" 2>"$corpus.log" || status=1
echo "$target: $(tail -n 1 "$corpus.log") ($corpus.log)"
exit $status
