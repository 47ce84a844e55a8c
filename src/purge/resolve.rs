//! From the URLs of a purge to a [`Selector`], by asking nginx what it would do with each.
//!
//! A prefix is asked about with a made-up file name after it, and whatever comes of that is cut at the name.

use std::collections::BTreeSet;

use coldgate_imaging::Origin;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use super::entry::{Entry, Realm};
use super::pattern::{Pattern, Sought};
use super::selector::{Place, Selector, add};
use super::target::{Narrowing, Target, decoded, merged, split_query};
use super::wanted::Wanted;
use crate::config::Plan;
use crate::image::{self, Supply, Wish};
use crate::nginx::{Block, Caching, MappedFile, Question, Request};

const MARK: &str = "coldgate-purge-mark";
const IN_PATH: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#');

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
        if site.supply == Some(Supply::Proxy) && site.reach != Reach::Regex {
            add(&mut self.prefixes, site.name.clone());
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

    /// The second part is what to say if nothing matches.
    pub(super) fn resolve(&self, request: Request<'_>, wanted: &Wanted) -> (Selector, String) {
        let selector = Selector { soft: wanted.soft, ..Selector::default() };
        let mut survey = Survey { request, selector, is_served: false, rejection: None };
        wanted.targets.iter().for_each(|target| survey.take(self, target));
        let note = match survey.rejection {
            Some(text) => format!("Nothing matched, and the location cannot read that URL: {text}"),
            None if !survey.is_served => {
                "Nothing matched, and no gated location with a cache serves that path.".into()
            }
            None if wanted.targets.iter().any(|target| target.host.is_some()) => {
                "Nothing is cached for that URL. A path alone stands for every host.".into()
            }
            None => "Nothing is cached for that path.".into(),
        };
        (survey.selector, note)
    }
}

struct Survey<'r> {
    request: Request<'r>,
    selector: Selector,
    is_served: bool,
    rejection: Option<String>,
}

