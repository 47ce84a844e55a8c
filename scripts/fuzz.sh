#!/usr/bin/env bash
# Usage: fuzz.sh [SECONDS] [TARGET...]
# Fuzzes each target for SECONDS (60) on one core, under AddressSanitizer. fuzz/src/main.rs lists the targets.
# Corpora, logs and failing inputs stay in target/fuzz. With 0 seconds, the corpora are only replayed.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(realpath -m "${CARGO_TARGET_DIR:-target}")
work=$root/fuzz
export PATH=$PATH:$root/tools/bin

seconds=60
[[ ${1:-} =~ ^[0-9]+$ ]] && { seconds=$1; shift; }
mapfile -t known < <(sed -n 's/^    ("\([a-z]*\)", .*),$/\1/p' fuzz/src/main.rs)
targets=("${@:-${known[@]}}")
for target in "${targets[@]}"; do
    [[ " ${known[*]} " == *" $target "* ]] || { echo "No target is called $target. There are: ${known[*]}" >&2; exit 2; }
done

install_tools() {
    if ! { command -v vips && command -v jpegtran && command -v llvm-symbolizer && command -v meson && command -v nasm &&
        command -v cmake && echo 'int main() {}' | clang -fsanitize=address -x c -o /dev/null -; } >/dev/null 2>&1; then
        local as_root=() packages=(build-essential clang libclang-rt-dev llvm cmake meson nasm libvips-tools libjpeg-turbo-progs)
        command -v apt-get >/dev/null || { echo "Install what Debian calls: ${packages[*]}" >&2; exit 1; }
        [ "$(id -u)" = 0 ] || as_root=(sudo)
        "${as_root[@]}" apt-get -qq update || true
        "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq install --no-install-recommends "${packages[@]}"
    fi
    command -v cargo-fuzz >/dev/null || CARGO_PROFILE_DEV_DEBUG=false \
        cargo install --debug --locked --root "$root/tools" --target-dir "$root/tools/build" cargo-fuzz@0.13.2
}

# The string literals of Rust files, one to a line.
literals() { grep -ohE '"([^"\\]|\\.)+"' "$@" | sed 's/^"//; s/"$//' | sort -u; }

# seed TARGET: makes a file of each line, in which \n stands for a line break.
seed() { local line n=0; while IFS= read -r line; do printf '%s' "${line//\\n/$'\n'}" >"$1/$((++n))"; done; }

