#!/usr/bin/env bash
# Usage: fetch-test-nginx.sh DIR
# Unless Test::Nginx is installed, unpacks it into DIR/usr/share/perl5. Debian 12 lacks it, so it comes from
# the distribution's development suite. It is pure Perl, and the system's apt set-up is not touched.
set -euo pipefail
dir=$1
perl -I"$dir/usr/share/perl5" -MTest::Nginx::Socket -e1 2>/dev/null && exit 0
if ! command -v apt-get >/dev/null; then
    echo "Test::Nginx is missing: install it with 'cpan Test::Nginx', and try again." >&2
    exit 1
fi

. /etc/os-release
case " $ID ${ID_LIKE:-} " in
*" ubuntu "*) suite="devel universe" keyring=ubuntu-archive-keyring.gpg pattern='/ubuntu(-ports)?/$' ;;
*) suite="unstable main" keyring=debian-archive-keyring.gpg pattern='/debian/$' ;;
esac
# shellcheck disable=SC2016
mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -E "$pattern" | grep -v '//security' | sed -n 1p)

echo "Unpacking libtest-nginx-perl from $mirror ($suite) into $dir"
mkdir -p "$dir/lists/partial" "$dir/cache/archives/partial"
cd "$dir"
echo "deb [signed-by=/usr/share/keyrings/$keyring] $mirror $suite" >sources.list
options=(-qq -o "Dir::Etc::sourcelist=$PWD/sources.list" -o Dir::Etc::sourceparts=- -o "Dir::State::lists=$PWD/lists"
    -o "Dir::Cache=$PWD/cache" -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
apt-get "${options[@]}" update
apt-get "${options[@]}" download libtest-nginx-perl
dpkg -x libtest-nginx-perl_*.deb .
rm -rf lists cache ./*.deb
