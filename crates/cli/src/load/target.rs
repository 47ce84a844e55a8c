//! The server under test, and the URLs that it is asked for.

use std::thread;
use std::time::Duration;

use serde::Serialize;

use super::Arguments;
use super::metrics::Metrics;
use crate::http::{Answer, Client};
use crate::urls::{self, Signer};
use crate::{Failure, settings};

/// nginx counts a fill just after it has sent the last byte.
const COUNTED_WITHIN: Duration = Duration::from_millis(50);

pub struct Target<'a> {
    pub arguments: &'a Arguments,
    pub signer: Option<Signer<'a>>,
    /// A connection to each replica, for all that is done one request at a time.
    pub clients: Vec<Client<'a>>,
    metrics_url: Option<String>,
}

/// One of the operator's URLs, as its first replica serves it from the cache.
#[derive(Clone, Serialize)]
pub struct Fixture {
    #[serde(skip)]
    pub url: String,
    /// Without its secrets, since a report is passed around.
    #[serde(rename = "url")]
    pub shown: String,
    pub media_type: String,
    pub bytes: u64,
    pub hit_ms: f64,
    /// How cold keys are made of it, and how they are known to be cold.
    pub cold_keys: Option<String>,
    /// One cold request, with the test doing nothing else.
    pub cold_ms: Option<f64>,
    /// Whether two requests give the same bytes.
    #[serde(skip)]
    pub is_steady: bool,
    /// Unless its headers say otherwise.
    pub is_cached: bool,
}

impl<'a> Target<'a> {
    pub fn new(arguments: &'a Arguments) -> Result<Self, Failure> {
        let (signer, clients) = (arguments.signing.signer()?, arguments.server.clients());
        let named = arguments.metrics.as_deref();
        let url = arguments.urls[0].join(named.unwrap_or("/metrics")).map_err(|error| error.to_string());
        let url =
            url.and_then(urls::checked).map_err(|reason| Failure::Usage(format!("--metrics: {reason}")))?;
        let error = clients.iter().find_map(|client| Metrics::fetch(client, url.as_str()).err());
        if let Some(error) = error.as_ref().filter(|_| named.is_some()) {
            return Err(Failure::Server(format!("{}: {error}", urls::masked(url.as_str()))));
        }
        Ok(Self { arguments, signer, clients, metrics_url: error.is_none().then(|| url.into()) })
    }

    pub fn ask(&self, client: &Client<'_>, url: &str) -> Result<Answer, String> {
        let signed = self.signer.as_ref().map(|signer| signer.sign_for_now(url)).transpose()?;
        client.get(signed.as_deref().unwrap_or(url), settings::accept(self.arguments.format))
    }

    /// An answer that is not good is an error too.
    pub fn get(&self, replica: usize, url: &str) -> Result<Answer, String> {
        let answer = self.ask(&self.clients[replica], url)?;
        if answer.is_good() { Ok(answer) } else { Err(answer.complaint()) }
    }

    /// Puts a URL into every replica's cache. Also gives the `Server` header.
    pub fn warm(&self, url: &str) -> Result<(Fixture, Option<String>), Failure> {
        let shown = self.arguments.signing.scheme.masked(url);
        let get = |replica| {
            let at = self
                .arguments
                .server
                .replica_name(replica)
                .map(|name| format!(" at {name}"))
                .unwrap_or_default();
            self.get(replica, url).map_err(|error| Failure::Server(format!("{shown}{at}: {error}")))
        };
        (0..self.clients.len()).try_for_each(|replica| get(replica).map(drop))?;
        let (first, second) = (get(0)?, get(0)?);
        let fixture = Fixture {
            url: url.into(),
            shown,
            media_type: second.media_type().into(),
            bytes: second.bytes,
            hit_ms: first.millis.min(second.millis),
            cold_keys: None,
            cold_ms: None,
            is_steady: first.digest == second.digest,
            is_cached: second.served().is_none_or(|served| !served.is_work()),
        };
        Ok((fixture, second.header("server").map(String::from)))
    }

    /// Each replica's.
    pub fn metrics(&self) -> Option<Vec<Metrics>> {
        let url = self.metrics_url.as_ref()?;
        thread::sleep(COUNTED_WITHIN);
        self.clients.iter().map(|client| Metrics::fetch(client, url).ok()).collect()
    }
}
