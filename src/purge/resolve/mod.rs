//! From the URLs of a purge to a [`Selector`], by asking nginx what it would do with each.
//!
//! A probe cannot show everything: the made-up name after a prefix may not match a regular expression, and it has no
//! client's headers. There a purge takes all that the configuration's text allows, as `rewrites`, `address` and
//! `key` work out.

mod address;
mod key;
mod location;
mod pose;
mod rewrites;
mod server;
mod sites;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

pub use self::sites::{Reach, Site, Sites};
use super::entry::Realm;
use super::pattern::Sought;
use super::selector::{Place, Selector};
use super::target::{Narrowing, Target};
use super::wanted::Wanted;
use crate::nginx::Request;

/// How long a survey may keep the event loop at a time.
const TURN: Duration = Duration::from_millis(10);

/// What the answer says.
pub struct Notes {
    /// If nothing matches.
    pub if_none: String,
    pub if_any: Option<String>,
}

/// The making of a selector.
#[derive(Default)]
pub struct Survey {
    targets: Vec<Target>,
    /// The target in hand, and the servers that are yet to be asked about it.
    asking: Option<(Target, Vec<usize>)>,
    selector: Selector,
    is_served: bool,
    has_host: bool,
    rejection: Option<String>,
    /// The first part of the configuration for which it takes too much.
    doubt: Option<String>,
    /// The locations of the server in hand, the paths that their rewrites have led to, and whether each is a prefix.
    widened: BTreeSet<(String, String, bool)>,
    /// How many such rewrites lie between the operator's URL and the one in hand.
    rewrites_behind: usize,
}

impl Survey {
    pub fn new(Wanted { targets, soft }: Wanted) -> Self {
        let has_host = targets.iter().any(|target| target.host.is_some());
        Self { targets, has_host, selector: Selector { soft, ..Selector::default() }, ..Self::default() }
    }

    /// Works for one turn. `None` if there is more to do.
    pub fn go_on(&mut self, request: Request<'_>, sites: &Sites) -> Option<(Selector, Notes)> {
        let started = Instant::now();
        while let Some((target, mut servers)) = self.asking.take().or_else(|| self.begin_next(sites)) {
            if let Some(server) = servers.pop().map(|at| &sites.servers[at]) {
                self.widened.clear();
                request.with_scratch(|request| self.ask_whole_server(request, server, &target));
                self.asking = Some((target, servers));
            } else if self.rejection.is_some() {
                // As in `/_next/image?url=/a.jpg`, which is no valid request without a width.
                let carried =
                    url::form_urlencoded::parse(target.query.as_bytes()).find(|(name, _)| name == "url");
                self.targets.extend(carried.and_then(|it| Target::read(it.1.as_bytes(), false).ok()));
            }
            if started.elapsed() > TURN {
                return None;
            }
        }
        let if_none = match &self.rejection {
            Some(text) => format!("Nothing matched, and the location cannot read that URL: {text}"),
            None if !self.is_served => {
                "Nothing matched, and no gated location with a cache serves that path.".into()
            }
            None if self.has_host => {
                "Nothing is cached for that URL. A path alone stands for every host.".into()
            }
            None => "Nothing is cached for that path.".into(),
        };
        let if_any = self.doubt.as_ref().map(|part| {
            format!("More may have been purged than was asked for: the URL does not settle where \"{part}\" leads.")
        });
        Some((std::mem::take(&mut self.selector), Notes { if_none, if_any }))
    }

    fn begin_next(&mut self, sites: &Sites) -> Option<(Target, Vec<usize>)> {
        let target = self.targets.pop()?;
        let (path, narrowing) = (target.path(), Narrowing::by(&target.query));
        if target.is_prefix && path == "/" && target.host.is_none() {
            (self.selector.takes_all, self.is_served) = (true, true);
            return Some((target, Vec::new()));
        }
        let is_prefix = target.is_prefix;
        let place = Place { host: target.host.clone(), realm: Realm::Public, path, is_prefix, narrowing };
        if target.host.is_some() {
            // It may as well be the URL of a remote source, or of a file at an origin.
            self.add(Some(Place { host: None, realm: Realm::origin(&target.authority), ..place.clone() }));
        }
        self.add(Some(place));
        let servers = sites.servers_for(target.host.as_deref());
        Some((target, servers))
    }

    fn add(&mut self, place: Option<Place>) {
        self.selector.places.extend(place);
    }

    fn note_doubt(&mut self, directive: &str, argument: &str) {
        self.doubt.get_or_insert_with(|| format!("{directive} {argument}"));
    }
}

impl Site {
    /// Lends what to look for in its cache.
    fn seek<T>(&self, target: &Target, work: impl FnOnce(Sought<'_>) -> T) -> T {
        let (cache, path, narrowing) = (self.caching.cache, &target.path(), &Narrowing::by(&target.query));
        work(Sought { cache, host: target.host.as_deref(), path, is_prefix: target.is_prefix, narrowing })
    }
}

fn all_under(target: &Target, start: &str) -> Target {
    Target { query: String::new(), is_prefix: true, ..target.at(start) }
}

fn literal_start(template: &str) -> &str {
    template.split('$').next().unwrap_or_default()
}
