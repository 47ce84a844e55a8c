//! What a probe cannot show. Its made-up name may not match a regular expression, and it has no client's headers.
//! There a purge takes all that the configuration's text allows.

use super::{EXTENSION, MARK, Server, Site, Survey, cut, posed, question};
use crate::image::Supply;
use crate::nginx::{Block, Request, Rewrite};
use crate::purge::entry::Realm;
use crate::purge::pattern::{Pattern, Sought, Token, is_url, tokens};
use crate::purge::regex::may_match_under;
use crate::purge::selector::Place;
use crate::purge::target::{Narrowing, Target, decoded, merged, split_query};

/// Stands for any server in a key.
const ANY_SERVER: &str = "${proxy_host}";

impl Survey {
    /// Allows for the rewrites of `block`. `seen` is the probe that has been through them.
    pub(super) fn doubt_rewrites(
        &mut self,
        request: Request<'_>,
        server: &Server,
        block: Block,
        seen: Option<Request<'_>>,
        target: &Target,
    ) {
        let path = target.path();
        let seen = seen.map(|probe| String::from_utf8_lossy(probe.path()).into_owned());
        let mut rewrites = block.rewrites();
        rewrites.retain(|it| may_match_under(&it.regex, &path));
        for rewrite in &rewrites {
            let start = literal_start(&rewrite.path);
            let is_followed = seen.as_ref().is_some_and(|seen| {
                let has_changed = seen.as_bytes() != posed(target).0;
                !target.is_prefix
                    || rewrites.len() == 1
                        && has_changed
                        && seen.starts_with(start)
                        && keeps_mark(target, seen)
            });
            if is_followed {
                continue;
            }
            let start =
                kept_start(rewrite, &path).unwrap_or(if start.starts_with('/') { start } else { "/" });
            let (whole, name) = (all_under(target, start), block.name());
            if whole == *target || !self.widened.insert((block.name(), start.into())) {
                continue;
            }
            self.doubt.get_or_insert_with(|| format!("rewrite {}", rewrite.regex));
            for site in server.sites.iter().filter(|site| site.name == name) {
                self.take_rewritten(request, site, &whole);
            }
            if !rewrite.stays || name.is_empty() {
                self.ask_whole_server(request, server, &whole);
            }
        }
    }

    /// Takes the target for what a `rewrite` in `site` has made of a path.
    pub(super) fn take_rewritten(&mut self, request: Request<'_>, site: &Site, target: &Target) {
        match site.caching.key.as_ref().filter(|_| site.supply.is_none()) {
            Some(key) if key.contains("request_uri") => return,
            Some(_) => self.take_keys(site, target, &[]),
            None => {}
        }
        let (path, escaped) = posed(target);
        if let Some(probe) = request.probe_rewritten(question(site, target, &path, &escaped)) {
            self.ask_location(probe, target);
        }
        self.doubt_address(site, None, target, &[]);
    }

