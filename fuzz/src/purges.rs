//! A purge's parameters, cache keys, `proxy_cache_key` templates and the starts of regular expressions.
//!
//! The module cannot be linked without nginx, so these of its files are compiled here.

#![allow(dead_code)]

#[path = "../../src/purge/entry.rs"]
pub mod entry;
#[path = "../../src/purge/pattern.rs"]
mod pattern;
#[path = "../../src/purge/regex.rs"]
mod regex;
#[path = "../../src/purge/selector.rs"]
pub mod selector;
#[path = "../../src/purge/target.rs"]
mod target;
#[path = "../../src/purge/wanted.rs"]
mod wanted;

use entry::{Entry, Realm};
use pattern::{Pattern, Sought};
use selector::{Place, Selector};
use target::Narrowing;
use wanted::Wanted;

use crate::lines;

/// A purge's query, a template, a key and a regular expression.
pub fn requests(input: &[u8]) {
    let [query, template, key, expression] = lines(input);
    let [template, expression] = [template, expression].map(String::from_utf8_lossy);
    let entry = Entry::read(0, key, &["/img/".into()]);
    Entry::source_path(key, "/img/");
    let Ok(wanted) = Wanted::read(query, |time| time.parse().ok()) else { return };
    for target in wanted.targets.iter().take(3) {
        assert!(
            target.escaped.starts_with('/') && target.escaped.bytes().all(|byte| byte.is_ascii_graphic())
        );
        let (path, narrowing, is_prefix) = (&target.path(), &Narrowing::by(&target.query), target.is_prefix);
        regex::may_match_under(&expression, path);

        let sought = Sought { cache: None, host: target.host.as_deref(), path, is_prefix, narrowing };
        let mut selector = Selector::default();
        selector.patterns.extend(Pattern::by_template(&template, sought, &[]));
        selector.patterns.insert(Pattern::by_default("http://origin", sought));
        selector.places.insert(Place { is_prefix, ..Place::under(None, Realm::Public, path) });
        selector.lessons(&entry);
        let stored = Selector::from_bytes(Some(&selector.to_bytes()));
        assert_eq!(selector.matches(&entry), stored.matches(&entry), "other replicas must purge the same");

        let query = if target.query.is_empty() { String::new() } else { format!("?{}", target.query) };
        let own = format!("http://origin{}{query}", target.escaped);
        assert!(
            selector.matches(&Entry::read(0, own.as_bytes(), &[])),
            "a purge must find its own URL: {own}"
        );
    }
}
