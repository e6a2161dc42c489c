#!/usr/bin/env bash
# Downloads an example's model, unless it is there already, and prints its folder.
# usage: download.sh encoder|decoder|encoder-onnx MODELS, where MODELS is the folder that keeps all models.
set -euo pipefail

case $#:${1:-} in
  2:encoder) model=sentence-transformers/all-MiniLM-L6-v2 files=(model.safetensors) ;;
  2:decoder) model=distilbert/distilgpt2 files=(model.safetensors merges.txt) ;;
  # The benchmarks give this to ONNX Runtime.
  2:encoder-onnx) model=Xenova/all-MiniLM-L6-v2 files=(onnx/model.onnx) ;;
  *)
    echo "usage: download.sh encoder|decoder|encoder-onnx MODELS" >&2
    exit 2
    ;;
esac
endpoint=${HF_ENDPOINT:-https://huggingface.co}
folder=$2/$model
progress=(--silent --show-error)
if [[ -t 2 ]]; then progress=(--progress-bar); fi

# A second caller waits for the first one's download.
mkdir -p "$folder"
exec 9<"$folder"
flock 9

for file in "${files[@]}"; do
  [[ ! -f $folder/$file ]] || continue
  url=${endpoint%/}/$model/resolve/main/$file
  echo "Downloading $url into $folder" >&2
  # The file gets its name only when it is whole. A transfer that stalls for 20 seconds fails.
  trap 'rm -f "$folder/$file.part"' EXIT
  if ! curl --fail --location --create-dirs "${progress[@]}" --connect-timeout 10 --speed-limit 1000 --speed-time 20 \
    --output "$folder/$file.part" "$url"; then
    echo "The download failed. Set HF_ENDPOINT to a mirror, or give the $1 a folder that holds model.safetensors." >&2
    exit 1
  fi
  mv "$folder/$file.part" "$folder/$file"
done
echo "$folder"
