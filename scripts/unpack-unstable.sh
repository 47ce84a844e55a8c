#!/usr/bin/env bash
# Usage: unpack-unstable.sh DIR PACKAGE...
# Unpacks packages of the distribution's development suite into DIR. The system's apt set-up is not touched.
set -euo pipefail
dir=$1
shift

. /etc/os-release
case " $ID ${ID_LIKE:-} " in
*" ubuntu "*) suite="devel main universe" keyring=ubuntu-archive-keyring.gpg pattern='/ubuntu(-ports)?/$' ;;
*) suite="unstable main" keyring=debian-archive-keyring.gpg pattern='/debian/$' ;;
esac
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E "$pattern" | grep -v '//security' | sed -n 1p)

echo "Unpacking $* from $mirror ($suite) into $dir"
mkdir -p "$dir/lists/partial" "$dir/cache/archives/partial"
cd "$dir"
echo "deb [signed-by=/usr/share/keyrings/$keyring] $mirror $suite" >sources.list
options=(-qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$PWD/lists"
    -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
apt-get "${options[@]}" update
apt-get "${options[@]}" download "$@"
for package in ./*.deb; do dpkg -x "$package" .; done
rm -rf lists cache ./*.deb
