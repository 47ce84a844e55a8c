//! S3, and storage that speaks its protocol.

use std::sync::Arc;
use std::time::Duration;

use rusty_s3::actions::{ListObjectsV2, ObjectIdentifier};
use rusty_s3::{Bucket, Credentials, S3Action, UrlStyle};
use ureq::http::{Method, Request};
use ureq::tls::{Certificate, PemItem, TlsConfig, parse_pem};
use ureq::{Agent, Error};
use url::Url;

use crate::object::MAX_BYTES;
use crate::store::{Answer, Engine, Failure, Objects};
use crate::{Address, Extras, credentials};

const TIMEOUT: Duration = Duration::from_secs(1);

/// No client waits for anything but a read, so the rest may take this many times as long.
const PATIENCE: u32 = 5;

/// How long a signature holds. It is also how far a clock may be behind.
const SIGNED_FOR: Duration = Duration::from_secs(900);

const PURGES: &str = "purges/";

pub struct S3 {
    agent: Agent,
    bucket: Bucket,
    prefix: String,
    credentials: Option<Credentials>,
    timeout: Duration,
}

pub fn address(
    url: &Url,
    extras: Extras<'_>,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<Address, String> {
    let is_plain = url.username().is_empty()
        && url.password().is_none()
        && url.port().is_none()
        && url.query().is_none();
    let name = url
        .host_str()
        .filter(|_| is_plain)
        .ok_or("it must be s3://BUCKET/PREFIX, with the server in \"endpoint\"")?;
    let prefix: String =
        url.path().split('/').filter(|part| !part.is_empty()).flat_map(|part| [part, "/"]).collect();
    if !prefix.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_./".contains(&byte)) {
        return Err("a prefix may have letters, digits and \"-_./\"".into());
    }
    let first = |given: Option<&str>, names: [&str; 2]| {
        given.map(Into::into).or_else(|| names.into_iter().find_map(variable))
    };
    let region = first(extras.region, ["AWS_REGION", "AWS_DEFAULT_REGION"]).unwrap_or("us-east-1".into());
    let endpoint = first(extras.endpoint, ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL"]);
    // AWS's certificates do not cover a name with dots.
    let style = if endpoint.is_some() || name.contains('.') { UrlStyle::Path } else { UrlStyle::VirtualHost };
    let endpoint = endpoint.unwrap_or(format!("https://s3.{region}.amazonaws.com"));
    let endpoint = Url::parse(&format!("{}/", endpoint.trim_end_matches('/'))).ok();
    let endpoint = endpoint.filter(|url| url.username().is_empty() && url.password().is_none());
    let bucket = endpoint.and_then(|url| Bucket::new(url, style, name.to_owned(), region).ok());
    let bucket = bucket.ok_or("its endpoint must be an http or https URL, with no credentials")?;

    let credentials = credentials::find(extras.credentials, variable)?;
    let warning = credentials.is_none().then_some("has no credentials, so its requests are anonymous");
    let (label, timeout) = (format!("{}{prefix}", bucket.base_url()), extras.timeout.unwrap_or(TIMEOUT));
    let agent = agent(extras.ca, bucket.base_url().scheme() == "https")?;
    Ok(Address {
        engine: Engine::S3(S3 { agent, bucket, prefix, credentials, timeout }),
        label,
        timeout,
        warning,
    })
}

#[expect(deprecated, reason = "ring has no post-quantum exchange, but aws-lc takes minutes to build")]
fn agent(ca: Option<Vec<u8>>, is_tls: bool) -> Result<Agent, String> {
    let certificate =
        |item| if let Ok(PemItem::Certificate(certificate)) = item { Some(certificate) } else { None };
    let roots: Vec<Certificate<'static>> = match ca {
        Some(pem) => parse_pem(&pem).filter_map(certificate).collect(),
        None if is_tls => rustls_native_certs::load_native_certs()
            .certs
            .iter()
            .map(|der| Certificate::from_der(der).to_owned())
            .collect(),
        None => Vec::new(),
    };
    if is_tls && roots.is_empty() {
        return Err("there is no certificate to trust".into());
    }
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls =
        TlsConfig::builder().root_certs(roots.into()).unversioned_rustls_crypto_provider(provider).build();
    let config =
        Agent::config_builder().tls_config(tls).proxy(None).max_redirects(0).http_status_as_error(false);
    Ok(config
        .max_idle_connections(32)
        .max_idle_connections_per_host(32)
        .user_agent("coldgate")
        .build()
        .into())
}

impl From<Error> for Failure {
    /// A signed URL must not reach a log, so only errors that cannot hold one are quoted.
    fn from(error: Error) -> Self {
        let reason = match error {
            Error::Timeout(_) => "it timed out".into(),
            Error::Io(_) | Error::Rustls(_) | Error::HostNotFound | Error::BodyExceedsLimit(_) => {
                error.to_string()
            }
            _ => "it gave no usable answer".into(),
        };
        Self { reason, is_refusal: matches!(error, Error::BodyExceedsLimit(_)) }
    }
}

