//! Cold keys. A server may round, drop or refuse what sets a URL apart, so each way of making them is tried first.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use coldgate_imaging::Link;
use serde::Serialize;

use super::metrics;
use super::target::{Fixture, Target};
use crate::http::Answer;

/// The keys with which a way is tried.
const TRIALS: usize = 3;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Way {
    /// A crop that is larger than the picture: a whole transform, from the source that is in the cache
    Crop,
    /// A parameter for the origin: a fetch of the source as well, which is stored again each time
    Param,
}

/// How it is known whether a request was work.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    Headers,
    Metrics,
    Time,
}

/// Makes cold keys of one URL.
pub struct Mould {
    site: String,
    link: Link,
    way: Way,
}

pub enum Keys {
    Made(Vec<Mould>),
    /// The operator's, the last first.
    Listed(Mutex<Vec<String>>),
}

/// It starts at random, so that no run asks for the keys of an earlier one.
fn serial() -> u64 {
    static NEXT: LazyLock<AtomicU64> = LazyLock::new(|| fastrand::u64(..1 << 48).into());
    NEXT.fetch_add(1, Relaxed)
}

impl Keys {
    /// The `turn`th of a stage. It is `None` once a list is used up.
    pub fn next(&self, turn: usize) -> Option<String> {
        match self {
            Self::Made(moulds) => Some(moulds[turn % moulds.len()].key()),
            Self::Listed(urls) => urls.lock().expect("no thread panicked").pop(),
        }
    }

    /// How many turns it takes to use every URL.
    pub fn round(&self) -> usize {
        if let Self::Made(moulds) = self { moulds.len() } else { 1 }
    }
}

impl Mould {
    /// The first way that gives cold keys, with a description; or why none does.
    pub fn find(target: &Target<'_>, fixture: &Fixture) -> Result<(Self, String), String> {
        let (site, link) = target.arguments.signing.scheme.link(&fixture.url)?;
        if link.is_signed() && target.signer.is_none() {
            return Err("it is signed, and other URLs need --sign or --secret".into());
        }
        let mut reasons = Vec::new();
        for way in [Way::Crop, Way::Param]
            .into_iter()
            .filter(|&way| target.arguments.cold_by.is_none_or(|only| only == way))
        {
            let mould = Self { site: site.into(), link: link.clone(), way };
            let (what, outcome) = match way {
                Way::Crop => ("a crop", mould.try_crop(target, fixture)),
                Way::Param => ("a parameter", mould.try_param(target, fixture)),
            };
            match outcome {
                Ok(proof) => return Ok((mould, format!("by {what}; {proof}"))),
                Err(reason) => reasons.push(format!("with {what}, {}", reason.trim_end_matches('.'))),
            }
        }
        Err(reasons.join("; "))
    }

    pub fn key(&self) -> String {
        let serial = serial();
        let link = match self.way {
            Way::Param => self.link.with_version(serial),
            Way::Crop => {
                let largest = self.link.largest_crop();
                let span = u64::from(largest / 8);
                self.link.with_crop(largest - (serial % span) as u32, largest - (serial / span % span) as u32)
            }
        };
        format!("{}{link}", self.site)
    }

    /// If a small crop gives another picture than a large one, the crop is in the key.
    fn try_crop(&self, target: &Target<'_>, fixture: &Fixture) -> Result<&'static str, String> {
        if !fixture.media_type.starts_with("image/") || !fixture.is_steady {
            return Err("there is no picture to cut".into());
        }
        let corner = target.get(0, &format!("{}{}", self.site, self.link.with_crop(1, 2)))?;
        let whole = target.get(0, &self.key())?;
        match whole.served() {
            _ if corner.digest == whole.digest => Err("the picture stays the same".into()),
            Some(served) if !served.is_work() => Err("the answer comes from the cache".into()),
            _ => Ok("the server honours it"),
        }
    }

    /// Asks for each of a few keys twice, and compares the first time with the second.
    fn try_param(&self, target: &Target<'_>, fixture: &Fixture) -> Result<&'static str, String> {
        let keys = [(); TRIALS].map(|()| self.key());
        let round = || {
            let before = target.metrics();
            let answers = keys.iter().map(|key| target.get(0, key)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, String>((
                answers,
                before.zip(target.metrics()).map(|(before, after)| metrics::work(&before, &after)),
            ))
        };
        let ((new, new_work), (again, other_work)) = (round()?, round()?);
        let fastest =
            |answers: &[Answer]| answers.iter().map(|answer| answer.millis).fold(f64::MAX, f64::min);
        let said: Option<Vec<_>> = new.iter().map(|answer| Some(answer.served()?.is_work())).collect();
        match (said, new_work, other_work) {
            (Some(said), ..) if said.contains(&false) => Err("the answer comes from the cache".into()),
            (Some(_), ..) => Ok("its headers say that each is made"),
            (_, Some(..TRIALS), _) => Err("the metrics count no work".into()),
            (_, Some(_), Some(0)) => Ok("the metrics count the work"),
            _ if looks_cold(fastest(&new), fastest(&again).min(fixture.hit_ms)) => {
                Ok("each takes longer than a hit")
            }
            _ if target.arguments.cold_by.is_some() => Ok("unproven, since each is as fast as a hit"),
            _ => {
                Err("the answer takes no longer than a hit (if the origin is that fast, say --cold-by param)"
                    .into())
            }
        }
    }
}

/// For want of better evidence.
fn looks_cold(millis: f64, hit_millis: f64) -> bool {
    millis > 1.5 * hit_millis + 5.0
}
