//! What a location that a probe has reached makes of the target: an image's source, or a request to an origin.

use coldgate_imaging::Origin;

use super::pose::{MARK, Posed, cut};
use super::sites::Site;
use super::{Survey, all_under};
use crate::config::Plan;
use crate::image::{self, Supply, Wish};
use crate::nginx::{MappedFile, Question, Request};
use crate::purge::entry::Realm;
use crate::purge::pattern::{Pattern, Sought};
use crate::purge::selector::Place;
use crate::purge::target::{Narrowing, Target, decoded, split_query};

impl Survey {
    /// Returns the file, or the target at an origin, that the probe comes to.
    pub(super) fn ask_location(&mut self, probe: Request<'_>, target: &Target) -> Option<String> {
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
    pub(super) fn ask_as_carried(&mut self, request: Request<'_>, site: &Site, target: &Target) {
        if !site.carries_paths {
            return;
        }
        let posed = Posed::new(target);
        let question =
            Question { path: site.name.as_bytes(), escaped: site.name.as_bytes(), ..posed.question(site) };
        if let Some(probe) = request.probe_in(question)
            && let Some(plan) = probe.location().plan()
        {
            self.is_served = true;
            let Posed { path, escaped, .. } = posed;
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

    pub(super) fn take_location(&mut self, name: &str, target: &Target) {
        let (host, narrowing) = (target.host.clone(), Narrowing::default());
        self.add(Some(Place {
            host,
            realm: Realm::Locations,
            path: name.into(),
            is_prefix: false,
            narrowing,
        }));
    }

    /// For a prefix that ends before a dialect's URL has come to its source.
    pub(super) fn doubt_dialect(&mut self, request: Request<'_>, site: &Site, target: &Target) {
        let path = target.path();
        // Under `location /`, any other prefix is one of the paths that the URLs carry.
        let is_of_url =
            |segment: &str| ["insecure", "unsafe", "_", "plain"].contains(&segment) || segment.contains(':');
        if site.name != "/" || path.split('/').any(is_of_url) {
            self.note_doubt("location", &site.name);
            self.take_location(&site.name, target);
            self.ask_as_carried(request, site, &all_under(target, "/"));
        }
    }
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
