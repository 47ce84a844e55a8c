//! Probing one server with a target, and deciding which of its locations may serve that.

use std::collections::BTreeSet;

use super::Survey;
use super::address::Located;
use super::pose::{MARK, Posed, cut};
use super::rewrites::unseen_rewrites;
use super::sites::{Reach, Server, Site};
use crate::nginx::{Probe, Request};
use crate::purge::regex::may_match_under;
use crate::purge::target::Target;

/// The way that a probe went.
struct Trail<'t> {
    target: &'t Target,
    posed: Posed<'t>,
    /// The name of its last location, or nothing if it reached none.
    last: String,
    /// What its path became.
    rewritten: Option<String>,
    is_rewritten: bool,
    /// The file, or the target at an origin, that it came to.
    located: Option<String>,
    /// Whether a client may end up elsewhere. A redirect to HTTPS stops a probe, an `if` may choose otherwise, and
    /// `try_files` and `error_page` lead further than it goes.
    is_astray: bool,
    /// Whether a client may even start in another location than any that it passed.
    is_blind: bool,
}

impl Survey {
    /// Asks about the target, and about each location that lies under it.
    pub(super) fn ask_whole_server(&mut self, request: Request<'_>, server: &Server, target: &Target) {
        self.ask_server(request, server, target);
        let path = target.path();
        let is_within = |name: &str| target.is_prefix && name.starts_with(&path);
        let mut wholes = BTreeSet::new();
        for site in server.sites.iter().filter(|site| site.reach != Reach::Regex && is_within(&site.name)) {
            wholes.insert((&site.name, site.reach != Reach::Exact));
            self.take_location(&site.name, target);
            self.ask_as_carried(request, site, &target.at("/"));
        }
        let others = server.locations().iter().filter(|(name, block)| !block.is_regex() && is_within(name));
        let rewriting = others.filter(|(_, block)| !block.rewrites().is_empty());
        wholes.extend(rewriting.map(|(name, block)| (name, !block.is_exact())));
        for (name, is_prefix) in wholes {
            self.ask_server(request, server, &Target { is_prefix, ..target.at(name) });
        }
        server.sites.iter().for_each(|site| self.ask_as_carried(request, site, target));
    }

    fn ask_server(&mut self, request: Request<'_>, server: &Server, target: &Target) {
        let posed = Posed::new(target);
        let Some(outcome) = request.probe(posed.question(&server.sites[0])) else {
            // Nothing can be known.
            self.selector.takes_all = true;
            return;
        };
        let Probe { request: probe, was_stopped } = outcome;
        let last = probe.block().name();
        let unseen = unseen_rewrites(server, target, &outcome);
        let may_branch = unseen.iter().any(|it| it.rewrite.is_conditional);
        let trail = Trail {
            located: self.ask_location(probe, target),
            rewritten: cut(target, &String::from_utf8_lossy(probe.path())),
            is_rewritten: probe.path() != posed.path,
            is_astray: was_stopped || may_branch || probe.location().plan().is_none(),
            is_blind: may_branch || was_stopped && last.is_empty(),
            target,
            posed,
            last,
        };
        let serving = trail.serving(server);
        // This comes before the next probe, which forgets the variables.
        for site in server.sites.iter().filter(|site| serving.contains(&*site.name)) {
            self.doubt_key(site, probe, target);
        }
        for site in &server.sites {
            self.take_keys(site, target, trail.rewritten.as_slice());
            if serving.contains(&*site.name) {
                self.ask_site(request, site, &trail);
            } else if site.name.starts_with('@') {
                self.ask_in(request, site, &trail);
            }
        }
        unseen.iter().for_each(|unseen| self.follow(request, server, unseen));
    }

    fn ask_site(&mut self, request: Request<'_>, site: &Site, trail: &Trail<'_>) {
        let (target, is_last, is_hidden) =
            (trail.target, site.name == trail.last, site.reach == Reach::Hidden);
        let placed =
            (!is_last || trail.is_astray || is_hidden).then(|| self.ask_in(request, site, trail)).flatten();
        if let Some(rewritten) =
            trail.rewritten.as_ref().filter(|_| is_last && is_hidden && trail.is_rewritten)
        {
            self.take_rewritten(request, site, &target.at(rewritten));
        }
        let led = trail.located.as_deref().filter(|_| is_last);
        let located = led.map_or(Located::Placed(placed.as_deref()), Located::Led);
        self.doubt_address(site, located, target, trail.rewritten.as_slice());
        if site.carries_paths && target.is_prefix && !led.is_some_and(|it| it.contains(MARK)) {
            self.doubt_dialect(request, site, target);
        }
    }

    /// As `ask_location`, with a probe that is put straight into `site`.
    fn ask_in(&mut self, request: Request<'_>, site: &Site, trail: &Trail<'_>) -> Option<String> {
        self.ask_location(request.probe_in(trail.posed.question(site))?, trail.target)
    }
}

impl Trail<'_> {
    /// The names of the sites that may serve the target. An `if` has the name of its location.
    fn serving<'s>(&self, server: &'s Server) -> BTreeSet<&'s str> {
        let (path, is_prefix) = (&self.posed.path, self.target.is_prefix);
        let is_under = |site: &Site| path.starts_with(site.name.as_bytes());
        let by_name = server.sites.iter().filter(|site| match site.reach {
            Reach::Prefix => is_under(site),
            reach => reach == Reach::Exact && path == site.name.as_bytes(),
        });
        let by_name = by_name.max_by_key(|site| site.name.len());
        let may_serve = |site: &&Site| match site.reach {
            _ if site.name == self.last => true,
            Reach::Regex => (is_prefix || self.is_blind) && may_match_under(&site.name, &self.target.path()),
            Reach::Hidden => self.is_astray && (site.name.starts_with('@') || is_under(site)),
            _ => (self.is_astray || is_prefix) && by_name.is_some_and(|it| it.name == site.name),
        };
        server.sites.iter().filter(may_serve).map(|site| &*site.name).collect()
    }
}
