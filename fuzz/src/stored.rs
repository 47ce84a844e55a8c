//! What other programs have written: the objects and purges of a shared store, and access logs.

#[allow(dead_code)]
#[path = "../../crates/cli/src/list/log.rs"]
mod log;

use coldgate_store::{Name, Object};
use xxhash_rust::xxh3::xxh3_128;

use crate::lines;
use crate::purges::entry::Entry;
use crate::purges::selector::Selector;

/// A stored result or purge. Its checksum is put right, or nothing behind that would be reached.
pub fn objects(input: &[u8]) {
    let [_, content] = lines(input);
    let sealed = [format!("coldgate 1 {:032x}\n", xxh3_128(content)).as_bytes(), content].concat();
    assert!(sealed == input || Object::from_bytes(input).is_none(), "damage must be noticed");
    if let Some(object) = Object::from_bytes(&sealed) {
        let source = Entry::source_path(object.key.as_bytes(), "/img/");
        Name::new(&source, &object.key);
        assert_eq!(Object::from_bytes(&object.to_bytes()), Some(object));
    }
    let selector = Selector::from_bytes(Some(content));
    assert_eq!(Selector::from_bytes(Some(&selector.to_bytes())).to_bytes(), selector.to_bytes());
    for (path, is_prefix) in selector.source_paths() {
        assert!(Name::start(&path, is_prefix).starts_with("results/"), "a sweep must keep to the results");
    }
    for key in ["image a http://origin / /img/spring/a.png  w=4 q80  ", "http://origin/img/é?v=1bytes=0-9"] {
        let entry = Entry::read(0, key.as_bytes(), &["/img/".into()]);
        let _ = (selector.matches(&entry), selector.lessons(&entry));
    }
}

/// A line of a log, and the names of its fields.
pub fn access_logs(input: &[u8]) {
    let [line, names] = lines(input).map(String::from_utf8_lossy);
    let _ = (log::in_text(&line), log::in_json(&line), log::in_fields(&line, &names));
}
