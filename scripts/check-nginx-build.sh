#!/usr/bin/env bash
# Builds the module with nginx's own configure, as a dynamic and as a static module, in a scratch directory.
# Each must export nothing else, and pass the suites that depend on its place among the filters.
set -euo pipefail
cd "$(dirname "$0")/.."
project=$PWD
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$project/target}
make build
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
chmod 755 "$work"
scripts/fetch-nginx-source.sh "$work"
scripts/fetch-test-nginx.sh "$CARGO_TARGET_DIR/test-nginx"
cp -a "$CARGO_TARGET_DIR/release/coldgate" "$work"
export COLDGATE=$work/coldgate PERL5LIB=$project/t/lib:$CARGO_TARGET_DIR/test-nginx/usr/share/perl5

# build OPTION TARGET...
build() {
    echo "./configure --with-compat $1 && make ${*:2}"
    (cd "$work" && ./configure --with-compat --with-cc-opt=-O0 --with-http_{ssl,v2,stub_status,auth_request}_module "$1" &&
        make -j"$(nproc)" "${@:2}") >"$work/log" 2>&1 || { tail -30 "$work/log" >&2; exit 1; }
}
suites() { NGINX_BINARY=$work/objs/nginx COLDGATE_MODULE=$1 prove -j2 t/image.t t/image-lifetime.t; }

build --add-dynamic-module="$project" modules build
module=$work/objs/ngx_http_coldgate_module.so
diff <(nm -D --defined-only --format=just-symbols "$module" | grep -v '^ngx_module\(s\|_names\|_order\)$\|^ngx_http_coldgate_module$') /dev/null
suites "$module"

build --add-module="$project" build
suites ""