    /// Allows for the variables in the `proxy_pass`, `root` or `alias` of `site`. `located` is the path that they
    /// came to for a probe that nginx itself has led there.
    pub(super) fn doubt_address(
        &mut self,
        site: &Site,
        located: Option<&str>,
        target: &Target,
        rewritten: &[String],
    ) {
        let is_files = site.supply == Some(Supply::Files);
        let Some(address) = is_files.then(|| site.block.root()).or(site.caching.pass.clone()) else { return };
        let (server, uri) = if is_files { (String::new(), address) } else { split_address(&address) };
        let names: Vec<&str> = tokens(&uri).into_iter().filter_map(Token::ok).collect();
        let is_capture = |name: &&str| name.parse::<u8>().is_ok() || site.name.contains(&format!("<{name}>"));
        let is_foreign = |name: &&str| {
            !is_capture(name) && !is_url(name) && !["is_args", "args", "query_string"].contains(name)
        };
        let (has_url, has_foreign) = (names.iter().copied().any(is_url), names.iter().any(is_foreign));
        let located = located.filter(|located| !target.is_prefix || keeps_mark(target, located));
        let start = merged(&decoded(literal_start(split_query(&uri).0)));

        let is_doubtful = if site.supply.is_some() {
            // Results name the paths that they were asked by, and lead to their sources.
            let is_lost = target.is_prefix && located.is_none() && names.iter().any(is_capture);
            let realm = match is_files {
                true => Realm::Files,
                false => Realm::origin(if server.contains('$') { Realm::ANY_SERVER } else { &server }),
            };
            self.add(is_lost.then(|| Place::under(target.host.clone(), realm, &start)));
            is_lost
        } else if site.caching.key.is_none() {
            let (path, narrowing) = (target.path(), &Narrowing::by(&target.query));
            let sought = Sought {
                cache: site.caching.cache,
                host: None,
                path: &path,
                is_prefix: target.is_prefix,
                narrowing,
            };
            let at = |start: &str, path: &str| Pattern::by_default(start, Sought { path, ..sought });
            let patterns = &mut self.selector.patterns;
            let name = &path[path.rfind('/').unwrap_or(0)..];
            match located.map(|located| decoded(split_query(located).0)) {
                _ if uri.is_empty() => {
                    patterns.extend(rewritten.iter().chain([&path]).map(|path| at(&server, path)))
                }
                _ if has_url => {
                    patterns.extend(Pattern::by_template(&format!("{server}{uri}"), sought, rewritten))
                }
                Some(located) if !has_foreign && (!target.is_prefix || located.contains(MARK)) => {
                    let narrowing = &Narrowing::default();
                    let path = &cut(target, &located).unwrap_or_default();
                    let exact = server
                        .contains('$')
                        .then(|| Pattern::by_default(&server, Sought { path, narrowing, ..sought }));
                    patterns.extend(exact);
                }
                Some(located) if !target.is_prefix && located.ends_with(name) => {
                    patterns.insert(at(&format!("{server}{start}$any"), &name[1..]));
                }
                _ => {
                    patterns.insert(Pattern::by_default(
                        &server,
                        Sought { path: &start, is_prefix: true, ..sought },
                    ));
                }
            }
            server.contains('$') || has_foreign || located.is_none() && names.iter().any(is_capture)
        } else {
            false
        };
        if is_doubtful {
            self.doubt.get_or_insert_with(|| format!("location {}", site.name));
        }
    }

    /// For a prefix that ends before a dialect's URL has come to its source.
    pub(super) fn doubt_dialect(&mut self, request: Request<'_>, site: &Site, target: &Target) {
        let path = target.path();
        // Under `location /`, any other prefix is one of the paths that the URLs carry.
        let is_of_url =
            |segment: &str| ["insecure", "unsafe", "_", "plain"].contains(&segment) || segment.contains(':');
        if site.name != "/" || path.split('/').any(is_of_url) {
            self.doubt.get_or_insert_with(|| format!("location {}", site.name));
            self.take_location(&site.name, target);
            self.ask_as_carried(request, site, &all_under(target, "/"));
        }
    }
}

/// What is left of `prefix` by a rewrite that only changes the ends of paths, as `^(.*)/$ $1/index.html` does.
fn kept_start<'p>(rewrite: &Rewrite, prefix: &'p str) -> Option<&'p str> {
    let start = literal_start(&rewrite.path);
    let group = rewrite.regex.trim_start_matches('^').strip_prefix(start)?;
    let end = ["(.*)", "(.+)", "(/.*)", "(/.+)"].iter().find_map(|all| group.strip_prefix(all))?;
    let name = prefix.rfind('/')? + 1;
    let len = match ["\\.", "/", "$"].iter().any(|it| end.starts_with(it)) {
        true => prefix[name..].find('.').map_or(prefix.len(), |dot| name + dot),
        false => name,
    };
    (rewrite.path[start.len()..].starts_with("${1}") && len >= start.len()).then(|| &prefix[..len])
}

fn all_under(target: &Target, start: &str) -> Target {
    Target { query: String::new(), is_prefix: true, ..target.at(start) }
}

fn literal_start(template: &str) -> &str {
    template.split('$').next().unwrap_or_default()
}

/// Whether the made-up name has come through, with no part of it moved to the front.
fn keeps_mark(target: &Target, path: &str) -> bool {
    let count = |text: &str| text.matches(EXTENSION).count();
    path.split_once(MARK).is_some_and(|(before, _)| count(before) <= count(&target.escaped))
}

/// A `proxy_pass` as its scheme and server, with wildcards for their variables, and its URI.
fn split_address(address: &str) -> (String, String) {
    let from = address.find("://").map_or(0, |at| at + 3);
    let ends = ["/", "${uri}", "${request_uri}", "${document_uri}"].map(|end| address[from..].find(end));
    let (server, uri) =
        address.split_at(ends.into_iter().flatten().min().map_or(address.len(), |at| from + at));
    let server = match from {
        _ if !server.contains('$') => server.into(),
        0 => format!("${{scheme}}://{ANY_SERVER}"),
        _ => tokens(server).into_iter().map(|token| token.err().unwrap_or(ANY_SERVER)).collect(),
    };
    (server, uri.into())
}
