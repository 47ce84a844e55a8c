//! Finds URLs in lists, tables, sitemaps and access logs, whichever a file turns out to be.

mod lines;
mod log;
mod sitemap;
#[cfg(test)]
mod tests;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;
use url::Url;

use crate::http::Server;
use crate::units::counted;
use crate::{Failure, urls};

const BUFFER_BYTES: usize = 64 << 10;

const IMAGE_EXTENSIONS: [&str; 10] =
    ["jpg", "jpeg", "png", "webp", "avif", "gif", "tif", "tiff", "bmp", "jfif"];

/// How a URL was come by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Among others of all sorts, as in a log.
    Found,
    /// Someone chose it.
    Listed,
    /// A sitemap calls it an image.
    Image,
}

pub struct Entry {
    pub url: String,
    pub kind: Kind,
    /// How often it was there.
    pub count: u64,
}

/// What was passed over for one reason.
struct Omission {
    reason: String,
    count: usize,
    first: String,
}

/// Gathers the distinct URLs of several inputs.
#[derive(Default)]
pub struct List {
    base: Option<Url>,
    /// If there are any, URLs at other hosts are left out.
    hosts: Vec<String>,
    /// With each one's place in the order of arrival.
    entries: HashMap<String, (usize, Kind, u64)>,
    omissions: Vec<Omission>,
    read_sitemaps: HashSet<Url>,
}

impl List {
    /// `base` is the site of paths, and the directory of relative names.
    pub fn new(base: Option<Url>, hosts: &[String]) -> Self {
        let base = base.map(|mut base| {
            base.set_path(&format!("{}/", base.path().trim_end_matches('/')));
            base
        });
        Self { base, hosts: hosts.iter().map(|host| host.trim().to_lowercase()).collect(), ..Self::default() }
    }

    /// Takes an argument: a file, `-`, the URL of a sitemap, or any other URL or path.
    pub fn add(&mut self, input: &str, server: &Server) -> Result<(), Failure> {
        let path = Path::new(input);
        if input == "-" {
            return self.read(input, io::stdin().lock(), None, server);
        }
        if !has_scheme(input) && (path.exists() || !has_image_extension(input) || self.base.is_none()) {
            return self.read(
                input,
                File::open(path).map_err(|error| Failure::file(path, error))?,
                None,
                server,
            );
        }
        let url = self.resolve(input).map_err(|reason| Failure::Usage(format!("{input}: {reason}")))?;
        if sitemap::is_named_like_one(&url) {
            return self.add_sitemap(&url, server);
        }
        self.keep(url, Kind::Listed, 1);
        Ok(())
    }

    pub fn add_sitemap(&mut self, url: &Url, server: &Server) -> Result<(), Failure> {
        if !self.read_sitemaps.insert(url.clone()) {
            return Ok(());
        }
        let body =
            server.download(url.as_str()).map_err(|reason| Failure::Server(format!("{url}: {reason}")))?;
        self.read(url.as_str(), body, Some(url), server)
    }

    /// The entries in their order, and a line for each reason that something was left out for.
    pub fn finish(self) -> (Vec<Entry>, Vec<String>) {
        let mut entries: Vec<_> = self.entries.into_iter().collect();
        entries.sort_unstable_by_key(|(_, (place, ..))| *place);
        let note = |Omission { reason, count, first }| {
            format!("left out {} {reason}, such as {first}", counted(count, "item"))
        };
        (
            entries.into_iter().map(|(url, (_, kind, count))| Entry { url, kind, count }).collect(),
            self.omissions.into_iter().map(note).collect(),
        )
    }

    /// `from` is the URL of what was downloaded.
    fn read(
        &mut self,
        name: &str,
        input: impl Read,
        from: Option<&Url>,
        server: &Server,
    ) -> Result<(), Failure> {
        let failure = |error: io::Error| Failure::File(format!("{name}: {error}"));
        let mut text = text(input).map_err(failure)?;
        if !sitemap::starts(text.fill_buf().map_err(failure)?) {
            return lines::read(self, name, text, from);
        }
        let inner = sitemap::read(self, text, from).map_err(failure)?;
        inner.iter().try_for_each(|url| self.add_sitemap(url, server))
    }

    /// A URL or path from a list, as a browser would take it.
    fn resolve(&self, text: &str) -> Result<Url, String> {
        if !has_scheme(text) && self.base.is_none() {
            return Err(NEEDS_BASE.into());
        }
        urls::checked(
            Url::options().base_url(self.base.as_ref()).parse(text).map_err(|error| error.to_string())?,
        )
    }

    fn keep(&mut self, url: Url, kind: Kind, count: u64) {
        if !self.hosts.is_empty() && !self.names_host(&url) {
            return self.omit_host(&url);
        }
        let place = self.entries.len();
        let entry = self.entries.entry(url.into()).or_insert((place, kind, 0));
        *entry = (entry.0, entry.1.max(kind), entry.2.saturating_add(count));
    }

    fn names_host(&self, url: &Url) -> bool {
        self.hosts.iter().any(|host| Some(&**host) == url.host_str() || host == url.authority())
    }

    fn omit_host(&mut self, url: &Url) {
        self.omit("at hosts that --host does not name", || url.to_string());
    }

    fn omit(&mut self, reason: &str, example: impl FnOnce() -> String) {
        match self.omissions.iter_mut().find(|omission| omission.reason == reason) {
            Some(omission) => omission.count += 1,
            None => self.omissions.push(Omission { reason: reason.into(), count: 1, first: example() }),
        }
    }
}

const NEEDS_BASE: &str = "a path needs --base, such as --base https://www.example.com";

/// The arguments as they are, with the lines of standard input in place of `-`.
pub fn arguments<'a>(arguments: impl IntoIterator<Item = &'a String>) -> Result<Vec<String>, Failure> {
    let mut all = Vec::new();
    for argument in arguments {
        if argument != "-" {
            all.push(argument.clone());
            continue;
        }
        let text = text(io::stdin().lock()).and_then(io::read_to_string);
        let text = text.map_err(|error| Failure::file(Path::new("-"), error))?;
        let lines = text.split(['\r', '\n']).map(lines::bare).filter(|line| !line.is_empty());
        all.extend(lines.map(String::from));
    }
    Ok(all)
}

/// Undoes gzip, and UTF-16 or a byte order mark.
fn text<'r>(input: impl Read + 'r) -> io::Result<impl BufRead + 'r> {
    let mut input = BufReader::with_capacity(BUFFER_BYTES, input);
    let is_gzip = input.fill_buf()?.starts_with(&[0x1f, 0x8b]);
    let bytes: Box<dyn Read + 'r> =
        if is_gzip { Box::new(MultiGzDecoder::new(input)) } else { Box::new(input) };
    let mut text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    // One read may give a few bytes only, which would not tell what sort of text it is.
    let mut start = Vec::new();
    text.by_ref().take(1024).read_to_end(&mut start)?;
    Ok(BufReader::with_capacity(BUFFER_BYTES, io::Cursor::new(start).chain(text)))
}

pub fn has_image_extension(url: &str) -> bool {
    let extension = url.split(['?', '#']).next().and_then(|path| path.rsplit_once('.'));
    extension.is_some_and(|(_, word)| IMAGE_EXTENSIONS.iter().any(|known| word.eq_ignore_ascii_case(known)))
}

fn has_scheme(text: &str) -> bool {
    ["http://", "https://"]
        .iter()
        .any(|scheme| text.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme)))
}
