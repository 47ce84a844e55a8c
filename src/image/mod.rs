//! Image locations: from a URL to a source, to a job for the pool, to a response that proxy_cache stores.

mod budget;
mod fetch;
mod file;
mod guard;
mod headers;
mod job;
mod key;
mod lifetime;
mod making;
mod order;
mod preset;
mod problem;
mod reader;
mod response;
mod shared;
mod sharer;
mod source;

use std::rc::Rc;

use coldgate_imaging::Settings;

pub use self::budget::ZONE_BYTES;
pub use self::fetch::locate;
pub use self::job::{reserved_memory, send, start_pool, stop_pool};
pub use self::order::{Order, Progress, Turn};
pub use self::preset::Preset;
pub use self::reader::{Reader, Wish};
pub use self::response::{Made, Previous};
use crate::cluster;
use crate::nginx::Tls;

/// Where a location's own sources come from.
#[derive(Clone, Copy, PartialEq)]
pub enum Supply {
    Proxy,
    Files,
}

/// A location's `image_transform` and its companions.
pub struct Rule {
    pub supply: Supply,
    pub reader: Rc<Reader>,
    pub settings: Settings,
    /// [`Settings::fingerprint`].
    pub fingerprint: String,
    pub max_bytes: u64,
    /// In milliseconds.
    pub timeout: u64,
    /// In seconds.
    pub cache_valid: u64,
    /// In percent.
    pub ttl_jitter: f64,
    pub degrades: bool,
    /// For the hosts of `image_allow_host`.
    pub tls: Option<Tls>,
    /// Whether `auth_basic` or `auth_request` guards it.
    pub authenticated: bool,
    pub cluster: Option<cluster::Rule>,
}
