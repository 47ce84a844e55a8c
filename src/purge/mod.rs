//! `cold_purge`: from the URLs in a request, to the cache entries that they stand for, to a walk over the files.
//!
//! ```text
//! wanted ──> resolve ──> Selector ──> walk, on a thread ──> the answer
//!                           └──────> news, for the fills in flight in every worker
//! ```

mod entry;
mod news;
mod pattern;
mod regex;
mod resolve;
mod selector;
mod target;
mod walk;
mod wanted;

use std::cell::{OnceCell, RefCell};

use crossbeam_channel::TryRecvError;
use ctutils::CtEq;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

pub use self::entry::Entry;
pub use self::news::{Blow, Lookout, NEWS_BYTES, wake_fills};
use self::resolve::{Notes, Survey};
pub use self::resolve::{Reach, Site, Sites};
pub use self::selector::Selector;
pub use self::walk::{Tally, Walks};
use self::wanted::Wanted;
use crate::nginx::log::Level;
use crate::nginx::{Code, Request, main_conf, process, seconds};

/// How often a request goes on with its survey, or looks whether its walk is done, in milliseconds.
const ASK_EVERY: u64 = 5;

/// The digest of a token. Comparing digests does not even tell its length.
#[derive(Clone)]
pub struct Token([u8; 32]);

impl Token {
    /// `None` if no header could carry it.
    pub fn new(secret: &[u8]) -> Option<Self> {
        let is_sendable = !secret.is_empty() && !secret.iter().any(u8::is_ascii_control);
        is_sendable.then(|| Self(Sha256::digest(secret.trim_ascii()).into()))
    }

    fn opens(&self, authorization: &[u8]) -> bool {
        let bearer =
            authorization.split_at_checked(7).filter(|(scheme, _)| scheme.eq_ignore_ascii_case(b"Bearer "));
        bearer.and_then(|(_, secret)| Self::new(secret)).is_some_and(|given| given.0.ct_eq(&self.0).into())
    }
}

/// The content handler.
pub fn serve(request: Request<'_>, token: &Token) -> Code {
    if !request.headers().get("Authorization").is_some_and(|value| token.opens(value)) {
        request.add_header("WWW-Authenticate", "Bearer");
        return refuse(request, 401, "A purge needs its token, sent as \"Authorization: Bearer TOKEN\".");
    }
    if !request.is_post() {
        request.add_header("Allow", "POST");
        return refuse(request, 405, "A purge is a POST.");
    }
    let wanted = match Wanted::read(request.args(), seconds) {
        Ok(wanted) => wanted,
        Err(problem) => return refuse(request, 400, &problem),
    };
    let (soft, started) = (wanted.soft, process::now());
    let (survey, walk) = (RefCell::new(Survey::new(wanted)), OnceCell::new());
    request.answer_later(ASK_EVERY, move |request| {
        if walk.get().is_none() {
            let main = main_conf().expect("a request has a configuration");
            let sites = main.sites.borrow();
            let (selector, notes) = request.quietly(|| survey.borrow_mut().go_on(request, &sites))?;
            let alone = |selector| {
                Walks::of_this_worker(&sites, main.common().purges.bytes()).map(|walks| walks.start(selector))
            };
            match crate::cluster::spread(selector).or_else(alone) {
                Ok(done) => walk.get_or_init(|| (done, notes)),
                Err(error) => {
                    return Some(refuse(request, 500, &format!("The purge could not start: {error}.")));
                }
            };
        }
        let (done, notes) = walk.get()?;
        match done.try_recv() {
            Ok(tally) => Some(report(request, &tally, soft, process::now() - started, notes)),
            Err(TryRecvError::Empty) => None,
            Err(TryRecvError::Disconnected) => Some(refuse(request, 500, "The purge broke off.")),
        }
    })
}

fn report(request: Request<'_>, tally: &Tally, soft: Option<u64>, millis: u64, notes: &Notes) -> Code {
    let Tally { scanned, purged, sources, bytes, failed, failure, unspread, unreached } = tally;
    crate::service::note_purge(*purged);
    request
        .log(Level::Notice, format_args!("cold_purge: purged {purged} of {scanned} entries in {millis} ms"));
    let mut body = json!({
        "soft": soft.is_some(), "over": soft.unwrap_or(0), "seconds": millis as f64 / 1000.0,
        "scanned": scanned, "purged": purged, "sources": sources, "bytes": bytes, "failed": failed,
    });
    if let Some(failure) = failure {
        request.log(
            Level::Error,
            format_args!("cold_purge: {failed} files were left as they are, such as {failure}"),
        );
        body["error"] = format!("Some files could not be read or changed, such as {failure}.").into();
    } else if let Some(unspread) = unspread {
        body["error"] = format!("This replica is purged. {unspread}").into();
    } else {
        let later = format!("The purge is passed on to {} when it answers.", unreached.join(" and "));
        let later = (!unreached.is_empty()).then_some(later.as_str());
        let own = if *purged == 0 {
            later.is_none().then_some(notes.if_none.as_str())
        } else {
            notes.if_any.as_deref()
        };
        let note = later.into_iter().chain(own).collect::<Vec<_>>().join(" ");
        if !note.is_empty() {
            body["note"] = note.into();
        }
    }
    send(request, if body.get("error").is_some() { 500 } else { 200 }, &body)
}

fn refuse(request: Request<'_>, status: u16, text: &str) -> Code {
    send(request, status, &json!({ "error": text }))
}

fn send(request: Request<'_>, status: u16, body: &Value) -> Code {
    request.pin_no_store();
    request.add_header("X-Content-Type-Options", "nosniff");
    request.send(status, "application/json", format!("{body}\n").as_bytes())
}
