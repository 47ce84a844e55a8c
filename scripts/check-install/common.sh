# shellcheck shell=bash
# What the checks of an installation share.

fail() { echo "FAILED: $*" >&2; exit 1; }
pass() { echo "ok (${SECONDS}s): $*"; }

# eventually COMMAND...: waits up to 30 seconds for COMMAND to succeed.
eventually() {
    local _
    for _ in {1..300}; do "$@" && return; sleep 0.1; done
    return 1
}

# site DIR LISTEN: prints an origin of the pictures in DIR/samples, and a gated image location in front of it.
site() {
    cat <<END
proxy_cache_path $1/cache keys_zone=images:5m use_temp_path=off;
limit_cold_zone zone=cold:1m wait=30s;
server {
    listen unix:$1/origin.sock;
    root $1/samples;
}
server {
    listen $2;
    location /img/ {
        proxy_pass http://unix:$1/origin.sock:/;
        proxy_cache images;
        proxy_cache_lock on;
        limit_cold zone=cold;
        image_transform on;
        add_header X-Gate \$limit_cold_status;
    }
}
END
}

# expect_image WIDTH CURL_OPTION...: a size that is new passes the gate, is then a hit, and is right both times.
expect_image() {
    local width=$1 want got body
    shift
    body=$(mktemp)
    for want in PASSED WARM; do
        got=$(curl -sS --noproxy '*' --max-time 60 -o "$body" -w '%{http_code} %header{x-gate}' "$@" \
            "http://127.0.0.1:8080/img/landscape.jpg?w=$width&fmt=png") || fail "nginx does not answer"
        got="$got $(file -b "$body")"
        [[ $got == "200 $want PNG image data, $width x $((width * 2 / 3)),"* ]] || fail "wanted $want, $width wide; got $got"
    done
    rm "$body"
}

# expect_quiet LOG
expect_quiet() { ! grep -E '\[(error|crit|alert|emerg)\]' "$1" || fail "nginx logged errors"; }