make_seeds() {
    local seeds=$work/seeds.new repository=$PWD kind n=0
    rm -rf "$seeds" && mkdir -p "${known[@]/#/$seeds/}"
    # The tests draw pictures of nearly every kind.
    COLDGATE_SEEDS=$seeds cargo test --release --locked -q -p coldgate-imaging --test transform >/dev/null
    cd "$seeds"
    vips eye eye.v 37 21 --uchar && vips sines sines.v 37 21 --uchar && vips bandjoin "eye.v sines.v eye.v" bands.v
    vips copy bands.v rgb.v --interpretation srgb && vips cast rgb.v float.v float
    for kind in 'jpg[interlace]' 'jpg[Q=95,restart_interval=1]' 'png[interlace]' 'png[interlace,palette,bitdepth=2]' gif \
        'webp[lossless]' 'tif[compression=jpeg,tile,tile_width=16,tile_height=16]' 'tif[compression=lzw,bigtiff]'; do
        vips copy rgb.v "sources/$((++n)).${kind}"
    done
    vips copy float.v 'sources/float.tif[compression=deflate,predictor=float]'
    vips copy eye.v 'sources/fax.tif[compression=ccittfax4,bitdepth=1]'
    jpegtran -arithmetic sources/1.jpg >sources/arithmetic.jpg
    jpegtran -arithmetic -progressive sources/1.jpg >sources/arithmetic-progressive.jpg
    rm ./*.v && cp sources/* containers

    # Each option of the tests, in a URL of each shape.
    {
        grep -ohE '/(img|_next)/[^ "`]+' "$repository"/docs/{urls,dialects}.md "$repository"/crates/imaging/tests/urls/*
        literals "$repository"/crates/imaging/tests/urls/* |
            sed -nE 's|^[a-zA-Z]+=.*|/img/https://example.com/a?&\\n/b|p; t; s|^[a-z_-]+:[^ ]*$|/img/_/&/plain/a@png|p'
    } | sort -u >list
    seed urls <list && seed signatures <list && rm list
    seed headers <<<'image/avif;q=0.5,image/webp, */*\n1.5\n700\n1280'
    seed purges <<'SEEDS'
source=https://a.com/img/a%20b.jpg?v=1&soft=1&over=9\n$scheme$host$request_uri\nhttpsa.com/img/a%20b.jpg?v=1\n^/(?<n>img|css)/[a-z]+\.jpg$
prefix=%2Fimg%2F\n${uri}$is_args$args$slice_range $1\n/img/a?bytes=0-9\n^/(?:a|b)?/|^/c
source=/img/a.png\n$uri\nimage a.com http://origin / /img/a.png v=1 w=4 q80 webp  /img/ 2
prefix=/a\n$uri\nsource a.com http://origin origin /a.png?v=1 remote/img/
SEEDS
    cp "$repository"/t/stored/* stored
    seed stored <<<'\n{"takes_all":false,"only_results":false,"places":[],"patterns":[{"pieces":[{"Text":"http://"},{"Host":"origin"},"Word",{"Path":"/img/"},"Anything","Query","Args","Range"],"is_escaped":true,"narrowing":["v=1"]}]}'
    seed logs <<'SEEDS'
192.0.2.1 - - [01/Jan/2026:00:00:00 +0000] "GET /a\x22.jpg?w=1 HTTP/1.1" 200 5
{"log":"{\"request\":\"GET /a HTTP/2\",\"status\":200,\"uri\":\"/a\",\"args\":\"w=1\"}"}
GET /a.jpg w=1 200\ncs-method cs-uri-stem cs-uri-query sc-status
SEEDS
    cd "$repository"
    literals -r crates/imaging/src/url src/purge crates/cli/src/list/log.rs | grep -E '^[!-~]{1,20}$' | grep -v '[\"]' |
        sed 's/.*/"&"/' >"$seeds/words"
    mv "$seeds" "$work/seeds"
}

install_tools
[ -d "$work/seeds" ] || make_seeds

# On x86-64 libaom only encodes, so it never sees a file. Its ordinary build will do, which saves minutes.
aom=$(dirname "$(ls -t "$root"/release/build/libaom-sys-*/out/lib/libaom.a 2>/dev/null | head -1)")
if [ "$aom" != . ] && [ "$(uname -m)" = x86_64 ]; then
    export LIB_AOM_STATIC_LIB_PATH=$aom LIB_AOM_INCLUDE_PATH=$aom/../include LIB_AOM_PKG_CONFIG_PATH=$aom/pkgconfig
fi
RUSTC_BOOTSTRAP=1 CC=clang CFLAGS="-fsanitize=address,fuzzer-no-link -fno-sanitize-coverage=trace-cmp" \
    cargo fuzz build --release --debug-assertions --codegen-units 16 --target-dir "$work/build"
program=$work/build/$(rustc --print host-tuple)/release/fuzz

status=0
for target in "${targets[@]}"; do
    log=$work/$target.log flags=("-max_total_time=$seconds")
    [ "$seconds" != 0 ] || flags=(-runs=0)
    case $target in
        containers | sources | profiles) flags+=(-max_len=8192) ;;
        edits) flags+=(-max_len=256 -len_control=0) ;;
        *) flags+=(-max_len=1024 "-dict=$work/seeds/words") ;;
    esac
    mkdir -p "$work/corpus/$target" "$work/failures"
    if FUZZ_TARGET=$target ASAN_OPTIONS=detect_odr_violation=0:quarantine_size_mb=64 "$program" "${flags[@]}" -timeout=20 -print_final_stats=1 \
        "-artifact_prefix=$work/failures/$target-" "$work/corpus/$target" "$work/seeds/$target" >"$log" 2>&1; then
        echo "$target: $(grep '^Done' "$log"), $(grep -o 'cov: [0-9]*' "$log" | tail -1)"
    else
        status=1
        grep -A2 -E 'panicked at|ERROR: ' "$log" | head -20 || true
        echo "$target FAILED: see $log. To repeat: FUZZ_TARGET=$target $program $(sed -n 's/.*Test unit written to //p' "$log" | tail -1)"
    fi
done
exit $status
