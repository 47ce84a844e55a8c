#!/usr/bin/env bash
# Usage: install-missing.sh build|test|python|bench|deb|rpm|check-install
# Installs what is missing on Debian or Ubuntu. Elsewhere it names what is missing, and fails.
set -euo pipefail
packages=() names=()

# need NAME 'PACKAGE...' COMMAND...: NAME is missing if COMMAND fails.
need() {
    local name=$1 more
    read -ra more <<<"$2"
    shift 2
    "$@" >/dev/null 2>&1 || { names+=("$name"); packages+=("${more[@]}"); }
}
has_header() { echo "#include <$1>" | cc -E -; }
has_pcre() { has_header pcre.h || echo '#include <pcre2.h>' | cc -DPCRE2_CODE_UNIT_WIDTH=8 -E -; }
has_libclang() { [ -n "${LIBCLANG_PATH:-}$(find /usr/lib* /usr/local/lib -maxdepth 3 -name 'libclang.so*')" ]; }
has_chromium() { command -v chromium || command -v chromium-browser || command -v google-chrome; }

if ! command -v cargo >/dev/null; then
    echo "Rust is missing: install it from https://rustup.rs" >&2
    exit 1
fi
need "a C and C++ compiler" build-essential command -v c++
need nginx nginx command -v "$NGINX_BINARY"
need "nginx's headers (or set NGINX_SOURCE to its source)" nginx-dev test -f "$NGINX_SOURCE/configure"
need "PCRE's headers" libpcre2-dev has_pcre
need "OpenSSL's headers" libssl-dev has_header openssl/ssl.h
need "zlib's headers" zlib1g-dev has_header zlib.h
need libclang libclang-dev has_libclang
need cmake cmake command -v cmake
need nasm nasm command -v nasm
need meson meson command -v meson
need ninja ninja-build command -v ninja
need perl perl perl -MFile::Spec -MJSON::PP -MTAP::Harness -e1
if [ "$1" = python ]; then
    need "Python with venv" python3-venv python3 -c 'import ensurepip'
elif [ "$1" = bench ]; then
    need Python python3 command -v python3
    need wrk wrk command -v wrk
    need Varnish varnish command -v varnishd
    need Node nodejs command -v node
    need npm npm command -v npm
    need jpegtran libjpeg-turbo-progs command -v jpegtran
    need "libvips's tools" libvips-tools command -v vips
    need h2load nghttp2-client command -v h2load
elif [ "$1" = deb ]; then
    need debhelper debhelper command -v dh
    need "Debian's dh_nginx" nginx-dev command -v dh_nginx
elif [ "$1" = rpm ]; then
    need rpmbuild rpm command -v rpmbuild
elif [ "$1" = check-install ]; then
    need git git command -v git
    need curl curl command -v curl
    need file file command -v file
    need lintian lintian command -v lintian
    need wrk wrk command -v wrk
    need ip iproute2 command -v ip
elif [ "$1" = test ]; then
    need openssl openssl command -v openssl
    need curl curl command -v curl
    need "libvips's tools" libvips-tools command -v vips
    need Chromium chromium has_chromium
    if ! perl -MTest::Nginx::Socket -e1 2>/dev/null; then
        for pair in IPC::Run=libipc-run-perl List::MoreUtils=liblist-moreutils-perl Test::Base=libtest-base-perl \
            Test::LongString=libtest-longstring-perl Text::Diff=libtext-diff-perl URI=liburi-perl \
            LWP=libwww-perl Filter::tee=libfilter-perl; do
            need "Perl's ${pair%=*}" "${pair#*=}" perl -e "require ${pair%=*}"
        done
    fi
fi
[ ${#names[@]} -gt 0 ] || exit 0

if ! command -v apt-get >/dev/null; then
    echo "Install these with your system's package manager, and try again:" >&2
    printf '  %s\n' "${names[@]}" >&2
    exit 1
fi
as_root=()
[ "$(id -u)" = 0 ] || as_root=(sudo)
echo "Installing with ${as_root[*]:+sudo }apt-get: ${packages[*]}"
"${as_root[@]}" apt-get -qq update || echo "Some package lists could not be updated. Going on with the rest." >&2
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${packages[@]}"