impl Survey<'_> {
    fn take(&mut self, sites: &Sites, target: &Target) {
        let (path, narrowing) = (target.path(), Narrowing::by(&target.query));
        if target.is_prefix && path == "/" && target.host.is_none() {
            (self.selector.takes_all, self.is_served) = (true, true);
            return;
        }
        let is_prefix = target.is_prefix;
        let place = Place { host: target.host.clone(), realm: Realm::Public, path, is_prefix, narrowing };
        if target.host.is_some() {
            // It may as well be the URL of a remote source, or of a file at an origin.
            let realm = Realm::origin(&target.authority);
            add(&mut self.selector.places, Place { host: None, realm, ..place.clone() });
        }
        add(&mut self.selector.places, place);

        let is_named = |server: &Server| target.host.as_ref().is_some_and(|host| server.is_named(host));
        let is_known = sites.servers.iter().any(is_named);
        for server in sites.servers.iter().filter(|it| !is_known || is_named(it) || it.may_take_any_name()) {
            self.ask_server(server, target);
            let is_within = |site: &&Site| is_prefix && site.name.starts_with(&target.path());
            for site in server.sites.iter().filter(is_within).filter(|site| site.reach != Reach::Regex) {
                let escaped = utf8_percent_encode(&site.name, IN_PATH).to_string();
                let whole = Target { escaped, is_prefix: site.reach != Reach::Exact, ..target.clone() };
                self.ask_server(server, &whole);
                self.take_location(&site.name, target);
                self.ask_as_carried(site, &Target { escaped: "/".into(), ..target.clone() });
            }
            server.sites.iter().for_each(|site| self.ask_as_carried(site, target));
        }
        // As in `/_next/image?url=/a.jpg`, which is no valid request without a width.
        let carried = url::form_urlencoded::parse(target.query.as_bytes()).find(|(name, _)| name == "url");
        if let Some(Ok(carried)) =
            carried.filter(|_| self.rejection.is_some()).map(|it| Target::read(it.1.as_bytes(), false))
        {
            self.take(sites, &carried);
        }
    }

    fn ask_server(&mut self, server: &Server, target: &Target) {
        let (path, escaped) = posed(target);
        let question = |site: &Site| question(site, target, &path, &escaped);
        let reached = self.request.probe(question(&server.sites[0])).filter(|probe| !probe.was_stopped);
        let reached = reached.map(|probe| probe.request);
        let mut probes = Vec::from_iter(reached);

        // A redirect to HTTPS stops a probe, and `try_files` and `error_page` lead further than it goes.
        let is_astray = reached.is_none_or(|probe| probe.location().plan().is_none());
        let by_name = server.sites.iter().filter(|site| match site.reach {
            Reach::Prefix => path.starts_with(site.name.as_bytes()),
            reach => reach == Reach::Exact && path == site.name.as_bytes(),
        });
        let unreached = server.sites.iter().filter(|site| match site.reach {
            Reach::Regex => target.is_prefix || reached.is_none(),
            reach => reach == Reach::Hidden && (is_astray || target.is_prefix),
        });
        let others =
            by_name.max_by_key(|site| site.name.len()).filter(|_| is_astray).into_iter().chain(unreached);
        probes.extend(others.filter_map(|site| self.request.probe_in(question(site))));

        let rewritten = reached.and_then(|probe| cut(target, &String::from_utf8_lossy(probe.path())));
        for probe in probes {
            if let Some(plan) = probe.location().plan() {
                self.is_served = true;
                self.ask_location(probe, plan, target);
            }
        }
        let narrowing = &Narrowing::by(&target.query);
        for Caching { cache, key } in
            server.sites.iter().filter(|it| it.supply.is_none()).map(|it| &it.caching)
        {
            let (host, is_prefix) = (target.host.as_deref(), target.is_prefix);
            let sought = Sought { cache: *cache, host, path: &target.path(), is_prefix, narrowing };
            let patterns = key.iter().flat_map(|key| Pattern::by_template(key, sought, rewritten.as_slice()));
            patterns.for_each(|pattern| add(&mut self.selector.patterns, pattern));
        }
    }

    fn ask_location(&mut self, probe: Request<'_>, plan: &'static Plan, target: &Target) {
        // A location that passes images on may have `$image_key` for its key.
        let wish = probe.location().reader().map(|reader| reader.read_unsigned(probe));
        match (wish, &plan.image) {
            (Some(Ok(wish)), _) => self.take_image(probe, plan, &wish, target),
            (Some(Err(rejection)), Some(_)) => {
                self.rejection.get_or_insert(rejection.text);
                if !target.query.is_empty() {
                    // An option's value may be all that is wrong with it.
                    let url = crate::nginx::Url { path: None, args: b"" };
                    let bare = probe.with_url(url, || probe.location().reader()?.read_unsigned(probe).ok());
                    bare.into_iter().for_each(|wish| self.take_image(probe, plan, &wish, target));
                }
            }
            _ => {}
        }
        if plan.image.is_none()
            && let Some((server, url)) =
                plan.is_proxy.then(|| image::locate(probe, plan.handler, None)).flatten()
            && let Some(Place { path, is_prefix, narrowing, .. }) = at_origin(target, &server, &url)
        {
            let sought = Sought { cache: None, host: None, path: &path, is_prefix, narrowing: &narrowing };
            add(&mut self.selector.patterns, Pattern::by_default(&server, sought));
        }
    }

    /// Takes the target for the path that a URL of `site` carries.
    fn ask_as_carried(&mut self, site: &Site, target: &Target) {
        if !site.carries_paths {
            return;
        }
        let (path, escaped) = posed(target);
        let question = question(site, target, site.name.as_bytes(), &site.name);
        if let Some(probe) = self.request.probe_in(question)
            && let Some(plan) = probe.location().plan()
        {
            self.is_served = true;
            let wish = Wish::for_source(Origin::Local { path, escaped, query: target.query.clone() });
            self.take_source(probe, plan, &wish, target);
        }
    }

    fn take_image(&mut self, probe: Request<'_>, plan: &'static Plan, wish: &Wish, target: &Target) {
        let text = |bytes| String::from_utf8_lossy(bytes);
        let path = match &wish.reading.origin {
            Origin::Own { .. } => probe.path(),
            Origin::Local { path, .. } => path,
            Origin::Remote(remote) => {
                return self.add(at_origin(target, remote.authority(), remote.target()));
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
        self.take_source(probe, plan, wish, target);
    }

    fn take_source(&mut self, probe: Request<'_>, plan: &'static Plan, wish: &Wish, target: &Target) {
        let carried =
            if let Origin::Local { path, .. } = &wish.reading.origin { Some(&path[..]) } else { None };
        self.add(match plan.image.as_ref().map(|rule| rule.supply) {
            Some(Supply::Files) => MappedFile::find(probe, carried)
                .and_then(|file| place(target, Realm::Files, &file.path().to_string_lossy(), "")),
            Some(Supply::Proxy) => image::locate(probe, plan.handler, Some(wish))
                .and_then(|(server, url)| at_origin(target, &server, &url)),
            None => None,
        });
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
        place.into_iter().for_each(|place| add(&mut self.selector.places, place));
    }
}

/// The path to ask about, decoded and escaped.
fn posed(target: &Target) -> (Vec<u8>, String) {
    let escaped =
        format!("{}{}", target.escaped, if target.is_prefix { format!("{MARK}.jpg") } else { String::new() });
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
