//! Reading a request by its location's dialect. Any location can, for the sake of `$image_key`.

use std::borrow::Cow;
use std::rc::Rc;

use coldgate_imaging::{Accepted, Asked, Format, Grammar, Origin, Reading, Rejection};
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};

use super::Preset;
use crate::nginx::{Request, Url, process};

/// What must be escaped for a decoded path to decode to itself again.
const IN_PATH: &AsciiSet = &CONTROLS.add(b'%').add(b'?').add(b'#');

/// The directives of one block that say what a URL means.
pub struct Reader {
    pub grammar: Grammar,
    /// `image_options`.
    pub preset: Option<Rc<Preset>>,
    pub formats: Vec<Format>,
    pub location: String,
    /// Whether every path that leads here starts with `location`.
    pub is_prefix: bool,
}

/// What a request asks for.
pub struct Wish {
    pub reading: Reading,
    /// `None` if the URL names a format.
    pub accepted: Option<Accepted>,
}

impl Reader {
    pub fn read(&self, request: Request<'_>) -> Result<Wish, Rejection> {
        self.read_by(&self.grammar, request, process::unix_time())
    }

    /// For an operator, whose URL may lack its signature or have expired.
    pub fn read_unsigned(&self, request: Request<'_>) -> Result<Wish, Rejection> {
        let open = || Grammar { keys: Vec::new(), ..self.grammar.clone() };
        self.read_by(&self.grammar, request, 0).or_else(|_| self.read_by(&open(), request, 0))
    }

    fn read_by(&self, grammar: &Grammar, request: Request<'_>, now: u64) -> Result<Wish, Rejection> {
        let rewritten = || Cow::Owned(percent_encode(request.path(), IN_PATH).to_string().into_bytes());
        let reading = grammar.read(&Asked {
            path: &request.original_path().map_or_else(rewritten, Cow::Borrowed),
            prefix: if self.is_prefix { self.location.as_bytes() } else { &[] },
            query: request.args(),
            preset: self.preset.as_ref().map(|preset| preset.evaluate(request)).as_deref(),
            header: &|name| request.headers().get(name),
            now,
        })?;
        Ok(Wish { accepted: reading.options.negotiates().then(|| self.accepted(request)), reading })
    }

    pub(super) fn accepted(&self, request: Request<'_>) -> Accepted {
        Accepted::parse(request.headers().values("Accept"), &self.formats)
    }
}

impl Wish {
    /// One that names a source and nothing else.
    pub fn for_source(origin: Origin) -> Self {
        let (options, vary, version) = Default::default();
        let reading = Reading { options, origin, vary, content_dpr: None, expires: None, version };
        Self { reading, accepted: None }
    }

    /// The query without the image's parameters: all of it that the origin and `proxy_cache_key` get to see.
    pub fn source_args(&self) -> &[u8] {
        match &self.reading.origin {
            Origin::Own { query } => query,
            Origin::Local { query, .. } => query.as_bytes(),
            Origin::Remote(_) => &[],
        }
    }

    /// What the variables of `proxy_pass` see.
    pub fn source_url(&self) -> Url<'_> {
        let path = if let Origin::Local { escaped, .. } = &self.reading.origin {
            Some(escaped.as_bytes())
        } else {
            None
        };
        Url { path, args: self.source_args() }
    }

    /// The source that the URL carries, escaped: a URL, or a path without its query.
    pub fn carried(&self) -> Option<Cow<'_, str>> {
        match &self.reading.origin {
            Origin::Own { .. } => None,
            Origin::Local { escaped, .. } => Some(escaped.into()),
            Origin::Remote(remote) => Some(remote.to_string().into()),
        }
    }

    /// `$image_source`.
    pub fn source_text(&self) -> String {
        let (mut text, args) = (self.carried().unwrap_or_default().into_owned(), self.source_args());
        if !text.is_empty() && !args.is_empty() {
            text.extend(["?", &String::from_utf8_lossy(args)]);
        }
        text
    }
}
