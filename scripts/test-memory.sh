#!/usr/bin/env bash
# Usage: test-memory.sh [TESTS...]
#        test-memory.sh -- COMMAND...
# Runs the suites in t/, or a command, with NGINX_BINARY and COLDGATE_MODULE naming an nginx 1.28 and a module that are
# built with AddressSanitizer. Any report fails the run, a leak included. The codecs are not instrumented.
set -euo pipefail
cd "$(dirname "$0")/.."
target=$(realpath -m "${CARGO_TARGET_DIR:-target}")
dir=$target/memory
export NGINX_BINARY=$dir/nginx COLDGATE_MODULE=$dir/ngx_http_coldgate_module.so COLDGATE=$target/release/coldgate
export NGINX_SOURCE_DIR=$dir/source NGINX_BUILD_DIR=$dir/headers COLDGATE_SERVERS=$target/servers/bin
export COLDGATE_SANITIZED=1
[ -x "$COLDGATE" ] || { echo "Run \"make build\" first." >&2 && exit 2; }

# With NGX_DEBUG_PALLOC, each allocation from a pool is one from malloc. The options are built in, because nginx clears
# the environment of a new binary. Every module defines `ngx_modules` again, and a suite preloads a library.
scripts/fetch-nginx-source.sh "$NGINX_SOURCE_DIR"
if [ ! -x "$NGINX_BINARY" ]; then
    options=log_path=$dir/reports/asan:abort_on_error=1:detect_stack_use_after_return=1
    options+=:detect_odr_violation=0:verify_asan_link_order=0
    cat >"$dir/options.c" <<END
const char *__asan_default_options(void) { return "$options"; }
const char *__lsan_default_options(void) { return "suppressions=$PWD/scripts/test-memory.supp:print_suppressions=0"; }
/* nginx frees nothing when it refuses to start, before it has become a master. */
extern unsigned long ngx_process;
int __lsan_is_turned_off(void) { return ngx_process == 0; }
END
    (cd "$NGINX_SOURCE_DIR" && ASAN_OPTIONS=detect_leaks=0 ./configure --builddir="$dir/objs" --with-compat --with-debug \
        --with-threads --with-http_{ssl,v2,v3,stub_status,slice,auth_request}_module \
        --with-cc-opt='-O0 -fsanitize=address -DNGX_DEBUG_PALLOC' --with-ld-opt=-fsanitize=address &&
        make -f "$dir/objs/Makefile" -j"$(nproc)" binary LINK="cc $dir/options.c") >"$dir/build.log"
    cp "$dir/objs/nginx" "$NGINX_BINARY"
fi
# Workers may run as another user.
rm -rf "$dir/reports"
mkdir -m 1777 "$dir/reports"

# Only the module's own crate is compiled anew. RUSTFLAGS or RUSTC_BOOTSTRAP, set for cargo, would rebuild them all.
scripts/configure-nginx.sh "$NGINX_SOURCE_DIR" "$NGINX_BUILD_DIR"
[ -d "$dir/target" ] || { mkdir "$dir/target" && cp -a "$target/release" "$dir/target"; }
cat >"$dir/rustc" <<'END'
#!/bin/sh
[ "$3" = ngx_http_coldgate_module ] || exec "$@"
RUSTC_BOOTSTRAP=1 exec "$@" -Zsanitizer=address -Cunsafe-allow-abi-mismatch=sanitizer -Copt-level=1 -Cdebug-assertions \
    -Cforce-frame-pointers
END
chmod +x "$dir/rustc"
RUSTC_WRAPPER=$dir/rustc cargo build --release --locked --lib --target-dir "$dir/target"
cp --remove-destination "$dir/target/release/libngx_http_coldgate_module.so" "$COLDGATE_MODULE"

status=0
if [ "${1:-}" = -- ]; then
    "${@:2}" || status=$?
else
    NGINX_SOURCE=$NGINX_SOURCE_DIR scripts/install-missing.sh test
    scripts/fetch-test-nginx.sh "$target/test-nginx"
    scripts/fetch-stores.sh "$target/servers"
    prove -j2 -I t/lib -I "$target/test-nginx/usr/share/perl5" "${@:-t}" || status=$?
fi

shopt -s nullglob
reports=("$dir"/reports/*)
[ ${#reports[@]} = 0 ] || { cat "${reports[0]}" && status=1; }
echo "Sanitizer reports in $dir/reports: ${#reports[@]}"
exit $status
