//! Reading the words of a directive.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use crate::nginx::Conf;

pub type Outcome = Result<(), String>;

/// The `name=value` arguments of a directive.
pub struct Parameters<'w>(BTreeMap<&'w str, &'w str>);

impl<'w> Parameters<'w> {
    pub fn read(words: &[&'w str], names: &[&str]) -> Result<Self, String> {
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

    pub fn get<T>(&self, name: &str, parse: impl FnOnce(&'w str) -> Option<T>) -> Result<Option<T>, String> {
        self.0.get(name).map(|value| valid(&format!("{name}={value}"), parse(value))).transpose()
    }
}

pub fn store<T>(conf: &Conf, setting: &OnceCell<T>, value: T) -> Outcome {
    conf.main().used.set(true);
    setting.set(value).map_err(|_| "duplicate setting".into())
}

pub fn valid<T>(word: &str, parsed: Option<T>) -> Result<T, String> {
    parsed.ok_or(format!("invalid value \"{word}\""))
}

/// `SECRET`, or `file:PATH`. An editor ends the line, and may start the file with a byte order mark.
pub fn secret(conf: &Conf, word: &str) -> Result<Vec<u8>, String> {
    let Some(path) = word.strip_prefix("file:") else { return Ok(word.into()) };
    conf.read(path).map(|text| text.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&text).trim_ascii().to_vec())
}

/// The items of a list, whether spaces or commas part them.
pub fn items<'w>(words: &[&'w str]) -> impl Iterator<Item = &'w str> {
    words.iter().flat_map(|word| word.split([',', ' '])).filter(|item| !item.is_empty())
}

pub fn one_of<T, const N: usize>(word: &str, choices: [(&str, T); N]) -> Option<T> {
    choices.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, value)| value)
}

pub fn flag(_: &Conf, word: &str) -> Option<bool> {
    one_of(word, [("on", true), ("off", false)])
}

pub fn positive(number: Option<u64>) -> Option<u64> {
    number.filter(|&number| number > 0)
}

/// `auto` is `Some(None)`.
pub fn or_auto<T>(word: &str, parse: impl FnOnce(&str) -> Option<T>) -> Option<Option<T>> {
    if word.eq_ignore_ascii_case("auto") { Some(None) } else { parse(word).map(Some) }
}

/// A count, or with `k` or `m` thousands or millions, as cameras count them.
pub fn pixels(word: &str) -> Option<u64> {
    let scaled = |suffix: [char; 2], unit| Some((word.strip_suffix(suffix)?, unit));
    let (digits, unit) = scaled(['m', 'M'], 1_000_000).or(scaled(['k', 'K'], 1000)).unwrap_or((word, 1));
    digits.parse::<u64>().ok()?.checked_mul(unit)
}

/// `10%` or `10`. A bare fraction could as well mean a hundred times as much, so it is refused.
pub fn percent(word: &str) -> Option<f64> {
    let number: f64 = word.strip_suffix('%').unwrap_or(word).parse().ok()?;
    (number.is_finite() && number >= 0.0 && (word.ends_with('%') || number.fract() == 0.0)).then_some(number)
}
