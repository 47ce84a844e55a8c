#!/usr/bin/env bash
# Usage: fetch-test-nginx.sh DIR
# Unless Test::Nginx is installed, unpacks it into DIR/usr/share/perl5. Debian 12 lacks it, so it comes from
# the distribution's development suite. It is pure Perl.
set -euo pipefail
dir=$1
perl -I"$dir/usr/share/perl5" -MTest::Nginx::Socket -e1 2>/dev/null && exit 0
if ! command -v apt-get >/dev/null; then
    echo "Test::Nginx is missing: install it with 'cpan Test::Nginx', and try again." >&2
    exit 1
fi
"$(dirname "$0")/unpack-unstable.sh" "$dir" libtest-nginx-perl
