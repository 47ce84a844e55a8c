//! From the URLs of a purge to a [`Selector`], by asking nginx what it would do with each.
//!
//! A prefix is asked about with a made-up file name after it, and whatever comes of that is cut at the name.

mod doubt;

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use coldgate_imaging::Origin;
use percent_encoding::percent_decode_str;

use super::entry::{Entry, Realm};
use super::pattern::{Pattern, Sought};
use super::regex::may_match_under;
use super::selector::{Place, Selector};
use super::target::{Narrowing, Target, decoded, merged, split_query};
use super::wanted::Wanted;
use crate::config::Plan;
use crate::image::{self, Supply, Wish};
use crate::nginx::{Block, Caching, MappedFile, Probe, Question, Request};

const MARK: &str = "coldgate-purge-mark";
const EXTENSION: &str = "jpg";
/// How long a survey may keep the event loop at a time.
const TURN: Duration = Duration::from_millis(10);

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

struct Server {
    /// `None` is a regular expression.
    names: Vec<Option<String>>,
    sites: Vec<Site>,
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
}

/// Every [`Site`], by server.
#[derive(Default)]
pub struct Sites {
    servers: Vec<Server>,
    /// For [`Entry::read`].
    pub(super) prefixes: Vec<String>,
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
            None => self.servers.push(Server { names: server_names(), sites: vec![site] }),
        }
    }

    /// Reads a key as a walk would.
    pub fn entry(&self, cache: u64, key: &[u8]) -> Entry {
        Entry::read(cache, key, &self.prefixes)
    }

    fn all(&self) -> impl Iterator<Item = &Site> {
        self.servers.iter().flat_map(|server| &server.sites)
    }

    /// The caches that any of them uses. `None` among them is all.
    pub(super) fn caches(&self) -> BTreeSet<Option<u64>> {
        self.all().map(|site| site.caching.cache).collect()
    }

    pub(super) fn fetch_images(&self) -> bool {
        self.all().any(|site| site.supply.is_some())
    }
}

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
    /// The locations of the server in hand, and the prefixes that their rewrites have led to.
    widened: BTreeSet<(String, String)>,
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

        let is_named = |server: &Server| target.host.as_ref().is_some_and(|host| server.is_named(host));
        let is_known = sites.servers.iter().any(is_named);
        let is_asked = |server: &Server| !is_known || is_named(server) || server.may_take_any_name();
        let servers = (0..sites.servers.len()).filter(|&at| is_asked(&sites.servers[at])).collect();
        Some((target, servers))
    }

    /// Asks about the target, and about each location that lies under it.
    fn ask_whole_server(&mut self, request: Request<'_>, server: &Server, target: &Target) {
        self.ask_server(request, server, target);
        let is_within = |site: &&Site| target.is_prefix && site.name.starts_with(&target.path());
        for site in server.sites.iter().filter(is_within).filter(|site| site.reach != Reach::Regex) {
            let whole = Target { is_prefix: site.reach != Reach::Exact, ..target.at(&site.name) };
            self.ask_server(request, server, &whole);
            self.take_location(&site.name, target);
            self.ask_as_carried(request, site, &target.at("/"));
        }
        server.sites.iter().for_each(|site| self.ask_as_carried(request, site, target));
    }

    fn ask_server(&mut self, request: Request<'_>, server: &Server, target: &Target) {
        let (path, escaped) = posed(target);
        let question = |site: &Site| question(site, target, &path, &escaped);
        let Some(Probe { request: probe, was_stopped }) = request.probe(question(&server.sites[0])) else {
            // Nothing can be known.
            self.selector.takes_all = true;
            return;
        };
        let (last, passed) = (probe.block().name(), Some(probe).filter(|_| !was_stopped));
        let located = self.ask_location(probe, target);
        let rewritten = cut(target, &String::from_utf8_lossy(probe.path()));

        // A redirect to HTTPS stops a probe, and `try_files` and `error_page` lead further than it goes.
        let is_astray = was_stopped || probe.location().plan().is_none();
        let by_name = server.sites.iter().filter(|site| match site.reach {
            Reach::Prefix => path.starts_with(site.name.as_bytes()),
            reach => reach == Reach::Exact && path == site.name.as_bytes(),
        });
        let by_name = by_name.max_by_key(|site| site.name.len());
        let may_serve = |site: &Site| match site.reach {
            _ if site.name == last => true,
            Reach::Regex => {
                (target.is_prefix || last.is_empty() && was_stopped)
                    && may_match_under(&site.name, &target.path())
            }
            Reach::Hidden => {
                is_astray && (site.name.starts_with('@') || path.starts_with(site.name.as_bytes()))
            }
            _ => (is_astray || target.is_prefix) && by_name.is_some_and(|it| it.name == site.name),
        };
        // An `if` has the name of its location.
        let names: BTreeSet<&str> =
            server.sites.iter().filter(|it| may_serve(it)).map(|it| &*it.name).collect();
        for site in &server.sites {
            if site.supply.is_none() {
                self.take_keys(site, target, rewritten.as_slice());
            }
            let (is_last, may_serve) = (site.name == last, names.contains(&*site.name));
            if (site.name.starts_with('@')
                || may_serve && (!is_last || is_astray || site.reach == Reach::Hidden))
                && let Some(probe) = request.probe_in(question(site))
            {
                self.ask_location(probe, target);
            }
            if !may_serve {
                continue;
            }
            if is_last
                && site.reach == Reach::Hidden
                && probe.path() != path
                && let Some(rewritten) = &rewritten
            {
                self.take_rewritten(request, site, &target.at(rewritten));
            }
            let located = located.as_deref().filter(|_| is_last);
            self.doubt_address(site, located, target, rewritten.as_slice());
            if target.is_prefix || is_last || was_stopped {
                self.doubt_rewrites(request, server, site.block, passed.filter(|_| is_last), target);
            }
            if site.carries_paths && target.is_prefix && !located.is_some_and(|it| it.contains(MARK)) {
                self.doubt_dialect(request, site, target);
            }
        }
        if target.is_prefix {
            self.doubt_rewrites(request, server, probe.block().whole_server(), Some(probe), target);
            self.doubt_rewrites(request, server, probe.block(), passed, target);
        }
    }

    /// Takes what a plain location's `proxy_cache_key` makes of the target.
    fn take_keys(&mut self, site: &Site, target: &Target, rewritten: &[String]) {
        let Caching { cache, key: Some(key), .. } = &site.caching else { return };
        let (host, narrowing) = (target.host.as_deref(), &Narrowing::by(&target.query));
        let sought =
            Sought { cache: *cache, host, path: &target.path(), is_prefix: target.is_prefix, narrowing };
        self.selector.patterns.extend(Pattern::by_template(key, sought, rewritten));
    }

    /// Returns the file, or the target at an origin, that the probe comes to.
    fn ask_location(&mut self, probe: Request<'_>, target: &Target) -> Option<String> {
        let plan = probe.location().plan()?;
        self.is_served = true;
        // A location that passes images on may have `$image_key` for its key.
        let wish = probe.location().reader().map(|reader| reader.read_unsigned(probe));
        let located = match (wish, &plan.image) {
            (Some(Ok(wish)), _) => self.take_image(probe, plan, &wish, target),
            (Some(Err(rejection)), Some(_)) => {
                self.rejection.get_or_insert(rejection.text);
                // An option's value may be all that is wrong with it.
                let url = crate::nginx::Url { path: None, args: b"" };
                let bare = probe.with_url(url, || probe.location().reader()?.read_unsigned(probe).ok());
                bare.and_then(|wish| self.take_image(probe, plan, &wish, target))
            }
            _ => None,
        };
        if plan.image.is_some() || !plan.is_proxy {
            return located;
        }
        let (server, url) = image::locate(probe, plan.handler, None)?;
        if let Some(Place { path, is_prefix, narrowing, .. }) = at_origin(target, &server, &url) {
            let sought = Sought { cache: None, host: None, path: &path, is_prefix, narrowing: &narrowing };
            self.selector.patterns.insert(Pattern::by_default(&server, sought));
        }
        Some(url)
    }

    /// Takes the target for the path that a URL of `site` carries.
    fn ask_as_carried(&mut self, request: Request<'_>, site: &Site, target: &Target) {
        if !site.carries_paths {
            return;
        }
        let (path, escaped) = posed(target);
        let question = question(site, target, site.name.as_bytes(), &site.name);
        if let Some(probe) = request.probe_in(question)
            && let Some(plan) = probe.location().plan()
        {
            self.is_served = true;
            let wish = Wish::for_source(Origin::Local { path, escaped, query: target.query.clone() });
            self.take_source(probe, plan, &wish, target);
        }
    }

    fn take_image(
        &mut self,
        probe: Request<'_>,
        plan: &'static Plan,
        wish: &Wish,
        target: &Target,
    ) -> Option<String> {
        let text = |bytes| String::from_utf8_lossy(bytes);
        let path = match &wish.reading.origin {
            Origin::Own { .. } => probe.path(),
            Origin::Local { path, .. } => path,
            Origin::Remote(remote) => {
                self.add(at_origin(target, remote.authority(), remote.target()));
                return Some(remote.target().into());
            }
        };
        let place = place(target, Realm::Public, &text(path), &text(wish.source_args()));
        // All that a location's URLs can carry, remote sources too.
        if let Some(rule) = &plan.image
            && place.as_ref().is_some_and(|place| {
                place.is_prefix && (place.path == "/" || place.path == rule.reader.location)
            })
        {
            self.take_location(&rule.reader.location, target);
        }
        self.add(place);
        self.take_source(probe, plan, wish, target)
    }

    fn take_source(
        &mut self,
        probe: Request<'_>,
        plan: &'static Plan,
        wish: &Wish,
        target: &Target,
    ) -> Option<String> {
        let carried =
            if let Origin::Local { path, .. } = &wish.reading.origin { Some(&path[..]) } else { None };
        let (place, located) = match plan.image.as_ref()?.supply {
            Supply::Files => {
                let file = MappedFile::find(probe, carried)?.path().to_string_lossy().into_owned();
                (place(target, Realm::Files, &file, ""), file)
            }
            Supply::Proxy => {
                let (server, url) = image::locate(probe, plan.handler, Some(wish))?;
                (at_origin(target, &server, &url), url)
            }
        };
        self.add(place);
        Some(located)
    }

    fn take_location(&mut self, name: &str, target: &Target) {
        let (host, narrowing) = (target.host.clone(), Narrowing::default());
        self.add(Some(Place {
            host,
            realm: Realm::Locations,
            path: name.into(),
            is_prefix: false,
            narrowing,
        }));
    }

    fn add(&mut self, place: Option<Place>) {
        self.selector.places.extend(place);
    }
}

