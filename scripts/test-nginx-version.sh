#!/usr/bin/env bash
# Usage: test-nginx-version.sh 1.28|newest
# Builds the module for another nginx, and runs the suites in t/ on that. The newest is that of the distribution's
# development suite, run with that suite's own libraries.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
dir=$target/nginx-${1:-}

case ${1:-} in
1.28)
    source=$dir/source
    scripts/fetch-nginx-source.sh "$source"
    if [ ! -x "$dir/nginx" ]; then
        (cd "$source" && ./configure --builddir="$dir/objs" --with-compat --with-debug --with-threads --with-cc-opt=-O0 \
            --with-http_{ssl,v2,stub_status,slice,auth_request}_module && make -f "$dir/objs/Makefile" -j"$(nproc)" binary) >"$dir/build.log"
        cp "$dir/objs/nginx" "$dir/nginx"
    fi
    ;;
newest)
    source=$dir/usr/share/nginx/src
    if [ ! -x "$dir/nginx" ]; then
        scripts/unpack-unstable.sh "$dir" nginx nginx-dev libc6 libcrypt1 libgcc-s1 libpcre2-8-0 libssl3t64 libzstd1 zlib1g
        libraries=$dir/usr/lib/$(cc -dumpmachine)
        loader=("$libraries"/ld-linux*)
        printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' "${loader[0]}" "$libraries" "$dir/usr/sbin/nginx" >"$dir/nginx"
        chmod +x "$dir/nginx"
    fi
    ;;
*)
    echo "Usage: $0 1.28|newest" >&2
    exit 2
    ;;
esac

# The codecs do not depend on nginx, so what has been built of them is copied.
if [ ! -d "$dir/target" ] && [ -d "$target/release" ]; then
    mkdir "$dir/target"
    cp -a "$target/release" "$dir/target"
    for tool in test-nginx prometheus; do [ ! -d "$target/$tool" ] || cp -a "$target/$tool" "$dir/target"; done
fi
[ ! -d "$target/servers" ] || ln -sfn "$target/servers" "$dir/target/servers"
export CARGO_TARGET_DIR=$dir/target
"$dir/nginx" -v
make test NGINX_BINARY="$dir/nginx" NGINX_SOURCE="$source"
