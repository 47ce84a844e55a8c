//! From a job's source to its picture, on a pool thread, with the waits between: for its turn, for a rung, for memory.

use std::time::{Duration, Instant};

use coldgate_imaging::ladder::Advice;
use coldgate_imaging::{Error, Picture, Stop, Transform};

use super::budget::{Budget, Reservation, Unbooked};
use super::job::Job;
use super::problem::Problem;
use super::response::{Made, Previous};
use super::sharer::Sharer;
use super::source::{Loaded, Trouble};

/// How far a job has got. While it waits it holds no pixels and no source, since no memory is counted for it.
pub struct Making {
    budget: &'static Budget,
    /// When the job was queued, in seconds since 1970.
    now: u64,
    /// That of the source, once it has been read.
    digest: Option<u128>,
    sharer: Option<Sharer>,
    /// Its place in the line for memory, and the bytes that it waits for.
    in_line: Option<(Reservation, u64)>,
    took: Duration,
}

impl Making {
    pub fn new(budget: &'static Budget, now: u64) -> Self {
        Self { budget, now, digest: None, sharer: None, in_line: None, took: Duration::ZERO }
    }

    pub fn is_ready(&self) -> bool {
        match (&self.in_line, &self.sharer) {
            (Some((reservation, bytes)), _) => reservation.take(*bytes),
            (None, Some(sharer)) => sharer.advice() != Advice::Wait,
            (None, None) => true,
        }
    }

    /// `None` if it has to wait.
    pub fn advance(
        &mut self,
        job: &Job,
        is_crowded: &dyn Fn() -> bool,
        stop: Stop<'_>,
    ) -> Result<Option<Made>, Trouble> {
        let loaded = job.source.load(job.max_bytes)?;
        let (lifetime, digest) = (job.source.lifetime, loaded.digest);
        // A file under `root` may be overwritten while its job waits.
        let is_new = self.digest.replace(digest) != Some(digest);
        job.report.source_bytes.get_or_init(|| loaded.bytes().len());
        if let Some(Previous { media_type, body, .. }) =
            job.previous.as_ref().filter(|old| old.source == digest)
            && let Ok(bytes) = body.to_vec()
        {
            return Ok(Some(Made { media_type: media_type.clone(), bytes, lifetime, source: Some(digest) }));
        }

        let reservation =
            self.in_line.take().map_or_else(|| book(self.budget, digest), |(held, _)| Ok(held))?;
        let mut transform =
            Transform::open(loaded.bytes(), &job.options, job.accepted, job.settings).map_err(trouble)?;
        let needed = transform.memory() + loaded.bytes().len() as u64;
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
        let needed = transform.memory() + loaded.bytes().len() as u64 + more;
        if needed > self.budget.bytes {
            // It fits alone, so it starts over that way.
            self.sharer = None;
            return Ok(None);
        }
        if !reservation.take(needed) {
            self.in_line = Some((reservation, needed));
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

fn book(budget: &'static Budget, digest: u128) -> Result<Reservation, Trouble> {
    budget.book(digest.to_ne_bytes()).map_err(|unbooked| match unbooked {
        Unbooked::Barred => (
            Problem::new(422, "The source image is refused for now, because it may crash its decoder."),
            "two workers died while decoding its source, which is refused for ten minutes".into(),
        ),
        Unbooked::Full => {
            (Problem::new(503, "Too many images are being transformed."), "too many transforms".into())
        }
    })
}

fn trouble(error: Error) -> Trouble {
    let detail = error.detail().map(|detail| format!(" ({detail})")).unwrap_or_default();
    (Problem::new(error.status(), error.to_string()), format!("{error}{detail}"))
}
