//! Requests to the operator's server, or to each of its replicas.

mod answer;

use std::io::{self, Read};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use ureq::config::Config;
use ureq::http::{HeaderName, HeaderValue, Method, Request, Response, Uri};
use ureq::tls::{Certificate, TlsConfig};
use ureq::unversioned::resolver::{DefaultResolver, ResolvedSocketAddrs, Resolver};
use ureq::unversioned::transport::{DefaultConnector, NextTimeout};
use ureq::{Agent, Body};

pub use self::answer::{Answer, Served};
use crate::{units, urls};

/// What browsers send. nginx keeps a copy for each spelling of a header that `Vary` names.
const ENCODINGS: &str = "gzip, deflate, br, zstd";

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Verifies by the system's certificates, or by those of `SSL_CERT_FILE` or `SSL_CERT_DIR`.
#[expect(deprecated, reason = "ring has no post-quantum exchange, but aws-lc takes minutes to build")]
static TLS: LazyLock<TlsConfig> = LazyLock::new(|| {
    let roots = rustls_native_certs::load_native_certs().certs;
    TlsConfig::builder()
        .root_certs(roots.iter().map(|der| Certificate::from_der(der).to_owned()).into())
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()))
        .build()
});

#[derive(clap::Args)]
#[command(next_help_heading = "Connection")]
pub struct Server {
    /// Connect to this address, such as 10.0.0.5:8080, and keep the URL's Host. Repeat it for each replica
    #[arg(long = "replica", value_name = "ADDRESS", value_delimiter = ',', value_parser = replica)]
    replicas: Vec<Uri>,
    /// A header for every request, as 'Name: value'
    #[arg(short = 'H', long = "header", value_name = "HEADER", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// The longest that one request may take [default: 1m, and for purge 10m]
    #[arg(long, value_name = "TIME", value_parser = units::duration)]
    timeout: Option<Duration>,
}

/// One connection, or one for each host.
pub struct Client<'s> {
    server: &'s Server,
    replica: Option<&'s Uri>,
    agent: Agent,
    timeout: Duration,
}

impl Server {
    /// Without `--replica` there is one, at each URL's own host.
    pub fn replica_count(&self) -> usize {
        self.replicas.len().max(1)
    }

    pub fn replica_name(&self, replica: usize) -> Option<String> {
        self.replicas.get(replica).and_then(Uri::authority).map(ToString::to_string)
    }

    /// Differs with all that can make a request reach another cache entry.
    pub fn identity(&self, replica: usize) -> String {
        let host = self.headers.iter().find(|(name, _)| name == "host");
        format!("{:?} {host:?}", self.replica_name(replica))
    }

    pub fn client(&self, replica: usize) -> Client<'_> {
        self.connect(self.replicas.get(replica), 0)
    }

    /// One for each replica.
    pub fn clients(&self) -> Vec<Client<'_>> {
        (0..self.replica_count()).map(|replica| self.client(replica)).collect()
    }

    /// Reads a document from its own host, which need not be one of the replicas.
    pub fn download(&self, url: &str) -> Result<impl Read + use<>, String> {
        self.connect(None, 5).open(url)
    }

    fn connect<'s>(&'s self, replica: Option<&'s Uri>, redirects: u32) -> Client<'s> {
        let config = Agent::config_builder()
            .http_status_as_error(false)
            .max_redirects(redirects)
            // A proxy would answer from a cache of its own, or add its own delays.
            .proxy(None)
            .timeout_connect(Some(CONNECT_TIMEOUT))
            .user_agent(concat!("coldgate/", env!("CARGO_PKG_VERSION")))
            .tls_config(TLS.clone())
            .build();
        let agent = Agent::with_parts(config, DefaultConnector::new(), Towards(replica.cloned()));
        Client { server: self, replica, agent, timeout: Duration::from_secs(60) }
    }
}

impl Client<'_> {
    /// Unless `--timeout` is given.
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Asks as a browser would, but yields to browsers at the gate.
    pub fn get(&self, url: &str, accept: &str) -> Result<Answer, String> {
        self.ask(
            Method::GET,
            url,
            &[("accept", accept), ("accept-encoding", ENCODINGS), ("x-priority", "low")],
        )
    }

    pub fn ask(&self, method: Method, url: &str, headers: &[(&'static str, &str)]) -> Result<Answer, String> {
        let started = Instant::now();
        Answer::read(self.send(method, url, headers)?, started)
    }

    /// The body of a 200.
    pub fn open(&self, url: &str) -> Result<impl Read + use<>, String> {
        let response = self.send(Method::GET, url, &[])?;
        if response.status() == 200 {
            Ok(response.into_body().into_reader())
        } else {
            Err(response.status().to_string())
        }
    }

    fn send(
        &self,
        method: Method,
        url: &str,
        headers: &[(&'static str, &str)],
    ) -> Result<Response<Body>, String> {
        let url = match self.replica.and_then(Uri::scheme_str).zip(url.split_once(':')) {
            Some((scheme, (_, rest))) => format!("{scheme}:{rest}"),
            None => url.into(),
        };
        let mut request = Request::builder().method(&method).uri(url);
        for &(name, value) in headers {
            if self.server.headers.iter().all(|(given, _)| given != name) {
                request = request.header(name, value);
            }
        }
        for (name, value) in &self.server.headers {
            request = request.header(name, value);
        }
        let timeout = Some(self.server.timeout.unwrap_or(self.timeout));
        let empty = || ureq::SendBody::from_owned_reader(io::empty());
        // Without a length, an empty body would be sent in chunks.
        let request = match method {
            Method::GET => request.body(ureq::SendBody::none()),
            _ => request.header("content-length", 0).body(empty()),
        };
        let request = self.agent.configure_request(request.map_err(|error| error.to_string())?);
        self.agent.run(request.timeout_global(timeout).build()).map_err(|error| match error {
            ureq::Error::Io(error) => error.to_string(),
            error => error.to_string(),
        })
    }
}

/// Resolves every name as a replica's, so that `Host` and the TLS name stay those of the URL.
#[derive(Debug)]
struct Towards(Option<Uri>);

impl Resolver for Towards {
    fn resolve(
        &self,
        uri: &Uri,
        config: &Config,
        timeout: NextTimeout,
    ) -> Result<ResolvedSocketAddrs, ureq::Error> {
        DefaultResolver::default().resolve(self.0.as_ref().unwrap_or(uri), config, timeout)
    }
}

fn replica(text: &str) -> Result<Uri, String> {
    let text = text.trim();
    let url = urls::parse(&if text.contains("://") { text.into() } else { format!("http://{text}") })?;
    match urls::split(url.as_str()) {
        (site, "/") => site.parse().map_err(|error| format!("{error}")),
        _ => Err("expected an address with no path".into()),
    }
}

fn header(text: &str) -> Result<(HeaderName, HeaderValue), &'static str> {
    let parts = text.split_once(':');
    let parsed =
        parts.and_then(|(name, value)| Some((name.trim().parse().ok()?, value.trim().parse().ok()?)));
    parsed.ok_or("expected 'Name: value'")
}
