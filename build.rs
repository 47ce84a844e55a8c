//! Generates the bindings that nginx-sys lacks or gets wrong, from the nginx headers that it was built with.

use std::env;
use std::path::PathBuf;

const HEADER: &str = "src/nginx/bindings.h";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let includes = env::var("DEP_NGINX_INCLUDE")?;
    // A typing slip in nginx-sys 0.5 publishes these as "metadata", holding "cflags=...".
    let metadata = env::var("DEP_NGINX_METADATA").unwrap_or_default();
    let defines = env::var("DEP_NGINX_CFLAGS").unwrap_or_else(|_| metadata.replace("cflags=", ""));
    bindgen::builder()
        .header(HEADER)
        .clang_args(env::split_paths(&includes).map(|path| format!("-I{}", path.display())))
        .clang_args(defines.split_whitespace())
        // The bindgen behind nginx-sys 0.5 misplaces this struct's bit-fields from nginx 1.29.3 on.
        .allowlist_type("ngx_http_request_s")
        .allowlist_item("(?i)coldgate_.*")
        .allowlist_recursively(false)
        .derive_debug(false)
        .wrap_unsafe_ops(true)
        .generate()?
        .write_to_file(PathBuf::from(env::var("OUT_DIR")?).join("bindings.rs"))?;
    println!("cargo::rerun-if-changed={HEADER}");

    println!("cargo::rustc-check-cfg=cfg(ngx_http_ssl)");
    if env::var("DEP_NGINX_FEATURES")?.split(',').any(|feature| feature == "http_ssl") {
        println!("cargo::rustc-cfg=ngx_http_ssl");
    }

    // An exiting worker unloads its modules while the pool's threads may still be running this one's code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
