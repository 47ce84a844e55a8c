# Adds to nginx's Makefile. cargo decides what is out of date, and nginx is linked again only if the archive has changed.
# DESTDIR is kept from the codecs' CMake, which would install them under it.

coldgate_target=${CARGO_TARGET_DIR:-$coldgate_objs/coldgate}

cat >>$NGX_MAKEFILE <<END

.PHONY: coldgate_cargo

$coldgate_archive: coldgate_cargo
	env -u DESTDIR -u MAKEFLAGS NGINX_SOURCE_DIR="$PWD" NGINX_BUILD_DIR="$coldgate_objs" cargo rustc --release --locked --lib \\
		--package ngx_http_coldgate_module --crate-type staticlib --no-default-features \\
		--manifest-path "$(cd "$ngx_addon_dir" && pwd)/Cargo.toml" --target-dir "$coldgate_target"
	cmp -s "$coldgate_target/release/libngx_http_coldgate_module.a" \$@ || cp "$coldgate_target/release/libngx_http_coldgate_module.a" \$@

$coldgate_product: $coldgate_archive
END
