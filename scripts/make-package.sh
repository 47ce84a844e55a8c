#!/usr/bin/env bash
# Usage: make-package.sh deb|rpm TARGET_DIR
# Builds a package from a copy of the sources, into TARGET_DIR/dist. The Makefile sets the variables.
set -euo pipefail
cd "$(dirname "$0")/.."
kind=$1 target=$2
work=$target/package/$kind
version=$("$COLDGATE" --version | cut -d' ' -f2)
version=${version/-/\~}
nginx_version=$(sed -n 's/^#define NGINX_VERSION *"\(.*\)"/\1/p' "$NGINX_SOURCE_DIR/src/core/nginx.h")
release=$PACKAGE_RELEASE+nginx$nginx_version

if [ "$kind" = deb ] && [ "$NGINX_SOURCE_DIR" != /usr/share/nginx/src ]; then
    echo "The Debian package is for the distribution's own nginx. For $NGINX_SOURCE_DIR, use 'make install'." >&2
    exit 1
fi

# The copy keeps the files' times, so that cargo finds the build in TARGET_DIR up to date.
rm -rf "$work"
mkdir -p "$work" "$target/dist"
tarball=$work/coldgate-$version.tar.gz
tar -czf "$tarball" --format=posix --transform "s,^\.,coldgate-$version,S" --exclude-vcs --exclude-caches-all \
    --anchored --exclude=./target --exclude="./${target#"$(pwd -P)/"}" .
spec=$PWD/packaging/rpm/nginx-mod-http-coldgate.spec

# The package's own rules say where things go, whatever this make was given.
unset MAKEFLAGS MAKELEVEL MFLAGS PREFIX DESTDIR MODULE_DIR DOC_DIR
export CARGO_TARGET_DIR=$target
cd "$work"
if [ "$kind" = deb ]; then
    tar -xzf "$tarball"
    cd "coldgate-$version"
    sed -i -e "1s/(.*)/($version-$release)/" -e "0,/^ -- /s/>  .*/>  $(date -R ${SOURCE_DATE_EPOCH:+-d "@$SOURCE_DATE_EPOCH"})/" \
        debian/changelog
    # Rust usually comes from rustup, which dpkg cannot see. The Makefile has checked for all that is needed.
    dpkg-buildpackage --build=binary --no-sign --no-check-builddeps
    package=$(echo "$work"/*.deb)
else
    rpmbuild -bb --nodeps --define "_topdir $work" --define "_sourcedir $work" --define "_dbpath $work/db" \
        --define "coldgate_version $version" --define "coldgate_release $release" \
        --define "nginx_version $nginx_version" --define "nginx_source $NGINX_SOURCE_DIR" "$spec"
    package=$(echo "$work"/RPMS/*/*.rpm)
fi

# Only the newest package of a kind stays, so that dist/*.deb names one file.
rm -f "$target/dist/"*nginx-mod-http-coldgate[-_]*."$kind"
mv "$package" "$target/dist/"
cd "$target"
rm -rf "$work"
echo "Made $target/dist/${package##*/}"
