#!/usr/bin/env bash
# Installs, upgrades, removes and purges the Debian package beside a running nginx. scratch-system.sh starts it.
set -euo pipefail
[ "${SCRATCH_SYSTEM:-}" = yes ] || { echo "$0 rewrites /etc/nginx, and runs only in a scratch system" >&2; exit 2; }
cd /run/check
. ./common.sh
package=libnginx-mod-http-coldgate
log=/var/log/nginx/error.log

# Debian's nginx, as if newly installed on a system that lets packages signal services.
export RUNLEVEL=2
dpkg --purge $package >/dev/null 2>&1
rm -rf /usr/sbin/policy-rc.d /etc/nginx/{conf.d,sites-enabled,modules-enabled}/* $log
cat >/etc/nginx/nginx.conf <<END
user www-data;
worker_processes 2;
pid /run/nginx.pid;
error_log $log;
include /etc/nginx/modules-enabled/*.conf;
events {}
http {
    access_log off;
    server { listen 127.0.0.1:80; return 200; }
    include /etc/nginx/conf.d/*.conf;
}
END
/etc/init.d/nginx start >/dev/null

run_dpkg() { dpkg "$@" >dpkg.log 2>&1 || fail "dpkg $*: $(cat dpkg.log)"; }
master() { cat /run/nginx.pid; }
answers() { curl -s -o /dev/null "http://127.0.0.1:$1/"; }
silent() { ! answers "$1"; }
expect_working() { { nginx -t -q && answers 80; } || fail "nginx does not work after $1"; }
has_module() { grep -q '/ngx_http_coldgate_module\.so$' "/proc/$(master)/maps"; }
expect_new_module() {
    eventually test ! -e /run/nginx.pid.oldbin || fail "the old master did not exit"
    eventually has_module || fail "nginx does not run the installed module after $1"
}
add_site() {
    site /run/check 127.0.0.1:8080 >/etc/nginx/conf.d/images.conf
    nginx -s reload 2>/dev/null
    eventually answers 8080 || fail "nginx did not take the new configuration: $(cat $log)"
}
remove_site() {
    rm /etc/nginx/conf.d/images.conf
    nginx -s reload 2>/dev/null
    eventually silent 8080 || fail "nginx did not drop the configuration"
}

first_master=$(master)
run_dpkg --install old.deb
expect_new_module "the install"
[ "$(master)" = "$first_master" ] || fail "a first install should only reload nginx"
coldgate samples samples >/dev/null
add_site
expect_image 300
pass "dpkg installs it, and the running nginx loads it and serves an image"

dpkg-deb --raw-extract old.deb new
sed -i 's/^Version: .*/&+1/' new/DEBIAN/control
dpkg-deb -Znone --build new new.deb >/dev/null

# Every tenth request is for a new key. Each has its own connection, since nginx closes idle ones in any upgrade.
cat >load.lua <<'END'
local count = 0
function request()
    count = count + 1
    local version = count % 10 == 0 and count or 0
    return wrk.format("GET", "/img/chart.gif?w=64&animated=0&v=" .. version, { Connection = "close" })
end
END
wrk -t1 -c8 -d5m --timeout 60s -s load.lua http://127.0.0.1:8080 >load.log &
load=$!
sleep 1
run_dpkg --install new.deb
expect_new_module "the upgrade"
sleep 1
kill -INT $load
wait $load
requests=$(awk '/requests in/ { print $1 }' load.log)
[ "${requests:-0}" -ge 100 ] || fail "there was no load: $(cat load.log)"
! grep -qE 'Non-2xx|Socket errors' load.log || fail "requests failed in the upgrade: $(cat load.log)"
expect_image 330
pass "an upgrade replaces the module by USR2, and none of $requests requests fails"

remove_site
run_dpkg --remove $package
expect_working "the removal"
# The master may still hold the removed module, which a reload would take up again.
run_dpkg --install new.deb
expect_new_module "a second install"
add_site
expect_image 360

remove_site
run_dpkg --purge $package
expect_working "the purge"
[ -z "$(find /etc/nginx /usr/lib /usr/share -maxdepth 3 -name '*coldgate*')" ] || fail "the purge left files"
expect_quiet $log
pass "removal, a second install and a purge leave nginx working"
