#!/usr/bin/env bash
# Usage: configure-nginx.sh SOURCE_DIR BUILD_DIR
# Generates the headers that the module is compiled against.
set -euo pipefail
source_dir=$1 build_dir=$2

have=$(sed -n 's/^#define NGINX_VERSION *"\(.*\)"/\1/p' "$source_dir/src/core/nginx.h")
want=$("$NGINX_BINARY" -v 2>&1 | sed -n 's|^nginx version: [^/]*/\([0-9.]*\).*|\1|p')
if [ "$have" != "$want" ]; then
    echo "$NGINX_BINARY is version $want, but the headers in $source_dir are those of $have." >&2
    echo "A module loads only into the version that it was built for. Set NGINX_SOURCE to that version's source." >&2
    exit 1
fi

# --with-compat covers every option but this one, without which the module has no TLS for remote sources.
NGX_CONF_FLAGS=(--with-compat)
if [[ $("$NGINX_BINARY" -V 2>&1) == *--with-http_ssl_module* ]]; then NGX_CONF_FLAGS+=(--with-http_ssl_module); fi

# An unchanged configuration keeps its timestamps, so that cargo does not rebuild.
stamp="$source_dir $have ${NGX_CONF_FLAGS[*]} $(cksum <"$source_dir/src/http/ngx_http_request.h")"
[ "$(cat "$build_dir/configured" 2>/dev/null)" = "$stamp" ] && exit 0

mkdir -p "$build_dir"
cd "$source_dir"
# Debian's nginx-dev records the options that its nginx was built with.
if [ -f conf_flags ]; then . ./conf_flags; fi
echo "Configuring the headers of nginx $have"
if ! ./configure "${NGX_CONF_FLAGS[@]}" --builddir="$build_dir" >"$build_dir/configure.log" 2>&1; then
    tail "$build_dir/configure.log" >&2
    exit 1
fi
echo "$stamp" >"$build_dir/configured"
