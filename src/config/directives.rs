//! The directives. `docs/directives.md` describes them.

use std::cell::OnceCell;
use std::ffi::CStr;
use std::rc::Rc;

use coldgate_admission::origins::Breaker;
use coldgate_admission::retry::{Jitter, Retry};
use coldgate_imaging::Effort;

use super::words::{Outcome, Parameters, flag, one_of, or_auto, percent, pixels, positive, store, valid};
use super::{
    LimitCold, Placed, cluster_directives, image_directives as image, service_directives as service,
};
use crate::gate::{Zone, ZoneLimits};
use crate::meter::Meter;
use crate::nginx::Arguments::{self, Many, One};
use crate::nginx::Context::{self, Anywhere, Http, Location};
use crate::nginx::log::Level;
use crate::nginx::{Conf, Directive, SharedZone, seconds};
use crate::service::Service;

const fn directive(
    name: &'static CStr,
    context: Context,
    arguments: Arguments,
    set: fn(&Conf, &[&str]) -> Outcome,
) -> Directive {
    Directive { name, context, arguments, set }
}

/// A directive whose one argument `$parse` turns into a setting of the block.
macro_rules! simple {
    ($name:literal, $setting:ident, $parse:expr) => {
        directive($name, Anywhere, One, |conf, words| {
            let parse: fn(&Conf, &str) -> Option<_> = $parse;
            store(conf, &conf.location().$setting, valid(words[0], parse(conf, words[0]))?)
        })
    };
}

pub static DIRECTIVES: [Directive; 38] = [
    directive(c"limit_cold_zone", Http, Many, limit_cold_zone),
    directive(c"limit_cold", Anywhere, Many, limit_cold),
    simple!(c"limit_cold_dry_run", dry_run, flag),
    simple!(c"limit_cold_status", status, |_, word| word
        .parse()
        .ok()
        .filter(|code| (400..600).contains(code))),
    simple!(c"limit_cold_log_level", log_level, |_, word| {
        one_of(
            word,
            [
                ("info", Level::Info),
                ("notice", Level::Notice),
                ("warn", Level::Warn),
                ("error", Level::Error),
            ],
        )
    }),
    simple!(c"limit_cold_retry_after", retry_after, |conf, word| positive(conf.millis(word))),
    simple!(c"limit_cold_message", message, |_, word| Some(word.into())),
    simple!(c"limit_cold_share_authorized", share_authorized, flag),
    simple!(c"cold_grace", grace, |_, word| if word == "off" { Some(None) } else { seconds(word).map(Some) }),
    directive(c"cold_ttl_jitter", Anywhere, One, |conf, words| {
        let share =
            if words == ["off"] { Some(0.0) } else { percent(words[0]).filter(|&share| share < 100.0) };
        store_gated(conf, "cold_ttl_jitter", &conf.location().ttl_jitter, valid(words[0], share)?)
    }),
    directive(c"cold_early_refresh", Anywhere, One, |conf, words| {
        store_gated(
            conf,
            "cold_early_refresh",
            &conf.location().early_refresh,
            valid(words[0], flag(conf, words[0]))?,
        )
    }),
    directive(c"cold_retry", Anywhere, Many, cold_retry),
    directive(c"cold_breaker", Anywhere, Many, cold_breaker),
    directive(c"cold_metrics", Location, Arguments::None, |conf, _| service::serve(conf, Service::Metrics)),
    directive(c"cold_status", Location, Arguments::None, |conf, _| service::serve(conf, Service::Status)),
    directive(c"cold_health", Location, Arguments::None, |conf, _| service::serve(conf, Service::Health)),
    directive(c"cold_purge", Location, One, service::purge),
    directive(c"image_transform", Location, One, image::transform),
    directive(c"image_formats", Anywhere, Many, image::formats),
    directive(c"image_quality", Anywhere, Many, image::quality),
    simple!(c"image_effort", image_effort, |_, word| one_of(
        word,
        [("fast", Effort::Fast), ("small", Effort::Small)]
    )),
    simple!(c"image_max_bytes", image_max_bytes, |conf, word| positive(conf.size(word))),
    simple!(c"image_max_pixels", image_max_pixels, |_, word| positive(pixels(word))),
    simple!(c"image_timeout", image_timeout, |conf, word| positive(conf.millis(word))),
    simple!(c"image_cache_valid", image_cache_valid, |_, word| positive(seconds(word))),
    simple!(c"image_dialect", image_dialect, |_, word| word.parse().ok()),
    directive(c"image_options", Anywhere, One, image::options),
    directive(c"image_widths", Anywhere, Many, image::widths),
    directive(c"image_params", Anywhere, Many, image::params),
    directive(c"image_source_params", Anywhere, Many, image::source_params),
    directive(c"image_signing_key", Anywhere, Many, image::signing_key),
    directive(c"image_allow_host", Anywhere, Many, image::allow_host),
    directive(c"image_watermark", Anywhere, Many, image::watermark),
    simple!(c"image_degrade", image_degrade, flag),
    directive(c"image_store", Anywhere, Many, cluster_directives::image_store),
    directive(c"image_lease", Anywhere, Many, cluster_directives::image_lease),
    directive(c"image_memory", Http, One, |conf, words| {
        store(
            conf,
            &conf.main().image_memory,
            valid(words[0], or_auto(words[0], |word| positive(conf.size(word))))?,
        )
    }),
    directive(c"image_threads", Http, One, |conf, words| {
        store(conf, &conf.main().image_threads, valid(words[0], or_auto(words[0], |word| word.parse().ok()))?)
    }),
];