/// The path to ask about, decoded and escaped.
fn posed(target: &Target) -> (Vec<u8>, String) {
    let escaped = format!(
        "{}{}",
        target.escaped,
        if target.is_prefix { format!("{MARK}.{EXTENSION}") } else { String::new() }
    );
    let mut path: Vec<u8> = percent_decode_str(&escaped).collect();
    path.dedup_by(|one, other| *one == b'/' && *other == b'/');
    (path, escaped)
}

fn question<'a>(site: &Site, target: &'a Target, path: &'a [u8], escaped: &'a str) -> Question<'a> {
    let (args, host) = (target.query.as_bytes(), target.host.as_deref().map(str::as_bytes));
    Question { path, escaped: escaped.as_bytes(), args, host, server: Some(site.block) }
}

/// What a probe's path has become, without what was added to a prefix.
fn cut(target: &Target, path: &str) -> Option<String> {
    Some(merged(if target.is_prefix { path.split_once(MARK)?.0 } else { path }))
}

fn place(target: &Target, realm: Realm, path: &str, query: &str) -> Option<Place> {
    let (path, narrowing) = (cut(target, path)?, Narrowing::by(if target.is_prefix { "" } else { query }));
    Some(Place { host: target.host.clone(), realm, path, is_prefix: target.is_prefix, narrowing })
}

/// `url` is the target of the request that `server` would get.
fn at_origin(target: &Target, server: &str, url: &str) -> Option<Place> {
    let (path, query) = split_query(url);
    match query.contains(MARK) {
        // The origin takes the file's name as a parameter, so all that it serves at that path goes.
        true => {
            place(&Target { is_prefix: false, ..target.clone() }, Realm::origin(server), &decoded(path), "")
        }
        false => place(target, Realm::origin(server), &decoded(path), query),
    }
}
