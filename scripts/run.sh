#!/usr/bin/env bash
# Lays out RUN_DIR and runs nginx in the foreground. `make run` sets the variables.
set -euo pipefail
demo=$(cd "$(dirname "$0")/../nginx-conf/demo" && pwd)
fail() { echo "make run: $*" >&2; exit 2; }

images=${IMAGES:-} origin=${ORIGIN:-}
images=${images/#\~\//$HOME/}
[ -z "$images" ] || [ -z "$origin" ] || fail "give IMAGES or ORIGIN, not both"
[[ $PORT =~ ^[0-9]+$ ]] || fail "PORT=$PORT is not a number"
if [ -n "$images" ]; then
    [ -d "$images" ] || fail "IMAGES=$images is not a directory"
    images=$(cd "$images" && pwd)
fi
url='^https?://[^][:space:]"$\?#]+$|^https?://\[[0-9a-fA-F:]+\][^[:space:]"$\?#]*$'
[ -z "$origin" ] || [[ $origin =~ $url ]] || fail "ORIGIN=$origin is not a URL such as https://example.com/images"

run_dir=${RUN_DIR/#\~\//$HOME/}
mkdir -p "$run_dir/temp"
cd "$run_dir"
# These are overwritten, and nginx deletes what it does not know in a cache.
for name in nginx.conf index.html cache images samples; do
    [ ! -e $name ] || [ -L ngx_http_coldgate_module.so ] || fail "$PWD/$name is not coldgate's; give another RUN_DIR"
done
if [ -s nginx.pid ] && grep -qs nginx "/proc/$(cat nginx.pid)/cmdline"; then
    fail "nginx is already running in $PWD; stop it, or give another RUN_DIR"
fi
ln -sfn "$COLDGATE_MODULE" ngx_http_coldgate_module.so
[ samples/chart.gif -nt "$COLDGATE" ] || "$COLDGATE" samples samples >/dev/null
cp "$demo/nginx.conf" "$demo/index.html" .
[ -s purge-token ] || (umask 077; od -An -N16 -tx1 /dev/urandom | tr -d ' ' >purge-token)
echo "listen 127.0.0.1:$PORT;" >listen.conf
# Workers stay the user who ran this, so that they can read what that user can.
if [ "$(id -u)" = 0 ]; then echo "user $(id -un) $(id -gn);"; fi >user.conf

if [ -n "$origin" ]; then
    mkdir -p empty
    ln -sfn empty images
    {
        echo "proxy_pass \"${origin%/}/\";"
        echo "image_transform on;"
        if [[ $origin == https:* ]]; then
            echo "proxy_ssl_server_name on; proxy_ssl_verify on; proxy_ssl_verify_depth 5;"
            echo "proxy_ssl_trusted_certificate \"${SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}\";"
        fi
    } >source.conf
else
    ln -sfn "${images:-samples}" images
    printf 'alias images/;\nimage_transform files;\n' >source.conf
fi

ulimit -Sn "$(ulimit -Hn)"
nginx=("$NGINX_BINARY" -p "$PWD/" -c nginx.conf -e stderr)
"${nginx[@]}" -t -q
echo "coldgate is at http://127.0.0.1:$PORT/ (Ctrl-C stops it; the access log is $PWD/access.log)"
echo "It also serves /status, /metrics, /health and /purge, whose token is in $PWD/purge-token"
exec "${nginx[@]}"
