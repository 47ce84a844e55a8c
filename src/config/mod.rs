//! The configuration: what the directives say, and the [`Plan`] that a location makes of it.

mod directives;
mod plan;

use std::cell::{Cell, OnceCell, RefCell};
use std::num::NonZeroUsize;
use std::rc::Rc;

use coldgate_imaging::{Format, Quality};

pub use self::directives::DIRECTIVES;
pub use self::plan::{Plan, merge};
use crate::gate::Zone;
use crate::image::Origin;
use crate::nginx::log::Level;
use crate::nginx::{Conf, SharedFlags, Template, Upstreams};

/// What holds for all of `http`.
#[derive(Default)]
pub struct MainConf {
    pub zones: RefCell<Vec<Rc<Zone>>>,
    /// `None` is `auto`.
    pub image_threads: OnceCell<Option<NonZeroUsize>>,
    pub has_images: Cell<bool>,
    /// The cores that nginx may use, counted before `worker_cpu_affinity` pins a worker to one.
    pub cores: OnceCell<NonZeroUsize>,
    /// Whether any of the module's directives has been read.
    used: Cell<bool>,
    upstreams: OnceCell<Upstreams>,
    flags: SharedFlags,
    last_checks: RefCell<Vec<Check>>,
}

/// Gives the message if something is wrong.
type Check = Box<dyn FnOnce(&Conf) -> Option<String>>;

impl MainConf {
    /// If not, the module leaves nginx exactly as it is.
    pub fn is_used(&self) -> bool {
        self.used.get()
    }
}

/// Runs once `http` has been read, before its blocks are merged.
pub fn prepare(conf: &Conf) -> Result<(), String> {
    let main = conf.main();
    if main.is_used() {
        main.upstreams.get_or_init(|| Upstreams::discover(conf));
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

/// Declares the settings of a block, each unset until written or inherited.
macro_rules! location_conf {
    ($($name:ident: $type:ty,)*) => {
        /// What holds for one block.
        #[derive(Default)]
        pub struct LocationConf {
            $($name: OnceCell<$type>,)*
            plan: OnceCell<Plan>,
        }

        impl LocationConf {
            fn inherit(&self, parent: &Self) {
                $(if let Some(value) = parent.$name.get() {
                    self.$name.get_or_init(|| Clone::clone(value));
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
    image_transform: Placed<Option<Origin>>,
    image_formats: Vec<Format>,
    image_quality: Quality,
    image_max_bytes: u64,
    image_max_pixels: u64,
    image_timeout: u64,
    image_cache_valid: u64,
}

impl LocationConf {
    /// What the module does in this location, if anything.
    pub fn plan(&self) -> Option<&Plan> {
        self.plan.get()
    }
}
