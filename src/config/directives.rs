//! The directives. `docs/directives.md` describes them.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ffi::CStr;
use std::rc::Rc;

use coldgate_imaging::{Format, Quality};

use super::{LimitCold, Placed};
use crate::gate::{Zone, ZoneLimits};
use crate::image::Origin;
use crate::nginx::Arguments::{self, Many, One};
use crate::nginx::Context::{self, Anywhere, Http, Location};
use crate::nginx::log::Level;
use crate::nginx::{Conf, Directive, SharedZone, wakeup};

type Outcome = Result<(), String>;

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

pub static DIRECTIVES: [Directive; 17] = [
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
    simple!(c"cold_grace", grace, |conf, word| if word == "off" {
        Some(None)
    } else {
        conf.seconds(word).map(Some)
    }),
    directive(c"image_transform", Location, One, image_transform),
    directive(c"image_formats", Anywhere, Many, image_formats),
    directive(c"image_quality", Anywhere, Many, image_quality),
    simple!(c"image_max_bytes", image_max_bytes, |conf, word| positive(conf.size(word))),
    simple!(c"image_max_pixels", image_max_pixels, |_, word| positive(pixels(word))),
    simple!(c"image_timeout", image_timeout, |conf, word| positive(conf.millis(word))),
    simple!(c"image_cache_valid", image_cache_valid, |conf, word| positive(conf.seconds(word))),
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
        wait: given.get("wait", |value| conf.millis(value))?.unwrap_or(5000),
    };

    let mut zones = conf.main().zones.borrow_mut();
    if zones.iter().any(|zone| zone.name == name) {
        return Err(format!("duplicate zone \"{name}\""));
    }
    let memory =
        SharedZone::declare(conf, name, size as usize).ok_or(format!("the name \"{name}\" is taken"))?;
    wakeup::create().map_err(|error| format!("eventfd() failed ({error})"))?;
    zones.push(Rc::new(Zone::new(name, memory, limits)));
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

fn image_transform(conf: &Conf, words: &[&str]) -> Outcome {
    let choices = [("on", Some(Origin::Proxy)), ("files", Some(Origin::Files)), ("off", None)];
    let value = valid(words[0], one_of(words[0], choices))?;
    store(conf, &conf.location().image_transform, Placed { value, place: conf.place() })
}

fn image_formats(conf: &Conf, words: &[&str]) -> Outcome {
    let mut formats = Vec::new();
    for name in items(words).filter(|_| words != ["off"]) {
        let format: Format = valid(name, name.parse().ok())?;
        if formats.contains(&format) {
            return Err(format!("duplicate format \"{name}\""));
        }
        formats.push(format);
    }
    store(conf, &conf.location().image_formats, formats)
}

fn image_quality(conf: &Conf, words: &[&str]) -> Outcome {
    let mut quality = Quality::default();
    for item in items(words) {
        let pair = item.split_once('=').and_then(|(name, number)| name.parse().ok().zip(number.parse().ok()));
        let (format, number) = valid(item, pair)?;
        quality.set(format, number).map_err(|problem| format!("invalid value \"{item}\" ({problem})"))?;
    }
    store(conf, &conf.location().image_quality, quality)
}

/// The `name=value` arguments of a directive.
struct Parameters<'w>(BTreeMap<&'w str, &'w str>);

impl<'w> Parameters<'w> {
    fn read(words: &[&'w str], names: &[&str]) -> Result<Self, String> {
        let mut given = BTreeMap::new();
        for word in words {
            let pair = word.split_once('=').filter(|(name, _)| names.contains(name));
            let (name, value) = pair.ok_or(format!("invalid parameter \"{word}\""))?;
            if given.insert(name, value).is_some() {
                return Err(format!("duplicate parameter \"{word}\""));
            }
        }
        Ok(Self(given))
    }

    fn get<T>(&self, name: &str, parse: impl FnOnce(&'w str) -> Option<T>) -> Result<Option<T>, String> {
        self.0.get(name).map(|value| valid(&format!("{name}={value}"), parse(value))).transpose()
    }
}

fn store<T>(conf: &Conf, setting: &OnceCell<T>, value: T) -> Outcome {
    conf.main().used.set(true);
    setting.set(value).map_err(|_| "duplicate setting".into())
}

fn valid<T>(word: &str, parsed: Option<T>) -> Result<T, String> {
    parsed.ok_or(format!("invalid value \"{word}\""))
}

/// The items of a list, whether spaces or commas part them.
fn items<'w>(words: &[&'w str]) -> impl Iterator<Item = &'w str> {
    words.iter().flat_map(|word| word.split([',', ' '])).filter(|item| !item.is_empty())
}

fn one_of<T, const N: usize>(word: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, value)| value)
}

fn flag(_: &Conf, word: &str) -> Option<bool> {
    one_of(word, [("on", true), ("off", false)])
}

fn positive(number: Option<u64>) -> Option<u64> {
    number.filter(|&number| number > 0)
}

/// `auto` is `Some(None)`.
fn or_auto<T>(word: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<Option<T>> {
    if word.eq_ignore_ascii_case("auto") { Some(None) } else { parse(word).map(Some) }
}

/// A count, or with `k` or `m` thousands or millions, as cameras count them.
fn pixels(word: &str) -> Option<u64> {
    let scaled = |suffix: [char; 2], unit| Some((word.strip_suffix(suffix)?, unit));
    let (digits, unit) = scaled(['m', 'M'], 1_000_000).or(scaled(['k', 'K'], 1000)).unwrap_or((word, 1));
    digits.parse::<u64>().ok()?.checked_mul(unit)
}
