//! What a block's image settings come to.

use std::rc::Rc;

use coldgate_imaging::{Grammar, Settings, SigningKey};

use super::{LocationConf, Placed};
use crate::cluster;
use crate::image::{Reader, Rule, Supply, ZONE_BYTES};
use crate::nginx::log::Level;
use crate::nginx::{Conf, Handler, Neighbours, SharedZone, Tls, Upstreams, memory_file};

/// The handler for an image location. It is always the proxy module's, because `proxy_cache` belongs to that.
/// `None` where a nested location has merely inherited the directive, and serves something else.
pub fn handler(
    neighbours: &Neighbours<'_>,
    upstreams: &Upstreams,
    supply: Supply,
    written_here: bool,
) -> Result<Option<Handler>, &'static str> {
    let own = neighbours.upstream_handler(upstreams);
    let handler = match supply {
        Supply::Proxy if own.is_some_and(|own| upstreams.is_proxy(own)) => own,
        Supply::Files if !neighbours.has_handler() => {
            Some(upstreams.proxy.ok_or("needs nginx's proxy module")?)
        }
        _ if !written_here && own.is_none() => return Ok(None),
        Supply::Proxy => {
            return Err("is \"on\" where there is no \"proxy_pass\" (for local images use \"files\")");
        }
        Supply::Files => {
            return Err(
                "is \"files\" where there is a \"proxy_pass\" or another handler (use \"on\" or \"off\")",
            );
        }
    };
    if neighbours.has_proxy_store() {
        Err("cannot work with \"proxy_store\"")
    } else if neighbours.proxies_http2() {
        Err("cannot work with \"proxy_http_version 2\"")
    } else {
        Ok(handler)
    }
}

pub fn reader(conf: &Conf) -> Result<Reader, String> {
    let (own, neighbours) = (conf.location(), Neighbours(conf));
    Ok(Reader {
        grammar: grammar(own)?,
        preset: own.image_options.get().cloned().flatten(),
        formats: own.image_formats.get().cloned().unwrap_or(Settings::default().formats),
        location: neighbours.location().unwrap_or_default(),
        is_prefix: neighbours.is_chosen_by_name(),
    })
}

fn grammar(own: &LocationConf) -> Result<Grammar, String> {
    let mut grammar = Grammar {
        dialect: own.image_dialect.get().copied().unwrap_or_default(),
        widths: own.image_widths.get().cloned().unwrap_or_default(),
        params: own.image_params.get().cloned().unwrap_or_default(),
        source_params: own.image_source_params.get().cloned().unwrap_or_default(),
        ..Grammar::default()
    };
    for ((name, is_private), place) in own.image_hosts.borrow().iter().filter_map(Placed::if_on) {
        let allowed = grammar.hosts.allow(name, *is_private);
        allowed.map_err(|problem| format!("{problem} in \"image_allow_host\" directive in {place}"))?;
    }
    for ((id, secret), place) in own.image_signing_keys.borrow().iter().filter_map(Placed::if_on) {
        let key = SigningKey::new(id, secret, grammar.dialect);
        grammar
            .keys
            .push(key.map_err(|problem| format!("{problem} in \"image_signing_key\" directive in {place}"))?);
    }
    Ok(grammar)
}

pub fn rule(conf: &Conf, supply: Supply, ttl_jitter: f64, place: &str) -> Result<Rule, String> {
    let (own, neighbours, defaults) = (conf.location(), Neighbours(conf), Settings::default());
    let reader = own.reader().expect("a block's reader is made first");
    if conf.main().ledger.get().is_none() {
        let ledger = SharedZone::declare(conf, "coldgate:images", ZONE_BYTES);
        let ledger = ledger.ok_or("cannot declare a shared zone")?;
        conf.main().ledger.get_or_init(|| ledger);
        if let Err(error) = memory_file::create() {
            conf.log(
                Level::Warn,
                format_args!("images will not share decodes: memfd_create() failed ({error})"),
            );
        }
    }
    let is_a_name =
        |(name, _): &(String, bool)| name.trim_matches(['[', ']']).parse::<std::net::IpAddr>().is_err();
    if own.image_hosts.borrow().iter().flat_map(|host| &host.value).any(is_a_name)
        && !neighbours.has_resolver()
    {
        conf.log(
            Level::Warn,
            format_args!("\"image_allow_host\" needs a \"resolver\" to fetch anything in {place}"),
        );
    }
    let settings = Settings {
        formats: reader.formats.clone(),
        quality: own.image_quality.get().copied().unwrap_or(defaults.quality),
        effort: own.image_effort.get().copied().unwrap_or(defaults.effort),
        max_pixels: own.image_max_pixels.get().copied().unwrap_or(defaults.max_pixels),
        watermark: own.image_watermark.get().cloned().flatten(),
    };
    Ok(Rule {
        supply,
        fingerprint: settings.fingerprint(),
        settings,
        max_bytes: own.image_max_bytes.get().copied().unwrap_or(50 << 20),
        timeout: own.image_timeout.get().copied().unwrap_or(20_000),
        cache_valid: own.image_cache_valid.get().copied().unwrap_or(30 * 86_400),
        ttl_jitter,
        degrades: own.image_degrade.get().copied().unwrap_or(false),
        tls: if reader.grammar.hosts.is_empty() {
            None
        } else {
            tls(conf).map_err(|problem| format!("{problem} in {place}"))?
        },
        authenticated: own.access().is_some_and(|access| access.guards.authenticate()),
        reader: Rc::clone(reader),
        cluster: cluster_rule(own),
    })
}

fn cluster_rule(own: &LocationConf) -> Option<cluster::Rule> {
    let stores = own.image_stores.borrow().iter().filter_map(|store| store.value.clone()).collect();
    cluster::Rule::new(stores, own.image_lease.get().and_then(|lease| lease.value.clone()))
}

fn tls(conf: &Conf) -> Result<Option<Tls>, String> {
    let (trusted, mut made) = (Neighbours(conf).trusted_certificate(), conf.main().tls.borrow_mut());
    let tls = made.get(&trusted).map_or_else(|| Tls::new(conf, &trusted), |&tls| Ok(tls))?;
    Ok(*made.entry(trusted).or_insert(tls))
}
