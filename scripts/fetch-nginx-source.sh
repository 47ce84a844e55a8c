#!/usr/bin/env bash
# Usage: fetch-nginx-source.sh DIR
# Puts a whole source tree of nginx 1.28 in DIR, from the nginx-src crate.
set -euo pipefail
dir=$1
[ ! -x "$dir/configure" ] || exit 0
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
printf '[package]\nname = "fetch"\nedition = "2024"\n[lib]\npath = "lib.rs"\n[dependencies]\nnginx-src = "~1.28"\n' >Cargo.toml
cargo vendor --quiet --respect-source-config >/dev/null
mkdir -p "$dir"
cp -r vendor/nginx-src/nginx/. "$dir"
install -m 755 "$dir/auto/configure" "$dir/configure"
