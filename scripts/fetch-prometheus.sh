#!/usr/bin/env bash
# Usage: fetch-prometheus.sh DIR
# Unless prometheus and promtool are installed, unpacks the distribution's into DIR/usr/bin. Installing the package
# would also start a service.
set -euo pipefail
dir=$1
PATH=$PATH:$dir/usr/bin
command -v prometheus >/dev/null && command -v promtool >/dev/null && exit 0
if ! command -v apt-get >/dev/null; then
    echo "Prometheus is missing: put prometheus and promtool on PATH, and try again." >&2
    exit 1
fi

echo "Unpacking prometheus into $dir"
mkdir -p "$dir/lists/partial" "$dir/cache"
cd "$dir"
# Lists of its own need no root, and are never out of date.
options=(-qq -o "Dir::State::lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none
    -o "APT::Sandbox::User=$(id -un)")
unpack() { apt-get "${options[@]}" download "$1" && dpkg -x "$1"_*.deb .; }
apt-get "${options[@]}" update || echo "Some package lists could not be updated. Going on with the rest." >&2
unpack prometheus
# Newer releases give it a package of its own.
[ -x usr/bin/promtool ] || unpack promtool
rm -rf lists cache ./*.deb
