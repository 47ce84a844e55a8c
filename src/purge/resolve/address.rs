//! The variables in a location's `proxy_pass`, `root` or `alias`, which a client may give other values than a probe.

use super::pose::{MARK, cut, keeps_mark};
use super::sites::Site;
use super::{Survey, literal_start};
use crate::image::Supply;
use crate::purge::entry::Realm;
use crate::purge::pattern::{Pattern, Sought, Token, is_url, tokens};
use crate::purge::selector::Place;
use crate::purge::target::{Narrowing, Target, decoded, merged, split_query};

/// Stands for any server in a key.
const ANY_SERVER: &str = "${proxy_host}";

/// The file, or the target at an origin, that a probe has come to.
#[derive(Clone, Copy)]
pub enum Located<'l> {
    /// nginx itself has led it to the location.
    Led(&'l str),
    /// It was put there, so it had no captures.
    Placed(Option<&'l str>),
}

struct Address {
    /// With its scheme, and with wildcards for its variables. Files have none.
    server: String,
    uri: String,
    has_url: bool,
    has_capture: bool,
    /// Whether it has a variable that the URL does not decide.
    has_foreign: bool,
}

impl Survey {
    pub(super) fn doubt_address(
        &mut self,
        site: &Site,
        located: Located<'_>,
        target: &Target,
        rewritten: &[String],
    ) {
        let Some(address) = Address::of(site) else { return };
        let located = match located {
            Located::Led(url) => Some(url),
            Located::Placed(url) => url.filter(|_| !address.has_capture && !address.has_foreign),
        };
        let located = located.filter(|located| !target.is_prefix || keeps_mark(target, located));
        let is_lost = located.is_none() && address.has_capture;
        match site.supply {
            // Results name the paths that they were asked by, and lead to their sources.
            Some(supply) if target.is_prefix && is_lost => {
                self.add(Some(Place::under(target.host.clone(), address.realm(supply), &address.start())));
            }
            None if site.caching.key.is_none() => {
                let patterns = |sought: Sought<'_>| {
                    address.patterns(Sought { host: None, ..sought }, located, target, rewritten)
                };
                self.selector.patterns.extend(site.seek(target, patterns));
                if !(is_lost || address.has_foreign || address.server.contains('$')) {
                    return;
                }
            }
            _ => return,
        }
        self.note_doubt("location", &site.name);
    }
}

impl Address {
    /// `None` for a `proxy_pass` without variables.
    fn of(site: &Site) -> Option<Self> {
        let (server, uri) = match site.supply {
            Some(Supply::Files) => (String::new(), site.block.root()),
            _ => split_address(site.caching.pass.as_ref()?),
        };
        let names = || tokens(&uri).into_iter().filter_map(Token::ok);
        let is_capture = |name: &str| name.parse::<u8>().is_ok() || site.name.contains(&format!("<{name}>"));
        let is_foreign =
            |name| !is_capture(name) && !is_url(name) && !["is_args", "args", "query_string"].contains(&name);
        let (has_url, has_capture, has_foreign) =
            (names().any(is_url), names().any(is_capture), names().any(is_foreign));
        Some(Self { server, uri, has_url, has_capture, has_foreign })
    }

    /// What every path there starts with.
    fn start(&self) -> String {
        merged(&decoded(literal_start(split_query(&self.uri).0)))
    }

    fn realm(&self, supply: Supply) -> Realm {
        match supply {
            Supply::Files => Realm::Files,
            Supply::Proxy if self.server.contains('$') => Realm::origin(Realm::ANY_SERVER),
            Supply::Proxy => Realm::origin(&self.server),
        }
    }

    /// For the proxy module's own keys, beyond the one that the probe has found.
    fn patterns(
        &self,
        sought: Sought<'_>,
        located: Option<&str>,
        target: &Target,
        rewritten: &[String],
    ) -> Vec<Pattern> {
        let Self { server, uri, .. } = self;
        let at = |start: &str, path: &str| Pattern::by_default(start, Sought { path, ..sought });
        let name = &sought.path[sought.path.rfind('/').unwrap_or(0)..];
        match located.map(|located| decoded(split_query(located).0)) {
            _ if uri.is_empty() => rewritten
                .iter()
                .map(String::as_str)
                .chain([sought.path])
                .map(|path| at(server, path))
                .collect(),
            _ if self.has_url => Pattern::by_template(&format!("{server}{uri}"), sought, rewritten),
            Some(located) if !self.has_foreign && (!target.is_prefix || located.contains(MARK)) => {
                let (path, narrowing) = (&cut(target, &located).unwrap_or_default(), &Narrowing::default());
                let anywhere = || Pattern::by_default(server, Sought { path, narrowing, ..sought });
                server.contains('$').then(anywhere).into_iter().collect()
            }
            Some(located) if !target.is_prefix && located.ends_with(name) => {
                vec![at(&format!("{server}{}$any", self.start()), &name[1..])]
            }
            _ => vec![Pattern::by_default(server, Sought { path: &self.start(), is_prefix: true, ..sought })],
        }
    }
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
