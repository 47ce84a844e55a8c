//! The parts of the configuration that a purge must ask about.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use crate::image::Supply;
use crate::nginx::{Block, Caching};
use crate::purge::entry::Entry;
use crate::purge::regex::may_match_under;
use crate::purge::target::Target;

/// How requests get into a location.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Prefix,
    Exact,
    Regex,
    /// By `try_files`, `error_page` or an `if`, which a probe does not follow.
    Hidden,
}

/// One of the module's locations that has a cache.
pub struct Site {
    pub block: Block,
    pub name: String,
    pub reach: Reach,
    pub caching: Caching,
    pub supply: Option<Supply>,
    /// Whether its URLs carry the paths of their sources.
    pub carries_paths: bool,
}

pub(super) struct Server {
    /// `None` is a regular expression.
    names: Vec<Option<String>>,
    pub sites: Vec<Site>,
    locations: OnceCell<Vec<(String, Block)>>,
}

impl Server {
    fn is_named(&self, host: &str) -> bool {
        self.names.iter().flatten().any(|name| match (name.strip_suffix('*'), name.trim_start_matches('*')) {
            (Some(start), _) => host.starts_with(start),
            (_, end) if end.starts_with('.') => host.ends_with(end) || host == &name[1..],
            _ => host == name,
        })
    }

    fn may_take_any_name(&self) -> bool {
        self.names.iter().any(|name| matches!(name.as_deref(), None | Some("" | "_")))
    }

    /// All of them by name, be they sites or not.
    pub fn locations(&self) -> &[(String, Block)] {
        let all = || self.sites[0].block.whole_server().locations().into_iter();
        self.locations.get_or_init(|| all().map(|block| (block.name(), block)).collect())
    }

    /// The locations that the target's path may choose, but for those that lie under a prefix.
    pub fn first_locations(&self, target: &Target) -> impl Iterator<Item = Block> {
        let path = target.path();
        let by_name = self.locations().iter().filter(|(name, block)| match block.is_exact() {
            true => *name == path && !target.is_prefix,
            false => !block.is_regex() && path.starts_with(name),
        });
        let by_name = by_name.max_by_key(|(name, block)| (name.len(), block.is_exact()));
        let by_regex = self
            .locations()
            .iter()
            .filter(move |(name, block)| block.is_regex() && may_match_under(name, &path));
        by_regex.chain(by_name).map(|(_, block)| *block)
    }
}

/// Every [`Site`], by server.
#[derive(Default)]
pub struct Sites {
    pub(super) servers: Vec<Server>,
    /// For [`Entry::read`].
    pub prefixes: Vec<String>,
}

impl Sites {
    /// Call it for one server after another.
    pub fn add(&mut self, site: Site, server_names: impl FnOnce() -> Vec<Option<String>>) {
        if site.supply == Some(Supply::Proxy)
            && site.reach != Reach::Regex
            && !self.prefixes.contains(&site.name)
        {
            self.prefixes.push(site.name.clone());
        }
        match self.servers.last_mut().filter(|last| last.sites[0].block.shares_server_with(site.block)) {
            Some(server) => server.sites.push(site),
            None => self.servers.push(Server {
                names: server_names(),
                sites: vec![site],
                locations: OnceCell::new(),
            }),
        }
    }

    /// Reads a key as a walk would.
    pub fn entry(&self, cache: u64, key: &[u8]) -> Entry {
        Entry::read(cache, key, &self.prefixes)
    }

    /// The numbers of the servers that may be asked for `host`. `None` is any.
    pub(super) fn servers_for(&self, host: Option<&str>) -> Vec<usize> {
        let is_named = |server: &Server| host.is_some_and(|host| server.is_named(host));
        let is_known = self.servers.iter().any(is_named);
        let is_asked = |server: &Server| !is_known || is_named(server) || server.may_take_any_name();
        (0..self.servers.len()).filter(|&at| is_asked(&self.servers[at])).collect()
    }

    fn all(&self) -> impl Iterator<Item = &Site> {
        self.servers.iter().flat_map(|server| &server.sites)
    }

    /// The caches that any of them uses. `None` among them is all.
    pub fn caches(&self) -> BTreeSet<Option<u64>> {
        self.all().map(|site| site.caching.cache).collect()
    }

    pub fn fetch_images(&self) -> bool {
        self.all().any(|site| site.supply.is_some())
    }
}
