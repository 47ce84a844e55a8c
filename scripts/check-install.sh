#!/usr/bin/env bash
# Usage: check-install.sh TARGET_DIR
# Installs the packages in TARGET_DIR/dist and a clone of the last commit, each in a scratch place, and serves a
# resized image from each. The system's nginx and its configuration are not touched. Run it by `make check-install`.
set -euo pipefail
cd "$(dirname "$0")/.."
. scripts/check-install/common.sh
target=$1
deb=$(echo "$target"/dist/libnginx-mod-http-coldgate_*.deb)
rpm=$(echo "$target"/dist/nginx-mod-http-coldgate-*.rpm)
module=ngx_http_coldgate_module.so

scratch=$(mktemp -d) nginx=
clone_target=$target/check-install
trap '[ -z "$nginx" ] || kill "$nginx"; rm -rf "$scratch" "$clone_target"' EXIT

# serve PREFIX MAIN_CONF: runs an nginx that starts with MAIN_CONF, and the command and manual page under PREFIX.
serve() {
    local run
    run=$(mktemp -d "$scratch/run.XXX")
    "$1/bin/coldgate" samples "$run/samples" >/dev/null
    [[ $(gzip -dcf "$1"/share/man/man1/coldgate.1*) == *".SS transform"* ]] || fail "$1 has no manual page"
    grep -q 'Alliance for Open Media Patent License' "$1"/share/doc/*/copyright || fail "$1 lacks the codecs' notices"
    grep -q ColdgateHotKey "$1"/share/doc/*/monitoring/alerts.yml || fail "$1 lacks the alert rules"
    grep -q prewarm "$1/share/bash-completion/completions/coldgate" || fail "$1 lacks the completions"
    ln -s "$1/lib/nginx/modules" "$run/modules"
    {
        echo "$2"
        [ "$(id -u)" != 0 ] || echo "user root;"
        echo "daemon off; pid nginx.pid; events {} http { access_log off;"
        printf '%s_temp_path temp;\n' client_body proxy fastcgi uwsgi scgi
        site "$run" "unix:$run/front.sock"
        echo "}"
    } >"$run/nginx.conf"
    "$NGINX_BINARY" -p "$run/" -c nginx.conf -e stderr -t -q || fail "nginx does not load the module under $1"
    "$NGINX_BINARY" -p "$run/" -c nginx.conf -e stderr 2>"$run/error.log" &
    nginx=$!
    eventually test -s "$run/nginx.pid" -a -S "$run/front.sock" || fail "nginx did not start: $(cat "$run/error.log")"
    expect_image 300 --unix-socket "$run/front.sock"
    kill -QUIT "$nginx"
    wait "$nginx"
    nginx=
    expect_quiet "$run/error.log"
}

check_deb() {
    lintian --fail-on error "$deb" || fail "lintian reports errors"
    [[ $(dpkg-deb -f "$deb" Depends) == *nginx-abi-* ]] || fail "the package does not depend on nginx's ABI"
    dpkg -x "$deb" "$scratch/deb"
    serve "$scratch/deb/usr" "include $scratch/deb/usr/share/nginx/modules-available/mod-http-coldgate.conf;"
    pass "the Debian package passes lintian, and serves an image when unpacked"

    if [ "$(id -u)" = 0 ] && unshare --mount --net --pid --fork true; then
        mkdir "$scratch/system"
        unshare --mount --net --pid --fork --kill-child scripts/check-install/scratch-system.sh "$scratch/system" "$deb"
    else
        echo "skipped: dpkg's install, upgrade and purge, which need root and namespaces"
    fi
}

check_rpm() {
    mkdir "$scratch/rpm"
    rpm2archive - <"$rpm" | tar -xz -C "$scratch/rpm"
    serve "$scratch/rpm/usr" "$(sed "s,\"/,\"$scratch/rpm/," "$scratch/rpm/usr/share/nginx/modules/mod-http-coldgate.conf")"
    pass "the RPM serves an image when unpacked"
}

# The clone starts from a copy of this tree's build, which spares it the codecs. Sharing the build itself would
# leave the last commit's code where this tree expects its own.
check_clone() {
    local stage=$scratch/stage prefix=/opt/coldgate
    git clone -q -c advice.detachedHead=false "file://$PWD" "$scratch/clone"
    rm -rf "$clone_target"
    mkdir -p "$clone_target/release"
    cp -a --reflink=auto "$target"/release/{.fingerprint,build,deps} "$clone_target/release"
    unset MAKEFLAGS MAKELEVEL PREFIX DESTDIR MODULE_DIR DOC_DIR
    export CARGO_TARGET_DIR=$clone_target
    # The smallest CMake build is made anew, as it would be in a user's first `make install DESTDIR=...`.
    cargo clean --quiet --release --package libavif-sys

    make -s -C "$scratch/clone" install PREFIX=$prefix DESTDIR="$stage"
    [ -z "$(git -C "$scratch/clone" status --porcelain)" ] || fail "make install changed the clone"
    serve "$stage$prefix" "load_module $stage$prefix/lib/nginx/modules/$module;"
    make -s -C "$scratch/clone" uninstall PREFIX=$prefix DESTDIR="$stage"
    [ -z "$(find "$stage" ! -type d)" ] || fail "make uninstall left $(find "$stage" ! -type d)"
    pass "a clone installs, serves an image, and uninstalls"

    # The command needs no nginx, so it gets none of the variables that name one.
    env -u NGINX_SOURCE_DIR -u NGINX_BUILD_DIR \
        cargo install --locked --git "file://$PWD" --root "$scratch/cargo" coldgate-cli
    "$scratch/cargo/bin/coldgate" samples "$scratch/samples" >/dev/null
    "$scratch/cargo/bin/coldgate" transform "$scratch/samples/landscape.jpg" w=300 -o "$scratch/out.png"
    [[ $(file -b "$scratch/out.png") == "PNG image data, 300 x 200,"* ]] || fail "the installed command resizes wrongly"
    pass "cargo install --git gives a working command"
}

check_deb
check_rpm
check_clone
