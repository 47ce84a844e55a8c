//! How the server reads image URLs, and the key that it wants them signed with.

use coldgate_imaging::{Dialect, Link, SigningKey};
use url::Url;

use crate::{Failure, secret, units};

/// How long a URL that is signed for one request is good for, allowing for a server's clock.
const ONE_REQUEST_SECONDS: u64 = 3600;

#[derive(clap::Args)]
#[command(next_help_heading = "Image URLs")]
pub struct Scheme {
    /// The location's image_dialect: native, keenpix, next or imgproxy
    #[arg(long, default_value = "native")]
    dialect: Dialect,
    /// The location's prefix, such as /img/
    #[arg(long, value_name = "PREFIX", value_parser = prefix)]
    pub location: Option<String>,
    /// The secret of an image_signing_key, or file:PATH [default: $COLDGATE_SECRET]
    #[arg(long)]
    secret: Option<String>,
    /// That key's ID, in place of the URL's own kid
    #[arg(long, value_name = "ID")]
    kid: Option<String>,
}

/// For commands that sign only if they are told to: where no signature is wanted, one would make another key.
#[derive(clap::Args)]
pub struct Signing {
    #[command(flatten)]
    pub scheme: Scheme,
    /// Sign each request; --secret implies this
    #[arg(long)]
    sign: bool,
}

pub struct Signer<'a> {
    scheme: &'a Scheme,
    key: SigningKey,
}

impl Scheme {
    /// The scheme and host of a URL, if it has them, and the rest.
    pub fn link<'u>(&self, url: &'u str) -> Result<(&'u str, Link), String> {
        let (site, target) = split(url);
        let link = Link::new(self.dialect, self.location.as_deref().unwrap_or_default(), target);
        Ok((site, link.map_err(|rejection| rejection.text)?))
    }

    /// As [`masked`]. An imgproxy URL keeps only its options and a plain source: the rest may be secret.
    pub fn masked(&self, url: &str) -> String {
        let url = masked(url);
        if self.dialect != Dialect::Imgproxy {
            return url;
        }
        let (site, target) = split(&url);
        let mut parts = target.split('/');
        let options: String = parts
            .by_ref()
            .take_while(|&part| part != "plain")
            .filter(|part| part.contains(':'))
            .flat_map(|part| ["/", part])
            .collect();
        let source = parts.collect::<Vec<_>>().join("/");
        format!(
            "{site}/…{options}/{}",
            if source.is_empty() { "…".into() } else { format!("plain/{source}") }
        )
    }

    pub fn signer(&self) -> Result<Signer<'_>, Failure> {
        let secret = secret::read(self.secret.as_deref(), "--secret", "COLDGATE_SECRET")?;
        let key = SigningKey::new(self.kid.as_deref().unwrap_or("--secret"), &secret, self.dialect);
        Ok(Signer { scheme: self, key: key.map_err(Failure::Usage)? })
    }
}

impl Signing {
    pub fn signer(&self) -> Result<Option<Signer<'_>>, Failure> {
        (self.sign || self.scheme.secret.is_some()).then(|| self.scheme.signer()).transpose()
    }
}

impl Signer<'_> {
    pub fn sign(&self, url: &str, expires: Option<u64>) -> Result<String, String> {
        let (site, link) = self.scheme.link(url)?;
        let link = link.signed(&self.key, self.scheme.kid.as_deref(), expires);
        Ok(format!("{site}{}", link.map_err(|rejection| rejection.text)?))
    }

    /// A URL that has an expiry gets a new one.
    pub fn sign_for_now(&self, url: &str) -> Result<String, String> {
        let expires = self.scheme.link(url)?.1.expires();
        self.sign(url, expires.then(|| units::unix_time() + ONE_REQUEST_SECONDS))
    }
}

/// A URL without the secrets in its query, or in that of a source that its path holds.
pub fn masked(url: &str) -> String {
    let mut url = coldgate_telemetry::masked(url);
    let path = url.find('?').unwrap_or(url.len());
    if let Some(at) = url[..path].to_ascii_uppercase().find("%3F") {
        url.replace_range(at + "%3F".len()..path, "…");
    }
    url
}

/// An http(s) URL, escaped as a browser would send it.
pub fn parse(text: &str) -> Result<Url, String> {
    checked(Url::parse(text).map_err(|error| format!("expected an http or https URL: {error}"))?)
}

pub fn checked(mut url: Url) -> Result<Url, String> {
    if !matches!(url.scheme(), "http" | "https") {
        return Err("expected a URL that starts with http:// or https://".into());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a URL cannot hold a user name or password: use --header".into());
    }
    url.set_fragment(None);
    Ok(url)
}

/// A path, or the text of a parsed URL, as what comes before the path and the rest.
pub fn split(url: &str) -> (&str, &str) {
    let path = url.match_indices('/').nth(if url.starts_with('/') { 0 } else { 2 });
    url.split_at(path.map_or(url.len(), |(at, _)| at))
}

fn prefix(text: &str) -> Result<String, &'static str> {
    if text.starts_with('/') { Ok(text.into()) } else { Err("expected a path that starts with /") }
}
