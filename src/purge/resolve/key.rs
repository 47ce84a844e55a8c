//! The entries of a plain location that has a `proxy_cache_key`.

use super::Survey;
use super::pose::{MARK, Posed};
use super::sites::Site;
use crate::nginx::Request;
use crate::purge::pattern::{Pattern, Sought, Token, is_url, tokens};
use crate::purge::target::{Narrowing, Target, decoded, split_query};

impl Site {
    fn plain_key(&self) -> Option<&str> {
        self.caching.key.as_deref().filter(|_| self.supply.is_none())
    }

    /// Whether its keys hold the URL as the client wrote it, whatever is made of that.
    pub(super) fn is_keyed_by_client(&self) -> bool {
        self.plain_key().is_some_and(|key| tokens(key).contains(&Ok("request_uri")))
    }
}

impl Survey {
    /// Takes the keys that hold the target where the variables of `site` say.
    pub(super) fn take_keys(&mut self, site: &Site, target: &Target, rewritten: &[String]) {
        if let Some(key) =
            site.plain_key().filter(|_| self.rewrites_behind == 0 || !site.is_keyed_by_client())
        {
            self.selector.patterns.extend(site.seek(target, |it| Pattern::by_template(key, it, rewritten)));
        }
    }

    /// Allows for a key that has the URL only through `set`, `map` or a capture. What those come to for the probe
    /// shows how much of the path is left to look for. Of a hash nothing is, so every such key is taken.
    pub(super) fn doubt_key(&mut self, site: &Site, probe: Request<'_>, target: &Target) {
        let Some(key) = site.plain_key() else { return };
        let names = || tokens(key).into_iter().filter_map(Token::ok);
        // `Entry` reads the last itself.
        if names().any(is_url) || tokens(key).first() == Some(&Ok("image_key")) {
            return;
        }
        let values: Vec<String> = names().filter_map(|name| Some(decoded(&probe.evaluate(name)?))).collect();
        let (path, posed) = (target.path(), Posed::new(target).path);
        if values.iter().any(|value| split_query(value).0.as_bytes() == posed) {
            return;
        }
        let name = path.rsplit('/').next().filter(|name| !name.is_empty() && !target.is_prefix);
        let mark = if target.is_prefix { MARK } else { "" };
        let is_held = |text: &&str| values.iter().any(|value| value.contains(&format!("{text}{mark}")));
        let (before, path) =
            [&*path].into_iter().chain(name).find(is_held).map_or((key, ""), |text| ("$any", text));
        let narrowing = &Narrowing::default();
        let sought = Sought { cache: site.caching.cache, host: None, path, is_prefix: true, narrowing };
        self.selector.patterns.insert(Pattern::by_default(before, sought));
        self.note_doubt("proxy_cache_key", key);
    }
}
