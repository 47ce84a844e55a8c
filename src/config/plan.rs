//! Merging a block's settings into a plan, and refusing the combinations that cannot work.

use std::rc::Rc;

use coldgate_imaging::Dialect;

use super::{Access, LimitCold, LocationConf, Placed, image_plan, service_directives};
use crate::gate::{self, Zone};
use crate::meter::Meter;
use crate::nginx::log::Level;
use crate::nginx::{Conf, Handler, Neighbours, SharedZone, Upstreams};
use crate::purge::{Reach, Site};
use crate::{image, origin};

/// What the module does in one location.
pub struct Plan {
    /// The content handler that the module stands in front of.
    pub handler: Handler,
    /// Whether that is the proxy module's.
    pub is_proxy: bool,
    /// Whether it speaks HTTP/2 to the origin, so that the module cannot read a request or a stored header.
    pub packs_headers: bool,
    pub meter: Rc<Meter>,
    pub gate: Option<gate::Rule>,
    pub image: Option<image::Rule>,
    /// `cold_grace`, in seconds.
    pub grace: Option<u64>,
    /// In percent.
    pub ttl_jitter: f64,
    pub early_refresh: bool,
    pub origin: Option<origin::Rule>,
}

pub fn merge(conf: &Conf, parent: &LocationConf) -> Result<(), String> {
    let Some(upstreams) = conf.main().upstreams.get() else { return Ok(()) };
    let (own, neighbours) = (conf.location(), Neighbours(conf));
    let (gate_written, image_written) = (own.limit_cold.get().is_some(), own.image_transform.get().is_some());
    own.inherit(parent);
    let (reader, is_catch_all) = (image_plan::reader(conf)?, neighbours.location().as_deref() == Some("/"));
    own.reader.get_or_init(|| reader.into());
    own.access.get_or_init(|| Access {
        guards: neighbours.guards(),
        is_catch_all: is_catch_all && !neighbours.is_clause() && !neighbours.is_internal(),
    });

    if let Some(service) =
        parent.service.get().filter(|_| neighbours.is_clause() && !neighbours.has_handler())
    {
        own.service.get_or_init(|| service.clone());
        neighbours.take_over();
    }
    if let Some(Placed { place, .. }) = own.service.get().filter(|_| !neighbours.is_taken_over()) {
        return Err(format!("{} in {place}", service_directives::RIVAL));
    }

    let limit = own.limit_cold.get().and_then(Placed::if_on);
    let zone = limit.map(|(limit, place)| find_zone(conf, limit, place)).transpose()?;
    let transform = own.image_transform.get().and_then(Placed::if_on);
    let mut handler = neighbours.upstream_handler(upstreams);
    let is_borrowed = neighbours.is_clause() && !neighbours.has_handler();
    if is_borrowed {
        // The location's own handler runs, with this block's settings.
        handler = parent.plan().map(|plan| plan.handler);
    } else if let Some((&supply, place)) = transform {
        handler = image_plan::handler(&neighbours, upstreams, supply, image_written)
            .map_err(|problem| format!("\"image_transform\" {problem} in {place}"))?;
    }

    let is_leaf = neighbours.location().is_some() && !neighbours.has_inner_blocks();
    if let Some(Placed { value: name, place }) =
        own.needs_gate.get().filter(|_| is_leaf && limit.and(handler).is_none())
    {
        return Err(format!(
            "\"{name}\" does nothing without \"limit_cold\" and something to guard in {place}"
        ));
    }
    let Some(handler) = handler else {
        return match limit.filter(|_| gate_written && is_leaf) {
            Some((_, place)) => Err(format!(
                "\"limit_cold\" has nothing to guard: its location needs \"proxy_pass\", \"fastcgi_pass\", \
                 \"uwsgi_pass\", \"scgi_pass\", \"grpc_pass\" or \"image_transform files\" in {place}"
            )),
            None => Ok(()),
        };
    };
    let ttl_jitter = limit.map_or(0.0, |_| own.ttl_jitter.get().copied().unwrap_or(10.0));
    let image =
        transform.map(|(&supply, place)| image_plan::rule(conf, supply, ttl_jitter, place)).transpose()?;
    let gate = limit.zip(zone).map(|((limit, _), zone)| gate_rule(conf, limit, zone, image.as_ref()));
    if let Some((_, place)) = transform.filter(|_| !neighbours.is_clause()) {
        let (slices, problem) =
            (neighbours.slices(), format!("\"image_transform\" cannot work with \"slice\" in {place}"));
        conf.main().last_checks.borrow_mut().push(Box::new(move |conf| slices(conf).then_some(problem)));
        if image.as_ref().is_some_and(|image| image.cluster.is_some())
            && !(neighbours.has_proxy_cache() && gate.is_some())
        {
            return Err(format!(
                "\"image_store\" and \"image_lease\" need \"proxy_cache\" and \"limit_cold\" in {place}"
            ));
        }
        if image.as_ref().is_some_and(|image| image.cluster.is_some() && image.authenticated) {
            conf.log(
                Level::Warn,
                format_args!("results that need a password are not shared with other replicas in {place}"),
            );
        }
        let warn =
            |lack| conf.log(Level::Warn, format_args!("\"image_transform\" without {lack} in {place}"));
        if !neighbours.has_proxy_cache() {
            warn("\"proxy_cache\" transforms the image again for every request");
        }
        if gate.is_none() {
            warn("\"limit_cold\" lets any number of transforms pile up");
        }
    }

    let grace = own.grace.get().copied().flatten();
    if gate.is_some() || image.is_some() || grace.is_some() {
        let early_refresh =
            gate.as_ref().is_some_and(|gate| !gate.dry_run) && own.early_refresh.get() == Some(&true);
        let origin = gate.as_ref().map(|gate| origin_rule(conf, gate)).transpose()?.flatten();
        let meter = gate.as_ref().map_or_else(|| ungated_meter(conf), |gate| Ok(gate.zone.meter.clone()))?;
        let is_proxy = upstreams.is_proxy(handler);
        let packs_headers = is_proxy && neighbours.proxies_http2();
        if packs_headers && grace.is_some() && neighbours.has_proxy_cache() && !is_borrowed {
            let name = neighbours.location().unwrap_or_default();
            conf.log(
                Level::Warn,
                format_args!(
                    "\"cold_grace\" serves no stale copy with \"proxy_http_version 2\" in location \"{name}\""
                ),
            );
        }
        let plan = Plan {
            handler,
            is_proxy,
            packs_headers,
            meter,
            gate,
            image,
            grace,
            ttl_jitter,
            early_refresh,
            origin,
        };
        if !is_borrowed {
            add_site(conf, upstreams, &plan);
        }
        own.plan.get_or_init(|| plan);
        neighbours.take_over();
    }
    Ok(())
}

