//! `image_store` and `image_lease`. No message quotes a password.

use std::sync::Arc;
use std::time::Duration;

use coldgate_store::{Address, Extras, Store, redacted};

use super::Placed;
use super::words::{Outcome, Parameters, positive, secret, store};
use crate::cluster::Counts;
use crate::nginx::Conf;
use crate::nginx::log::Level;

const NAMES: [&str; 6] = ["endpoint", "region", "credentials", "ca", "timeout", "ttl"];

const TTL: u64 = 3000;

/// It is renewed three times as often, and one renewal may be late.
const LEAST_TTL: u64 = 300;

pub fn image_store(conf: &Conf, words: &[&str]) -> Outcome {
    let value = (words != ["off"]).then(|| open(conf, words, &NAMES[..5])).transpose()?;
    conf.location()
        .image_stores
        .borrow_mut()
        .push(Placed { value: value.map(|(store, _)| store), place: conf.place() });
    Ok(())
}

pub fn image_lease(conf: &Conf, words: &[&str]) -> Outcome {
    let leases = || {
        let (store, given) = open(conf, words, &NAMES[2..])?;
        let ttl =
            given.get("ttl", |value| conf.millis(value).filter(|&ttl| ttl >= LEAST_TTL))?.unwrap_or(TTL);
        conf.main()
            .cluster
            .leases(store, Duration::from_millis(ttl))
            .ok_or(String::from("a lease needs Valkey or Redis, not S3"))
    };
    let value = (words != ["off"]).then(leases).transpose()?;
    store(conf, &conf.location().image_lease, Placed { value, place: conf.place() })
}

fn open<'w>(conf: &Conf, words: &[&'w str], names: &[&str]) -> Result<(Arc<Store>, Parameters<'w>), String> {
    let (url, main) = (words[0], conf.main());
    let name_of = |word: &'w str| word.split_once('=').map(|(name, _)| name);
    if let Some(&word) =
        words[1..].iter().find(|word| !name_of(word).is_some_and(|name| names.contains(&name)))
    {
        let quoted = name_of(word).map_or("with no name".into(), |name| format!("\"{}\"", redacted(name)));
        return Err(format!("invalid parameter {quoted}"));
    }
    let given = Parameters::read(&words[1..], names).map_err(|_| "duplicate parameter")?;
    let text = |name| given.get(name, Some).ok().flatten();
    let path = |name| text(name).map(|path: &str| format!("file:{}", path.trim_start_matches("file:")));
    // The word may be a password that was written in place of a path.
    let unread = |name| format!("cannot read the file that \"{name}\" names");
    let file = |name| path(name).map(|path| secret(conf, &path).map_err(|_| unread(name))).transpose();
    let extras = Extras {
        endpoint: text("endpoint"),
        region: text("region"),
        credentials: file("credentials")?.map(|bytes| String::from_utf8_lossy(&bytes).into()),
        ca: file("ca")?,
        timeout: given.get("timeout", |value| positive(conf.millis(value)))?.map(Duration::from_millis),
    };
    // The master has all of its environment, though it gives its workers next to none.
    let address = Address::new(url, extras, &|name| std::env::var(name).ok());
    let address = address.map_err(|problem| format!("invalid store \"{}\" ({problem})", redacted(url)))?;
    if let Some(warning) = address.warning {
        conf.log(Level::Warn, format_args!("the store \"{}\" {warning}", address.label));
    }
    if main.store_counts.get().is_none() {
        store(conf, &main.store_counts, Counts::declare(conf, "coldgate:stores")?)?;
    }
    let identity: Vec<&str> = words.iter().copied().filter(|word| !word.starts_with("ttl=")).collect();
    Ok((main.cluster.store(identity.join(" "), address), given))
}
