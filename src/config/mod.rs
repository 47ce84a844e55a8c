//! The configuration: what the directives say, and the [`Plan`] that a location makes of it.

mod cluster_directives;
mod directives;
mod image_directives;
mod image_plan;
mod plan;
mod service_directives;
mod words;

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::Arc;

use coldgate_admission::disks::Disks;
use coldgate_admission::origins::Breaker;
use coldgate_admission::retry::Retry;
use coldgate_imaging::{Dialect, Effort, Format, Params, Quality, SourceParams, Watermark};

use coldgate_store::{Leases, Store};

pub use self::directives::DIRECTIVES;
pub use self::plan::{Plan, merge};
use crate::cluster::{Cluster, Counts};
use crate::gate::Zone;
use crate::image::{Preset, Reader, Supply};
use crate::meter::Meter;
use crate::nginx::log::Level;
use crate::nginx::{Conf, Guards, SharedFlags, SharedZone, Template, Tls, Upstreams, wakeup};
use crate::purge::{self, Sites};
use crate::service::Service;

/// What holds for all of `http`.
#[derive(Default)]
pub struct MainConf {
    pub zones: RefCell<Vec<Rc<Zone>>>,
    /// `None` is `auto`.
    pub image_threads: OnceCell<Option<NonZeroUsize>>,
    /// In bytes. `None` is `auto`.
    pub image_memory: OnceCell<Option<u64>>,
    /// The memory of `image_memory`'s ledger, if any location transforms images.
    pub ledger: OnceCell<SharedZone>,
    /// The cores that nginx may use, counted before `worker_cpu_affinity` pins a worker to one.
    pub cores: OnceCell<NonZeroUsize>,
    /// The memory of the retry budgets and breakers, if any location has either.
    pub origins: OnceCell<Rc<SharedZone>>,
    /// The meter of the module's locations that have no gate, if there are any.
    pub ungated: OnceCell<Rc<Meter>>,
    pub sites: RefCell<Sites>,
    pub cluster: Cluster,
    /// Set if any shared store is named.
    pub store_counts: OnceCell<Counts>,
    /// Whether any of the module's directives has been read.
    used: Cell<bool>,
    upstreams: OnceCell<Upstreams>,
    flags: SharedFlags,
    common: OnceCell<Common>,
    /// By the file of certificates that each trusts. Reading one is slow.
    tls: RefCell<BTreeMap<Vec<u8>, Option<Tls>>>,
    last_checks: RefCell<Vec<Check>>,
}

/// The shared memory that every configuration has, so that old workers are ready for what a reload adds.
pub struct Common {
    pub purges: SharedZone,
    pub disks: SharedZone,
}

/// Gives the message if something is wrong.
type Check = Box<dyn FnOnce(&Conf) -> Option<String>>;

impl MainConf {
    /// If not, the module leaves nginx exactly as it is.
    pub fn is_used(&self) -> bool {
        self.used.get()
    }

    /// Call it only if the module `is_used`.
    pub fn common(&self) -> &Common {
        self.common.get().expect("the module is in use")
    }
}

/// Runs once `http` has been read, before its blocks are merged.
pub fn prepare(conf: &Conf) -> Result<(), String> {
    let main = conf.main();
    if main.is_used() {
        main.upstreams.get_or_init(|| Upstreams::discover(conf));
        wakeup::create().map_err(|error| format!("eventfd() failed ({error})"))?;
        let common = Common {
            purges: SharedZone::with_room(conf, "coldgate:purges", purge::NEWS_BYTES)?,
            disks: SharedZone::with_room(conf, "coldgate:disks", Disks::BYTES)?,
        };
        main.common.get_or_init(|| common);
        // This follows the cgroup's CPU quota, v1 or v2.
        main.cores.get_or_init(|| std::thread::available_parallelism().unwrap_or(NonZeroUsize::MIN));
    }
    Ok(())
}

/// Runs once every module has merged every block.
pub fn finish(conf: &Conf) -> Result<(), String> {
    conf.main().last_checks.take().into_iter().find_map(|check| check(conf)).map_or(Ok(()), Err)
}

/// A directive's value, with the file and line for a message about it.
#[derive(Clone)]
struct Placed<T> {
    value: T,
    place: String,
}

/// The arguments of `limit_cold`.
#[derive(Clone)]
struct LimitCold {
    zone: String,
    tenant: Option<Template>,
    priority: Option<Template>,
}

/// Declares the settings of a block, each unset until written or inherited. Those after the semicolon may be
/// written many times, and are inherited by a block that writes none.
macro_rules! location_conf {
    ($($name:ident: $type:ty,)*; $($list:ident: $item:ty,)*) => {
        /// What holds for one block.
        #[derive(Default)]
        pub struct LocationConf {
            $($name: OnceCell<$type>,)*
            $($list: RefCell<Vec<$item>>,)*
            /// A directive written in this very block that does nothing without `limit_cold`.
            needs_gate: OnceCell<Placed<&'static str>>,
            service: OnceCell<Placed<Service>>,
            plan: OnceCell<Plan>,
            reader: OnceCell<Rc<Reader>>,
            access: OnceCell<Access>,
        }

        impl LocationConf {
            fn inherit(&self, parent: &Self) {
                $(if let Some(value) = parent.$name.get() {
                    self.$name.get_or_init(|| Clone::clone(value));
                })*
                $(if self.$list.borrow().is_empty() {
                    self.$list.replace(parent.$list.borrow().clone());
                })*
            }
        }
    };
}

location_conf! {
    limit_cold: Placed<Option<LimitCold>>,
    dry_run: bool,
    status: u16,
    log_level: Level,
    retry_after: u64,
    message: Rc<str>,
    share_authorized: bool,
    grace: Option<u64>,
    ttl_jitter: f64,
    early_refresh: bool,
    retry: Option<Retry>,
    breaker: Option<Breaker>,
    image_transform: Placed<Option<Supply>>,
    image_formats: Vec<Format>,
    image_quality: Quality,
    image_effort: Effort,
    image_max_bytes: u64,
    image_max_pixels: u64,
    image_timeout: u64,
    image_cache_valid: u64,
    image_dialect: Dialect,
    image_options: Option<Rc<Preset>>,
    image_widths: Vec<u32>,
    image_params: Params,
    image_source_params: SourceParams,
    image_watermark: Option<Arc<Watermark>>,
    image_degrade: bool,
    image_lease: Placed<Option<Arc<Leases>>>,
    ;
    image_signing_keys: Placed<Option<(String, Vec<u8>)>>,
    image_hosts: Placed<Option<(String, bool)>>,
    image_stores: Placed<Option<Arc<Store>>>,
}

impl LocationConf {
    /// What the module does in this location, if anything.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.get()
    }

    /// The handler for operators that it has instead, if any.
    pub fn service(&self) -> Option<&Service> {
        self.service.get().map(|service| &service.value)
    }

    /// How its URLs are read. Every block has one, provided that the module is used anywhere.
    pub fn reader(&self) -> Option<&Rc<Reader>> {
        self.reader.get()
    }

    /// As with `reader`.
    pub fn access(&self) -> Option<&Access> {
        self.access.get()
    }
}

/// Who may enter a block.
pub struct Access {
    pub guards: Guards,
    /// Whether it is `location /` itself, and neither `internal` nor a clause in it.
    pub is_catch_all: bool,
}