fn ungated_meter(conf: &Conf) -> Result<Rc<Meter>, String> {
    let meters = &conf.main().ungated;
    let meter = meters.get().cloned().map_or_else(|| Meter::declare(conf, "").map(Rc::new), Ok)?;
    Ok(Rc::clone(meters.get_or_init(|| meter)))
}

/// Makes the location known to `cold_purge`, if it has a cache.
fn add_site(conf: &Conf, upstreams: &Upstreams, plan: &Plan) {
    let neighbours = Neighbours(conf);
    let Some(caching) = neighbours.caching(upstreams, plan.handler) else { return };
    let name = neighbours.location().unwrap_or_default();
    let reach = match neighbours.is_chosen_by_name() {
        _ if neighbours.is_clause() || neighbours.is_internal() || name.starts_with('@') => Reach::Hidden,
        true if neighbours.is_exact() => Reach::Exact,
        true => Reach::Prefix,
        false => Reach::Regex,
    };
    let supply = plan.image.as_ref().map(|rule| rule.supply);
    let carries_paths =
        plan.image.as_ref().is_some_and(|rule| rule.reader.grammar.dialect != Dialect::Native);
    let site = Site { block: neighbours.block(), name, reach, caching, supply, carries_paths };
    conf.main().sites.borrow_mut().add(site, || neighbours.server_names());
}

impl<T> Placed<Option<T>> {
    pub(super) fn if_on(&self) -> Option<(&T, &str)> {
        Some((self.value.as_ref()?, &self.place))
    }
}

fn find_zone(conf: &Conf, limit: &LimitCold, place: &str) -> Result<Rc<Zone>, String> {
    let zone = conf.main().zones.borrow().iter().find(|zone| zone.name == limit.zone).cloned();
    zone.ok_or(format!("unknown limit_cold_zone \"{}\" in {place}", limit.zone))
}

fn origin_rule(conf: &Conf, gate: &gate::Rule) -> Result<Option<origin::Rule>, String> {
    /// Room for 2,500 upstreams.
    const TABLE_BYTES: usize = 512 * 1024;
    let (own, tables) = (conf.location(), &conf.main().origins);
    let (retry, breaker) = (own.retry.get().copied().flatten(), own.breaker.get().copied().flatten());
    if retry.is_none() && breaker.is_none() {
        return Ok(None);
    }
    let declare = || SharedZone::declare(conf, "coldgate:origins", TABLE_BYTES).map(Rc::new);
    let table = tables.get().cloned().or_else(declare).ok_or("cannot declare a shared zone")?;
    Ok(Some(origin::Rule {
        retry,
        breaker,
        dry_run: gate.dry_run,
        table: Rc::clone(tables.get_or_init(|| table)),
    }))
}

fn gate_rule(conf: &Conf, limit: &LimitCold, zone: Rc<Zone>, image: Option<&image::Rule>) -> gate::Rule {
    let own = conf.location();
    let message = match image {
        Some(image) => {
            // A cold page of 60 large photographs, on two cores, needs about half of this wait.
            zone.expect(image.max_bytes, 15_000);
            "Image transform capacity is temporarily full."
        }
        None => "Origin capacity is temporarily full.",
    };
    gate::Rule {
        zone,
        tenant: limit.tenant,
        priority: limit.priority,
        dry_run: own.dry_run.get().copied().unwrap_or(false),
        status: own.status.get().copied().unwrap_or(503),
        log_level: own.log_level.get().copied().unwrap_or(Level::Error),
        retry_after: own.retry_after.get().copied().unwrap_or(2000),
        message: own.message.get().cloned().unwrap_or(message.into()),
        share_authorized: own.share_authorized.get().copied().unwrap_or(false),
        location: Neighbours(conf).location().unwrap_or_default(),
        storage_known: conf.main().flags.make(),
    }
}
