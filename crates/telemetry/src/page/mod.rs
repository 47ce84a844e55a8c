//! The status page: one document that asks for nothing but its own URL, as JSON.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::Reply;

const STYLE: &str = include_str!("style.css");
const SCRIPT: &str = concat!(include_str!("charts.js"), include_str!("page.js"));

static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] = [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(Sha256::digest(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
    )
});

pub(crate) fn reply() -> Reply {
    let page = format!(include_str!("page.html"), style = STYLE, script = SCRIPT);
    Reply::new("text/html; charset=utf-8", page).with("Content-Security-Policy", &POLICY)
}
