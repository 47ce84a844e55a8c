//! Where a store is, and how to get in.

use std::time::Duration;

use url::Url;

use crate::store::{Engine, Kind};
use crate::{s3, valkey};

/// What a directive may say besides its URL, with the files that it names already read.
#[derive(Default)]
pub struct Extras<'a> {
    /// For S3.
    pub endpoint: Option<&'a str>,
    /// For S3.
    pub region: Option<&'a str>,
    /// For Valkey, `PASSWORD` or `USER PASSWORD`. For S3, an AWS credentials file.
    pub credentials: Option<String>,
    /// The certificates to trust in place of the system's, as PEM.
    pub ca: Option<Vec<u8>>,
    /// For each request.
    pub timeout: Option<Duration>,
}

/// A store that has not been connected to. It can be made before a fork, and has no `Debug`, since it holds secrets.
pub struct Address {
    pub(crate) engine: Engine,
    /// Its URL without any secret.
    pub label: String,
    /// The longest that one read may take.
    pub timeout: Duration,
    /// Something that the operator should know.
    pub warning: Option<&'static str>,
}

impl Address {
    /// `variable` reads the environment. No message holds a secret.
    pub fn new(
        url: &str,
        extras: Extras<'_>,
        variable: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Self, String> {
        let parsed = Url::parse(url).map_err(|_| "it is no URL; escape a password's special characters")?;
        let variable =
            |name: &str| variable(name).map(|value| value.trim().into()).filter(|it: &String| !it.is_empty());
        match parsed.scheme() {
            "redis" | "rediss" | "valkey" | "valkeys" | "unix"
                if extras.endpoint.or(extras.region).is_some() =>
            {
                Err("\"endpoint\" and \"region\" are for S3".into())
            }
            "redis" | "rediss" | "valkey" | "valkeys" | "unix" => valkey::address(parsed, extras),
            "s3" => s3::address(&parsed, extras, &variable),
            _ => Err("it must start with redis://, rediss://, unix:// or s3://".into()),
        }
    }

    /// Which engine it is.
    pub fn kind(&self) -> Kind {
        self.engine.kind()
    }
}

/// A URL as it was typed, without what may be a password.
pub fn redacted(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |at| at + 3));
    let rest = rest.rsplit_once('@').map_or(rest, |(_, host)| host);
    format!("{scheme}{}", rest.split(['?', '#']).next().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn label(url: &str, extras: Extras<'_>) -> Result<String, String> {
        let variable = |name: &str| (name == "AWS_REGION").then(|| "eu-west-1\n".into());
        Address::new(url, extras, &variable).map(|address| address.label)
    }

    #[test]
    fn a_label_says_where_and_holds_no_secret() {
        let local = || Extras { endpoint: Some("http://127.0.0.1:9000"), ..Extras::default() };
        for (url, extras, wanted) in [
            ("redis://me:p%40ss@cache/2", Extras::default(), "redis://cache:6379/2"),
            ("valkey://cache:6379", Extras::default(), "redis://cache:6379/0"),
            ("unix:///run/valkey.sock?pass=secret", Extras::default(), "redis:///run/valkey.sock/0"),
            ("s3://shop", Extras::default(), "https://shop.s3.eu-west-1.amazonaws.com/"),
            ("s3://shop.example/a/", Extras::default(), "https://s3.eu-west-1.amazonaws.com/shop.example/a/"),
            ("s3://shop//a/b", local(), "http://127.0.0.1:9000/shop/a/b/"),
        ] {
            assert_eq!(label(url, extras).as_deref(), Ok(wanted));
        }
    }

    #[test]
    fn a_mistake_is_named_without_the_secret() {
        for url in [
            "redis://:se/cret@cache",
            "http://me:secret@cache",
            "s3://id:secret@shop",
            "cache:6379",
            "s3://a/b c",
        ] {
            let message = label(url, Extras::default()).unwrap_err() + &redacted(url);
            assert!(!message.contains("cret"), "{message}");
        }
    }
}
