#!/bin/sh
# Makes the pictures of docs/urls.md from the sample pictures. Each one's title there is its request:
#     ![...](pictures/blur.webp "landscape.jpg?w=160&blur=3")
# Usage: scripts/make-doc-pictures.sh [COLDGATE]
set -eu

root=$(dirname "$0")/..
coldgate=${1:-$root/target/release/coldgate}
samples=$(mktemp -d)
trap 'rm -rf "$samples"' EXIT

"$coldgate" samples "$samples" >/dev/null
mkdir -p "$root/docs/pictures"
grep -o '(pictures/[^ ]* "[^"]*")' "$root/docs/urls.md" | tr -d '()"' | while read -r picture request; do
    "$coldgate" transform "$samples/${request%%\?*}" "${request#*\?}" -o "$root/docs/$picture"
done
