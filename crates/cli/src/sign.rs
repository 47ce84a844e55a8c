//! `coldgate sign`: URLs for a location that has an `image_signing_key`.

use serde::Serialize;
use url::Position;

use crate::output::Output;
use crate::urls::{self, Scheme, Signer};
use crate::{Failure, list, units};

#[derive(clap::Args)]
pub struct Arguments {
    /// URLs or paths, or - for a list on standard input
    #[arg(required = true, value_name = "URL")]
    urls: Vec<String>,
    /// When they stop working: after a time such as 1h, or at @UNIX-SECONDS
    #[arg(long, value_name = "TIME", value_parser = expiry)]
    expires: Option<u64>,
    #[command(flatten)]
    scheme: Scheme,
}

#[derive(Serialize)]
struct Signed {
    url: String,
    signed: String,
    expires: Option<u64>,
}

pub fn run(arguments: &Arguments, output: Output) -> Result<(), Failure> {
    let (signer, expires) = (arguments.scheme.signer()?, arguments.expires);
    let urls = list::arguments(&arguments.urls)?;
    if urls.is_empty() {
        return Err(Failure::File("standard input holds no URL".into()));
    }
    let sign = |url: String| match sign(&signer, &url, expires) {
        Ok(signed) => Ok(Signed { url, signed, expires }),
        Err(reason) => Err(Failure::Usage(format!("{url}: {reason}"))),
    };
    let all = urls.into_iter().map(sign).collect::<Result<Vec<_>, _>>()?;
    output.print(&all, || all.iter().flat_map(|one| [&*one.signed, "\n"]).collect())
}

/// Signs what a browser would send.
fn sign(signer: &Signer<'_>, text: &str, expires: Option<u64>) -> Result<String, String> {
    if text.contains('#') {
        return Err("a browser sends nothing from # on: write it as %23".into());
    }
    if text.starts_with('/') && !text.starts_with("//") {
        return signer.sign(&urls::parse(&format!("http://host{text}"))?[Position::BeforePath..], expires);
    }
    let url = urls::parse(text).map_err(|reason| reason + ", or a path that starts with one /")?;
    signer.sign(url.as_str(), expires)
}

fn expiry(text: &str) -> Result<u64, String> {
    match text.strip_prefix('@') {
        Some(time) => time.parse().map_err(|_| "expected Unix seconds after @".into()),
        None if text.len() >= 10 && text.parse::<u64>().is_ok() => {
            Err(format!("for a Unix time, write @{text}"))
        }
        None => Ok(units::unix_time() + units::duration(text)?.as_secs()),
    }
}
