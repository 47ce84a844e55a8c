//! From a job's source to its picture, on a pool thread, with the waits between: for its turn, for a rung, for memory.

use std::time::{Duration, Instant};

use coldgate_imaging::ladder::Advice;
use coldgate_imaging::{Error, Picture, Stop, Transform};

use super::budget::{Budget, Reservation};
use super::job::Job;
use super::problem::Problem;
use super::response::{Made, Previous};
use super::sharer::Sharer;
use super::source::{Loaded, Source, Trouble};

/// How far a job has got. All that it reads or makes is reserved first, so while it waits it holds none of that.
pub struct Making {
    budget: &'static Budget,
    /// When the job was queued, in seconds since 1970.
    now: u64,
    /// That of the source, once it has been read.
    digest: Option<u128>,
    sharer: Option<Sharer>,
    /// Kept for its place in the line for memory, and in the end for the result until that has been sent.
    reservation: Option<Reservation>,
    /// The bytes that it has been in line for, until it next advances.
    wanted: Option<u64>,
    took: Duration,
}

impl Making {
    pub fn new(budget: &'static Budget, now: u64) -> Self {
        Self {
            budget,
            now,
            digest: None,
            sharer: None,
            reservation: None,
            wanted: None,
            took: Duration::ZERO,
        }
    }

    pub fn is_ready(&self) -> bool {
        match (self.reservation.as_ref().zip(self.wanted), &self.sharer) {
            (Some((reservation, bytes)), _) => reservation.take(bytes),
            (None, Some(sharer)) => sharer.advice() != Advice::Wait,
            (None, None) => true,
        }
    }

    /// `None` if it has to wait.
    pub fn advance(
        &mut self,
        job: &Job,
        source: &Source,
        is_crowded: &dyn Fn() -> bool,
        stop: Stop<'_>,
    ) -> Result<Option<Made>, Trouble> {
        let full =
            || (Problem::new(503, "Too many images are being transformed."), "too many transforms".into());
        let reservation = self.reservation.take().or_else(|| self.budget.book()).ok_or_else(full)?;
        let has_memory = self.wanted.take().is_some();
        if !has_memory && !self.reserve(&reservation, source.memory(job.max_bytes)) {
            self.reservation = Some(reservation);
            return Ok(None);
        }
        let made = self.make(job, source, &reservation, is_crowded, stop)?;
        self.reservation = (made.is_some() || self.wanted.is_some()).then_some(reservation);
        Ok(made)
    }

    /// False if it has to wait in line. More than there is counts as all of it.
    fn reserve(&mut self, reservation: &Reservation, bytes: u64) -> bool {
        self.wanted = Some(bytes.min(self.budget.bytes)).filter(|&bytes| !reservation.take(bytes));
        self.wanted.is_none()
    }

    fn make(
        &mut self,
        job: &Job,
        source: &Source,
        reservation: &Reservation,
        is_crowded: &dyn Fn() -> bool,
        stop: Stop<'_>,
    ) -> Result<Option<Made>, Trouble> {
        let loaded = source.load(job.max_bytes)?;
        let (lifetime, digest, for_source) =
            (source.lifetime, loaded.digest, source.memory(loaded.bytes().len() as u64));
        // A file under `root` may be overwritten while its job waits.
        let is_new = self.digest.replace(digest) != Some(digest);
        job.report.source_bytes.get_or_init(|| loaded.bytes().len());
        if let Some(Previous { media_type, body, .. }) =
            job.previous.as_ref().filter(|old| old.source == digest)
        {
            if !self.reserve(reservation, for_source + body.size()) {
                return Ok(None);
            }
            if let Ok(bytes) = body.to_vec() {
                return Ok(Some(Made {
                    media_type: media_type.clone(),
                    bytes,
                    lifetime,
                    source: Some(digest),
                }));
            }
        }

        if !reservation.may_decode(digest.to_ne_bytes()) {
            return Err((
                Problem::new(422, "The source image is refused for now, because it may crash its decoder."),
                "two workers died while decoding its source, which is refused for ten minutes".into(),
            ));
        }
        let mut transform =
            Transform::open(loaded.bytes(), &job.options, job.accepted, job.settings).map_err(trouble)?;
        let needed = transform.memory() + for_source;
        if needed > self.budget.bytes {
            let text = format!("The image needs {} MB of memory, above the limit.", needed.div_ceil(1 << 20));
            return Err((Problem::new(413, &text), format!("{text} (\"image_memory\")")));
        }
        if is_new {
            self.sharer = self.join(&loaded, &transform);
            if is_crowded() {
                return Ok(None);
            }
        }

        let advice = self.sharer.as_ref().map(Sharer::advice);
        match advice {
            Some(Advice::Wait) => return Ok(None),
            Some(Advice::Decode { is_again: true }) => transform.look_ahead(),
            _ => {}
        }
        let more = self.sharer.as_ref().zip(advice).map_or(0, |(sharer, advice)| sharer.memory(advice));
        let needed = transform.memory() + for_source + more;
        if needed > self.budget.bytes {
            // It fits alone, so it starts over that way.
            self.sharer = None;
            return Ok(None);
        }
        if !self.reserve(reservation, needed) {
            return Ok(None);
        }

        let is_shared = matches!(advice, Some(Advice::Take(_) | Advice::Climb(_)));
        let started = Instant::now();
        let picture = self.transform(transform, advice, stop).transpose();
        self.took += started.elapsed();
        let Some(picture) = picture else { return Ok(None) };
        job.report.took.get_or_init(|| self.took);
        if is_shared {
            job.report.shared_decode.get_or_init(|| ());
        }
        let picture = picture.map_err(trouble)?;
        let (lifetime, source) =
            if job.is_degraded { (lifetime.brief(self.now), None) } else { (lifetime, Some(digest)) };
        Ok(Some(Made { media_type: picture.media_type().into(), bytes: picture.bytes, lifetime, source }))
    }

    fn join(&self, loaded: &Loaded<'_>, transform: &Transform<'_>) -> Option<Sharer> {
        Sharer::join(self.budget, loaded.id()?, transform.shape()?)
    }

    fn transform(
        &mut self,
        mut transform: Transform<'_>,
        advice: Option<Advice>,
        stop: Stop<'_>,
    ) -> Result<Option<Picture>, Error> {
        let Some((sharer, advice)) = self.sharer.as_ref().zip(advice) else {
            return transform.run(stop).map(Some);
        };
        let Some(rung) = sharer.follow(advice, &mut transform, stop)? else { return Ok(None) };
        self.sharer = None;
        transform.finish(rung, stop).map(Some)
    }
}

fn trouble(error: Error) -> Trouble {
    let detail = error.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
    (Problem::new(error.status(), error.to_string()), format!("{error}{detail}"))
}