/// nginx's slab allocator needs eight pages.
const SMALLEST_ZONE: u64 = 32 * 1024;

fn limit_cold_zone(conf: &Conf, words: &[&str]) -> Outcome {
    let given = Parameters::read(words, &["zone", "slots", "queue", "wait"])?;
    let zone = given.get("zone", |value| {
        let (name, size) = value.split_once(':').filter(|(name, _)| !name.is_empty())?;
        Some((name, conf.size(size)?))
    })?;
    let (name, size) = zone.ok_or("no \"zone=NAME:SIZE\" parameter")?;
    if size < SMALLEST_ZONE {
        return Err(format!("zone \"{name}\" is too small (the least is 32k)"));
    }
    let limits = ZoneLimits {
        slots: given.get("slots", |value| or_auto(value, |word| word.parse().ok()))?.flatten(),
        queue: given.get("queue", |value| value.parse().ok())?.unwrap_or(256),
        wait: given.get("wait", |value| conf.millis(value))?,
    };

    let mut zones = conf.main().zones.borrow_mut();
    if zones.iter().any(|zone| zone.name == name) {
        return Err(format!("duplicate zone \"{name}\""));
    }
    let memory =
        SharedZone::declare(conf, name, size as usize).ok_or(format!("the name \"{name}\" is taken"))?;
    zones.push(Rc::new(Zone::new(name, memory, limits, Meter::declare(conf, name)?)));
    conf.main().used.set(true);
    Ok(())
}

fn limit_cold(conf: &Conf, words: &[&str]) -> Outcome {
    let value = if words == ["off"] {
        None
    } else {
        let given = Parameters::read(words, &["zone", "tenant", "priority"])?;
        let is_priority = |value: &str| value.contains('$') || ["low", "normal"].contains(&value);
        Some(LimitCold {
            zone: given.get("zone", Some)?.ok_or("no \"zone=NAME\" parameter")?.into(),
            tenant: given.get("tenant", |value| conf.template(value))?,
            priority: given.get("priority", |value| conf.template(value).filter(|_| is_priority(value)))?,
        })
    };
    store(conf, &conf.location().limit_cold, Placed { value, place: conf.place() })
}

fn cold_retry(conf: &Conf, words: &[&str]) -> Outcome {
    if words == ["off"] {
        return store_gated(conf, "cold_retry", &conf.location().retry, None);
    }
    let given = Parameters::read(words, &["tries", "base", "cap", "budget", "jitter"])?;
    let time = |name| given.get(name, |value| positive(conf.millis(value)));
    let jitters = [("decorrelated", Jitter::Decorrelated), ("full", Jitter::Full)];
    let retry = Retry {
        tries: given
            .get("tries", |value| value.parse().ok().filter(|&tries| tries > 0))?
            .ok_or("no \"tries=N\" parameter")?,
        base: time("base")?.unwrap_or(100),
        cap: time("cap")?.unwrap_or(5000),
        budget: given.get("budget", percent)?.unwrap_or(10.0),
        jitter: given.get("jitter", |value| one_of(value, jitters))?.unwrap_or(Jitter::Decorrelated),
    };
    store_gated(conf, "cold_retry", &conf.location().retry, Some(retry))
}

fn cold_breaker(conf: &Conf, words: &[&str]) -> Outcome {
    if words == ["off"] {
        return store_gated(conf, "cold_breaker", &conf.location().breaker, None);
    }
    let given = Parameters::read(words, &["failures", "cooldown"])?;
    let breaker = Breaker {
        failures: given
            .get("failures", |value| value.parse().ok().filter(|&count| count > 0))?
            .ok_or("no \"failures=N\" parameter")?,
        cooldown: given
            .get("cooldown", |value| positive(conf.millis(value)))?
            .ok_or("no \"cooldown=TIME\" parameter")?,
    };
    store_gated(conf, "cold_breaker", &conf.location().breaker, Some(breaker))
}

/// Stores a setting that only works behind the gate, and notes if it is switched on.
fn store_gated<T: Default + PartialEq>(
    conf: &Conf,
    name: &'static str,
    setting: &OnceCell<T>,
    value: T,
) -> Outcome {
    if value != T::default() {
        conf.location().needs_gate.get_or_init(|| Placed { value: name, place: conf.place() });
    }
    store(conf, setting, value)
}
