//! The image directives that take more than one plain value.

use std::rc::Rc;
use std::sync::Arc;

use coldgate_imaging::{Format, Params, Placement, Quality, SourceParams, Watermark};

use super::Placed;
use super::words::{Outcome, Parameters, items, one_of, percent, secret, store, valid};
use crate::image::{Preset, Supply};
use crate::nginx::Conf;

pub fn transform(conf: &Conf, words: &[&str]) -> Outcome {
    let choices = [("on", Some(Supply::Proxy)), ("files", Some(Supply::Files)), ("off", None)];
    let value = valid(words[0], one_of(words[0], choices))?;
    store(conf, &conf.location().image_transform, Placed { value, place: conf.place() })
}

pub fn formats(conf: &Conf, words: &[&str]) -> Outcome {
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

pub fn quality(conf: &Conf, words: &[&str]) -> Outcome {
    let mut quality = Quality::default();
    for item in items(words) {
        let pair = item.split_once('=').and_then(|(name, number)| name.parse().ok().zip(number.parse().ok()));
        let (format, number) = valid(item, pair)?;
        quality.set(format, number).map_err(|problem| format!("invalid value \"{item}\" ({problem})"))?;
    }
    store(conf, &conf.location().image_quality, quality)
}

pub fn options(conf: &Conf, words: &[&str]) -> Outcome {
    let text = words[0].trim_start_matches('?');
    let parse = || Preset::parse(conf, text).map_err(|bad| format!("invalid value \"{text}\" ({bad})"));
    store(conf, &conf.location().image_options, (text != "off").then(parse).transpose()?.map(Rc::new))
}

pub fn widths(conf: &Conf, words: &[&str]) -> Outcome {
    let width = |item: &str| valid(item, item.parse().ok().filter(|width| (1..=16_383).contains(width)));
    let mut widths = items(words).filter(|_| words != ["off"]).map(width).collect::<Result<Vec<u32>, _>>()?;
    widths.sort_unstable();
    store(conf, &conf.location().image_widths, widths)
}

/// `None` for `all`.
fn names<'w>(words: &[&'w str]) -> Option<impl Iterator<Item = &'w str>> {
    (words != ["all"]).then(|| items(words).filter(move |_| words != ["none"] && words != ["off"]))
}

pub fn params(conf: &Conf, words: &[&str]) -> Outcome {
    let params = names(words).map(Params::from_names).transpose();
    let params = params.map_err(|name| format!("unknown image option \"{name}\""))?;
    store(conf, &conf.location().image_params, params.unwrap_or_default())
}

pub fn source_params(conf: &Conf, words: &[&str]) -> Outcome {
    store(
        conf,
        &conf.location().image_source_params,
        names(words).map(SourceParams::only).unwrap_or_default(),
    )
}

pub fn signing_key(conf: &Conf, words: &[&str]) -> Outcome {
    let value = match words {
        ["off"] => None,
        [id, word] => Some((id.to_string(), secret(conf, word)?)),
        _ => return Err("invalid number of arguments".into()),
    };
    conf.main().used.set(true);
    conf.location().image_signing_keys.borrow_mut().push(Placed { value, place: conf.place() });
    Ok(())
}

pub fn allow_host(conf: &Conf, words: &[&str]) -> Outcome {
    let is_private = words.contains(&"private");
    let names: Vec<&str> = items(words).filter(|&name| name != "private").collect();
    valid(words[0], names.first())?;
    conf.main().used.set(true);
    let placed = |name: &str| Placed {
        value: (name != "off").then(|| (name.into(), is_private)),
        place: conf.place(),
    };
    conf.location().image_hosts.borrow_mut().extend(names.into_iter().map(placed));
    Ok(())
}

pub fn watermark(conf: &Conf, words: &[&str]) -> Outcome {
    if words == ["off"] {
        return store(conf, &conf.location().image_watermark, None);
    }
    let (given, usual) =
        (Parameters::read(&words[1..], &["position", "opacity", "scale", "margin"])?, Placement::default());
    let placement = Placement {
        position: given.get("position", |value| value.parse().ok())?.unwrap_or(usual.position),
        opacity: given.get("opacity", share)?.unwrap_or(usual.opacity),
        scale: given.get("scale", share)?.unwrap_or(usual.scale),
        margin: given
            .get("margin", |value| value.trim_end_matches("px").parse().ok())?
            .unwrap_or(usual.margin),
    };
    let mark = Watermark::new(&conf.read(words[0])?, placement);
    let mark = mark.map_err(|error| format!("cannot use \"{}\" ({error})", words[0]))?;
    store(conf, &conf.location().image_watermark, Some(Arc::new(mark)))
}

/// `70%`, `70` or `0.7`, in percent. A bare 1 could be either all or next to nothing, so it is refused.
fn share(word: &str) -> Option<u8> {
    let fraction = word.parse::<f64>().ok().filter(|&number| word.contains('.') && number <= 1.0);
    let share = fraction.map(|fraction| fraction * 100.0).or(percent(word)).filter(|_| word != "1")?;
    (1.0..=100.0).contains(&share).then_some(share.round() as u8)
}
