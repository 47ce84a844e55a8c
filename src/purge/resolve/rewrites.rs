//! The rewrites that a client may meet and a probe has not.

use super::address::Located;
use super::pose::{Posed, keeps_mark};
use super::sites::{Server, Site};
use super::{Survey, all_under, literal_start};
use crate::nginx::{Block, Probe, Request, Rewrite};
use crate::purge::pattern::tokens;
use crate::purge::regex::may_match_under;
use crate::purge::target::Target;

/// How many rewrites in a row are followed from a source. Each may make a longer path that it matches again.
const MOST_IN_A_ROW: usize = 3;

/// A rewrite, and all that it may make of a target.
pub struct Unseen {
    pub rewrite: Rewrite,
    /// The name of its location, or nothing for a server's.
    location: String,
    /// `None` if the probe has shown that, and only a client might not be rewritten.
    result: Option<Target>,
}

pub fn unseen_rewrites(server: &Server, target: &Target, probe: &Probe<'_>) -> Vec<Unseen> {
    let (last, path) = (probe.request.block(), String::from_utf8_lossy(probe.request.path()));
    let passed = Some(&*path).filter(|_| !probe.was_stopped);
    // Any of these may be where a probe that nothing stopped has been rewritten, but a regular expression that is
    // not its last may have been too narrow for the made-up name.
    let others = server.first_locations(target).filter(|block| block.name() != last.name());
    let others = others.map(|block| (block, passed.filter(|_| !(target.is_prefix && block.is_regex()))));
    let own = [(last.whole_server(), passed.or((!last.name().is_empty()).then_some(&path))), (last, passed)];
    own.into_iter().chain(others).flat_map(|(block, seen)| unseen_in(block, seen, target)).collect()
}

/// `seen` is the path of a probe that has been through the block.
fn unseen_in(block: Block, seen: Option<&str>, target: &Target) -> Vec<Unseen> {
    let (path, mut rewrites) = (target.path(), block.rewrites());
    let unseen = |rewrite, result| Unseen { rewrite, location: block.name(), result };
    if !target.is_prefix {
        let applied = |rewrite: Rewrite| {
            let result = [&*path].into_iter().chain(seen).find_map(|path| apply(&rewrite, path, target))?;
            Some(unseen(rewrite, Some(result).filter(|it| it.is_prefix || seen != Some(&it.path()))))
        };
        return rewrites
            .into_iter()
            .filter(|it| it.is_conditional || seen.is_none())
            .filter_map(applied)
            .collect();
    }
    rewrites.retain(|it| may_match_under(&it.regex, &path));
    if let ([only], Some(seen)) = (&rewrites[..], seen)
        && seen.as_bytes() != Posed::new(target).path
        && seen.starts_with(literal_start(&only.path))
        && keeps_mark(target, seen)
    {
        return rewrites.into_iter().filter(|it| it.is_conditional).map(|it| unseen(it, None)).collect();
    }
    let widened = |rewrite: Rewrite| {
        let result = under(target, kept_start(&rewrite, &path).unwrap_or(literal_start(&rewrite.path)));
        (result != *target).then(|| unseen(rewrite, Some(result)))
    };
    rewrites.into_iter().filter_map(widened).collect()
}

impl Survey {
    pub(super) fn follow(&mut self, request: Request<'_>, server: &Server, unseen: &Unseen) {
        let Unseen { rewrite, location, result: Some(result) } = unseen else { return };
        if !result.is_prefix && self.rewrites_behind >= MOST_IN_A_ROW
            || !self.widened.insert((location.clone(), result.escaped.clone(), result.is_prefix))
        {
            return;
        }
        if result.is_prefix {
            self.note_doubt("rewrite", &rewrite.regex);
        }
        self.rewrites_behind += 1;
        for site in server.sites.iter().filter(|site| site.name == *location) {
            self.take_rewritten(request, site, result);
        }
        if !rewrite.stays || location.is_empty() {
            self.ask_whole_server(request, server, result);
        }
        self.rewrites_behind -= 1;
    }

    /// Takes the target for what a `rewrite` in `site` has made of a path.
    pub(super) fn take_rewritten(&mut self, request: Request<'_>, site: &Site, target: &Target) {
        if site.is_keyed_by_client() {
            return;
        }
        self.take_keys(site, target, &[]);
        let posed = Posed::new(target);
        let placed =
            request.probe_rewritten(posed.question(site)).and_then(|it| self.ask_location(it, target));
        self.doubt_address(site, Located::Placed(placed.as_deref()), target, &[]);
    }
}

/// What `rewrite` makes of `path`, under any query. From the first variable that is no capture on, it may be anything.
fn apply(rewrite: &Rewrite, path: &str, target: &Target) -> Option<Target> {
    let mut values = rewrite.captures(path)?;
    values.extend([("uri".into(), path.into()), ("request_uri".into(), target.path())]);
    let mut result = String::new();
    for token in tokens(&rewrite.path) {
        match token.map(|name| values.get(name)) {
            Ok(Some(value)) => result += value,
            Ok(None) => return Some(under(target, &result)),
            Err(text) => result += text,
        }
    }
    Some(Target { is_prefix: false, ..under(target, &result) })
}

fn under(target: &Target, start: &str) -> Target {
    all_under(target, if start.starts_with('/') { start } else { "/" })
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
