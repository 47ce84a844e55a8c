#!/usr/bin/env bash
# Usage: unshare --mount --net --pid --fork scratch-system.sh EMPTY_DIR PACKAGE
# Runs lifecycle.sh in a copy of this system whose changes are kept in memory, and which ends with this script.
set -euo pipefail
[ $$ = 1 ] || { echo "$0 must be the first process of new namespaces" >&2; exit 2; }
dir=$1 root=$1/root

mount --make-rprivate /
mount -t tmpfs tmpfs "$dir"
mkdir "$dir"/{upper,work,root}
mount -t overlay overlay -o "lowerdir=/,upperdir=$dir/upper,workdir=$dir/work" "$root"
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
# With /run empty, the copy sees neither this system's nginx nor its systemd.
mount -t tmpfs -o mode=755 tmpfs "$root/run"
mount -t tmpfs tmpfs "$root/tmp"
ip link set lo up

mkdir -p "$root/run/lock" "$root/run/check"
cp "$(dirname "$0")"/{common,lifecycle}.sh "$root/run/check"
cp "$2" "$root/run/check/old.deb"
env -i PATH=/usr/sbin:/usr/bin:/sbin:/bin SCRATCH_SYSTEM=yes chroot "$root" /run/check/lifecycle.sh
