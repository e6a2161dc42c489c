#!/usr/bin/env bash
# unpack.sh FOLDER PACKAGES: unpacks those arm64 packages, and all that they need, and leaves the system's alone.
set -euo pipefail
folder=$1
shift
[[ $(cat "$folder/packages" 2>/dev/null) != "$*" ]] || exit 0

rm -rf "$folder"
mkdir -p "$folder"/apt/{lists,archives}/partial
touch "$folder/apt/status"
apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o APT::Sandbox::User="$(id -un)"
  -o Dir::State="$folder/apt" -o Dir::State::status="$folder/apt/status" -o Dir::Cache="$folder/apt")
"${apt[@]}" update
"${apt[@]}" install -y --download-only --no-install-recommends "$@"
for package in "$folder"/apt/archives/*.deb; do dpkg-deb --extract "$package" "$folder"; done
rm -rf "$folder/apt"
# An absolute link would lead to this machine's file.
find "$folder" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
  ln -sfn "$folder$(readlink "$link")" "$link"
done
echo "$*" >"$folder/packages"