impl S3 {
    /// `None` if there is no such object.
    fn send(&self, mut request: Request<&[u8]>, url: Url, patience: u32) -> Answer<Option<Vec<u8>>> {
        *request.uri_mut() = url.as_str().parse().map_err(|_| Error::BadUri(String::new()))?;
        let run = || {
            let timeout = Some(self.timeout * patience);
            self.agent.run(self.agent.configure_request(request.clone()).timeout_global(timeout).build())
        };
        // The server may have closed a kept connection.
        let mut response =
            run().or_else(|error| if matches!(error, Error::Io(_)) { run() } else { Err(error) })?;
        let body = response.body_mut().with_config().limit(MAX_BYTES as u64 + 1).read_to_vec()?;
        if response.status().is_success() {
            return Ok(Some(body));
        }
        match (response.status().as_u16(), error_code(&body).unwrap_or_default()) {
            (404, code) if code == "NoSuchKey" => Ok(None),
            (status, code) => Err(Failure::refusal(format!("it answered {status} {code}"))),
        }
    }

    /// Hands over the names that have this start, a page at a time.
    fn list(&self, start: &str, mut take: impl FnMut(Vec<String>) -> Answer<()>) -> Answer<()> {
        let mut token = None;
        loop {
            let mut action = self.bucket.list_objects_v2(self.credentials.as_ref());
            action.with_prefix([&self.prefix, start].concat());
            action.query_mut().remove("encoding-type");
            token.into_iter().for_each(|token: String| action.with_continuation_token(token));
            let body =
                self.send(request(Method::GET, &[]), action.sign(SIGNED_FOR), PATIENCE)?.unwrap_or_default();
            let page = ListObjectsV2::parse_response(&String::from_utf8_lossy(&body))
                .map_err(|_| Failure::refusal("its listing cannot be read".into()))?;
            take(
                page.contents
                    .iter()
                    .filter_map(|it| Some(it.key.strip_prefix(&self.prefix)?.into()))
                    .collect(),
            )?;
            token = page.next_continuation_token.filter(|token| !token.is_empty());
            if token.is_none() {
                return Ok(());
            }
        }
    }

    fn remove(&self, names: &[String]) -> Answer<()> {
        // One request may name this many.
        for names in names.chunks(1000) {
            let objects: Vec<_> =
                names.iter().map(|name| ObjectIdentifier::new([&*self.prefix, name].concat())).collect();
            let action = self.bucket.delete_objects(self.credentials.as_ref(), objects.iter());
            let (url, (body, digest)) = (action.sign(SIGNED_FOR), action.body_with_md5());
            let mut request = request(Method::POST, body.as_bytes());
            request.headers_mut().insert("Content-MD5", digest.parse().expect("base64 is a header value"));
            // Each object's own failure comes in an answer of 200.
            if let Some(code) = self.send(request, url, 4 * PATIENCE)?.and_then(|body| error_code(&body)) {
                return Err(Failure::refusal(format!("it answered {code} to a delete")));
            }
        }
        Ok(())
    }
}

/// The rest of an error may repeat the request and its credentials.
fn error_code(body: &[u8]) -> Option<String> {
    let text = String::from_utf8_lossy(body);
    Some(text.split_once("<Code>")?.1.chars().take_while(char::is_ascii_alphanumeric).take(40).collect())
}

fn request(method: Method, body: &[u8]) -> Request<&[u8]> {
    let mut request = Request::new(body);
    *request.method_mut() = method;
    request
}

impl Objects for S3 {
    fn get(&self, name: &str) -> Answer<Option<Vec<u8>>> {
        let url = self
            .bucket
            .get_object(self.credentials.as_ref(), &[&self.prefix, name].concat())
            .sign(SIGNED_FOR);
        self.send(request(Method::GET, &[]), url, 1)
    }

    fn put(&self, name: &str, bytes: &[u8], _: u64) -> Answer<()> {
        let url = self
            .bucket
            .put_object(self.credentials.as_ref(), &[&self.prefix, name].concat())
            .sign(SIGNED_FOR);
        self.send(request(Method::PUT, bytes), url, PATIENCE).map(drop)
    }

    fn remove_under(&self, starts: &[String]) -> Answer<()> {
        starts.iter().try_for_each(|start| self.list(start, |names| self.remove(&names)))
    }

    fn purge_ids(&self) -> Answer<Vec<String>> {
        let mut ids = Vec::new();
        self.list(PURGES, |names| {
            ids.extend(names.iter().filter_map(|name| Some(name.strip_prefix(PURGES)?.into())));
            Ok(())
        })?;
        Ok(ids)
    }

    fn get_purge(&self, id: &str) -> Answer<Option<Vec<u8>>> {
        self.get(&[PURGES, id].concat())
    }

    fn put_purge(&self, id: &str, bytes: &[u8]) -> Answer<()> {
        self.put(&[PURGES, id].concat(), bytes, u64::MAX)
    }

    fn remove_purges(&self, ids: &[String]) -> Answer<()> {
        self.remove(&ids.iter().map(|id| [PURGES, id].concat()).collect::<Vec<_>>())
    }
}
