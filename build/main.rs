//! Generates what nginx-sys lacks or may get wrong, from the nginx headers that it was built with.

mod layout;

use std::path::PathBuf;
use std::{env, fs};

const HEADER: &str = "src/nginx/bindings.h";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    // A typing slip in nginx-sys 0.5 publishes these as "metadata", holding "cflags=...".
    let metadata = env::var("DEP_NGINX_METADATA").unwrap_or_default();
    let defines = env::var("DEP_NGINX_CFLAGS").unwrap_or_else(|_| metadata.replace("cflags=", ""));
    let includes = env::var("DEP_NGINX_INCLUDE")?;
    let includes = env::split_paths(&includes).map(|path| format!("-I{}", path.display()));
    let flags: Vec<String> = includes.chain(defines.split_whitespace().map(String::from)).collect();

    let bindings = |items: &str| {
        let builder = bindgen::builder().header(HEADER).clang_args(&flags).derive_debug(false);
        builder
            .allowlist_item(items)
            .allowlist_recursively(false)
            .generate()
            .map(|bindings| bindings.to_string())
    };
    let layout = layout::generate(&bindings("ngx_.*_[st]")?, HEADER, &flags, &out)?;
    fs::write(out.join("bindings.rs"), bindings("(?i)coldgate_.*")? + &layout)?;
    println!("cargo::rerun-if-changed={HEADER}");

    println!("cargo::rustc-check-cfg=cfg(ngx_http_ssl)");
    if env::var("DEP_NGINX_FEATURES")?.split(',').any(|feature| feature == "http_ssl") {
        println!("cargo::rustc-cfg=ngx_http_ssl");
    }

    // An exiting worker unloads its modules while the pool's threads may still be running this one's code.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-z,nodelete");
    Ok(())
}
