//! What the header of an origin's answer means for a source.

use std::fmt;

use coldgate_admission::CacheControl;
use coldgate_imaging::Remote;

use super::Fetch;
use crate::image::lifetime::{BRIEFLY, Freshness, Lifetime};
use crate::image::problem::Problem;
use crate::nginx::log::Level;
use crate::nginx::{Answer, Exchange, process};
use crate::origin::Failure;

const MAX_REDIRECTS: u8 = 3;

pub enum Verdict {
    /// The body is the source.
    Read,
    Redirect(Remote),
    /// There is no source to be had, for a status that [`Problem::of_source`] knows.
    Lacking(u16),
    Refused(Problem),
    Failed(Failure),
}

impl Fetch {
    pub(super) fn judge(&self, exchange: &Exchange, answer: Answer<'_>) -> Verdict {
        let request = exchange.request();
        let unusable = |what: fmt::Arguments<'_>| {
            request.log(
                Level::Error,
                format_args!("the origin answered the request for an image's source with {what}"),
            );
            Verdict::Failed(Failure::Status(if answer.status >= 429 { answer.status } else { 502 }))
        };
        match (answer.status, &*self.remote.borrow(), answer.headers.get("Location")) {
            (200, ..) if answer.length > Some(self.rule.max_bytes) => Verdict::Lacking(413),
            (200, ..) => Verdict::Read,
            (status @ (404 | 410), ..) => Verdict::Lacking(status),
            (401 | 403, ..) => Verdict::Lacking(403),
            (301..=303 | 307 | 308, Some(_), _) if self.redirects.get() == MAX_REDIRECTS => {
                unusable(format_args!("more than {MAX_REDIRECTS} redirects"))
            }
            (301..=303 | 307 | 308, Some(from), Some(location)) => {
                self.rule.reader.grammar.hosts.follow(from, location).map_or_else(
                    |bad| {
                        request
                            .log(Level::Error, format_args!("a source's redirect is refused: {}", bad.text));
                        // Where it leads is not for the client to know.
                        match bad.status {
                            403 => Verdict::Refused(Problem::new(
                                403,
                                "The source redirects to a host that is not allowed.",
                            )),
                            status => Verdict::Failed(Failure::Status(status)),
                        }
                    },
                    Verdict::Redirect,
                )
            }
            (status @ 300..=399, None, _) => {
                unusable(format_args!("a redirect ({status}), which is not followed"))
            }
            (status, ..) => unusable(format_args!("status {status}")),
        }
    }

    /// What a source has left, by its answer's headers or, if it comes from the cache, by its entry.
    pub(super) fn lifetime(&self, exchange: &Exchange, answer: Answer<'_>) -> Lifetime {
        let said = self.freshness(exchange, |name| answer.headers.values(name));
        match exchange.cache().filter(|_| answer.cached) {
            Some(cache) => {
                let whole = Freshness { age: None, ..said }.lifetime(exchange, self.rule);
                whole.ending(cache.valid_until(), process::unix_time())
            }
            None => {
                let own = said.lifetime(exchange, self.rule);
                self.redirects_last.get().map_or(own, |time| own.ending_by(time, process::unix_time()))
            }
        }
    }

    /// Goes on to `remote`. The source lives no longer than the redirect, which is for nobody in particular.
    pub(super) fn redirect(&self, exchange: &Exchange, answer: Answer<'_>, remote: Remote) {
        let Lifetime { until, cache_control } = self.lifetime(exchange, answer);
        let said = cache_control.max_age.unwrap_or(0).max(BRIEFLY);
        self.redirects_last.set(until.or(Some(process::unix_time() + said)));
        self.redirects.set(self.redirects.get() + 1);
        self.remote.replace(Some(remote));
    }

    /// Until when a 304 lets the expired copy live on. `None` if the copy's own header no longer holds.
    pub(super) fn renewal(&self, exchange: &Exchange, answer: Answer<'_>) -> Option<u64> {
        let copy = exchange.cache()?.expired_copy()?;
        let stored = self.freshness(exchange, |name| copy.values(name));
        let merged = self.freshness(exchange, |name| {
            let is_kept = answer.headers.get(name).is_none() && !["Age", "Date"].contains(&name);
            answer.headers.values(name).chain(copy.values(name).filter(move |_| is_kept))
        });
        merged.lifetime(exchange, self.rule).until.filter(|_| merged.cache_control == stored.cache_control)
    }

    /// `values` gives the headers of a name. Another's server has no say in nginx's own.
    fn freshness<'a, I>(&self, exchange: &Exchange, values: impl Fn(&'static str) -> I) -> Freshness<'a>
    where
        I: Iterator<Item = &'a [u8]>,
    {
        let heeded = |name| values(name).filter(move |_| !exchange.settings().ignores(name));
        Freshness {
            cache_control: CacheControl::parse(heeded("Cache-Control")),
            accel_expires: heeded("X-Accel-Expires").next().filter(|_| self.remote.borrow().is_none()),
            expires: heeded("Expires").next(),
            date: values("Date").next(),
            age: values("Age").next(),
        }
    }
}
