//! Text with a URL to a line: a plain list, a spreadsheet's table or a log.

use std::io::{BufRead, Read};

use url::Url;

use super::log::{self, Logged};
use super::{Kind, List, NEEDS_BASE, has_image_extension, has_scheme};
use crate::{Failure, urls};

/// Nothing longer is a line of text.
const LONGEST_LINE: u64 = 64 << 20;

const DELIMITERS: [char; 4] = ['\t', ';', ',', '|'];

#[derive(Default)]
struct Lines {
    /// From a W3C log's `#Fields:`.
    fields: Option<String>,
    /// The last line before the first URL.
    header: Option<Header>,
    has_found: bool,
    is_log: bool,
}

/// What a column of URLs is called, as the last word of its name.
const URL_COLUMNS: [&str; 12] =
    ["url", "uri", "address", "link", "href", "loc", "path", "page", "src", "source", "image", "file"];

/// A table's header, or a title that looks like one.
struct Header {
    delimiter: char,
    columns: usize,
    names_urls: bool,
    /// A space follows the delimiter, or a column's name would be a number.
    is_like_prose: bool,
}

impl Header {
    fn of(line: &str) -> Option<Self> {
        let delimiter = DELIMITERS.into_iter().find(|&delimiter| line.contains(delimiter))?;
        let names = cells(&line.to_lowercase(), delimiter);
        let mut last_words = names.iter().filter_map(|name| name.trim().rsplit([' ', '_', '-']).next());
        Some(Self {
            delimiter,
            columns: line.split(delimiter).count(),
            names_urls: last_words.any(|word| URL_COLUMNS.contains(&word)),
            is_like_prose: line.contains(&format!("{delimiter} "))
                || names.iter().any(|name| name.parse::<u64>().is_ok()),
        })
    }

    /// Whether a line that starts with a URL is a row, and not one URL that holds the delimiter.
    fn heads(&self, line: &str) -> bool {
        if self.delimiter == '\t' || self.names_urls && !self.is_like_prose {
            return true;
        }
        let cells = cells(line, self.delimiter);
        let Some((first, others)) = cells.split_first() else { return false };
        let cuts_name = has_image_extension(line) && !has_image_extension(first);
        let fits = cells.len() <= self.columns
            && !cuts_name
            && !others.iter().any(|cell| cell.contains('&') && cell.contains('='));
        line.contains(&format!("{} ", self.delimiter))
            || others.iter().any(|cell| has_scheme(cell))
            || fits && (self.names_urls || !self.is_like_prose)
    }
}

enum Line {
    Nothing,
    Logged(Logged),
    /// And how often each counts.
    Urls(Vec<String>, u64),
    Unknown,
}

pub fn read(list: &mut List, name: &str, mut text: impl BufRead, from: Option<&Url>) -> Result<(), Failure> {
    let (mut lines, mut bytes, mut number) = (Lines::default(), Vec::new(), 0);
    loop {
        bytes.clear();
        let length = text.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes);
        match length.map_err(|error| Failure::File(format!("{name}: {error}")))? as u64 {
            0 => return Ok(()),
            LONGEST_LINE => return Err(Failure::File(format!("{name}: a line is longer than 64 MB"))),
            _ => {}
        }
        let whole = str::from_utf8(&bytes).map_or_else(|_| String::from_utf8_lossy(&bytes), Into::into);
        for line in whole.trim_end_matches(['\r', '\n']).split('\r') {
            number += 1;
            let place = || format!("line {number} of {name}");
            let outcome = match lines.parse(line.trim_matches(is_blank)) {
                Line::Nothing => Ok(()),
                Line::Unknown => Err("with no URL".into()),
                Line::Logged(logged) => keep_logged(list, &logged),
                Line::Urls(urls, count) => {
                    let kind = if urls.len() == 1 { Kind::Listed } else { Kind::Found };
                    urls.iter().try_for_each(|url| keep_listed(list, url, kind, count, from))
                }
            };
            match outcome {
                Err(reason) if reason == NEEDS_BASE => {
                    return Err(Failure::Usage(format!("{}: {reason}", place())));
                }
                Err(reason) => list.omit(&reason, place),
                Ok(()) => {}
            }
        }
    }
}

/// Strangers write a log, so no host that it names is ever asked.
fn keep_logged(list: &mut List, logged: &Logged) -> Result<(), String> {
    let target = if has_scheme(&logged.target) { urls::split(&logged.target).1 } else { &logged.target };
    if logged.is_worth_repeating() && target.starts_with('/') {
        let site = urls::split(list.base.as_ref().ok_or(NEEDS_BASE)?.as_str()).0;
        list.keep(usable(target, urls::parse(&[site, target].concat()))?, Kind::Found, 1);
    }
    Ok(())
}

fn keep_listed(
    list: &mut List,
    text: &str,
    kind: Kind,
    count: u64,
    from: Option<&Url>,
) -> Result<(), String> {
    let url = usable(text, list.resolve(&text.replace("&amp;", "&")))?;
    match from {
        Some(from) if url.host() != from.host() && !list.names_host(&url) => list.omit_host(&url),
        _ => list.keep(url, kind, count),
    }
    Ok(())
}

fn usable(text: &str, url: Result<Url, String>) -> Result<Url, String> {
    match url {
        _ if text.contains(char::REPLACEMENT_CHARACTER) => Err("in an encoding other than UTF-8".into()),
        Ok(_) if text.split_once('#').is_some_and(|(_, rest)| has_image_extension(rest)) => {
            Err("with a # that should be written as %23".into())
        }
        Err(reason) if reason != NEEDS_BASE => Err(format!("with a bad URL ({reason})")),
        url => url,
    }
}

impl Lines {
    fn parse(&mut self, line: &str) -> Line {
        if let Some(names) = line.strip_prefix("#Fields:") {
            self.fields = Some(names.into());
        }
        if line.starts_with('#') || line.starts_with("// ") || line.trim_matches(is_filling).is_empty() {
            return Line::Nothing;
        }
        let logged = match &self.fields {
            Some(names) => log::in_fields(line, names),
            None if line.starts_with('{') => log::in_json(line.trim_end_matches(',')),
            None => log::in_text(line),
        };
        // A log's line with no request may still hold a stranger's URL, as in its user agent.
        self.is_log |= logged.is_some() || line.starts_with('{') || line.contains("] \"");
        let found = match logged {
            Some(logged) => Line::Logged(logged),
            None if self.is_log => Line::Unknown,
            None => self.listed(line),
        };
        if !matches!(found, Line::Unknown) {
            self.has_found = true;
        } else if !self.has_found {
            self.header = Header::of(line);
        }
        found
    }

    fn listed(&self, line: &str) -> Line {
        let line = without_comment(line);
        let (count, line) = without_count(without_bullet(line).trim_matches(is_blank));
        // A URL may hold commas of its own, so one that starts its line is only cut under a table's header.
        let starts_line = is_reference(line)
            || is_file_name(line) && !line.split('?').next().unwrap_or(line).contains(DELIMITERS);
        let header = self.header.as_ref().filter(|header| !starts_line || header.heads(line));
        let known = header.map(|header| header.delimiter);
        let delimiter = match starts_line {
            _ if is_reference(unquoted(line)) && unquoted(line) != line => None,
            true => known.or(line.contains('\t').then_some('\t')),
            false => known.or_else(|| DELIMITERS.into_iter().find(|&delimiter| line.contains(delimiter))),
        };
        let cells = match delimiter {
            Some(delimiter) => cells(line.trim_matches(['[', ']']), delimiter),
            None => vec![line.trim_end_matches([',', ';']).into()],
        };
        let cells = cells.iter().map(|cell| unquoted(cell.trim_matches(is_blank)));
        let mut urls: Vec<String> =
            cells.clone().filter(|cell| is_reference(cell)).map(String::from).collect();
        if urls.is_empty() {
            urls.extend(cells.filter(|cell| is_file_name(cell)).map(String::from));
        }
        if urls.is_empty() { Line::Unknown } else { Line::Urls(urls, count) }
    }
}

/// A line without a comment, quotes or blanks around it.
pub fn bare(line: &str) -> &str {
    let line = line.trim_matches(is_blank);
    if line.starts_with('#') { "" } else { unquoted(without_comment(line).trim_matches(is_blank)) }
}

/// `Photo #1.jpg` has none.
fn without_comment(line: &str) -> &str {
    let is_comment =
        |&(at, _): &(usize, _)| line[..at].ends_with(is_blank) && !has_image_extension(&line[at + 1..]);
    line.match_indices('#').find(is_comment).map_or(line, |(at, _)| &line[..at])
}

/// `-1.png` has none.
fn without_bullet(line: &str) -> &str {
    let rest = line.strip_prefix(['-', '*']).filter(|rest| rest.starts_with(is_blank) || has_scheme(rest));
    rest.or(line.strip_prefix('\u{2022}')).unwrap_or(line)
}

/// `uniq -c` puts a count first.
fn without_count(line: &str) -> (u64, &str) {
    let counted =
        line.split_once(' ').and_then(|(count, rest)| Some((count.parse().ok()?, rest.trim_start())));
    counted.filter(|(_, rest)| is_reference(rest)).unwrap_or((1, line))
}

fn cells(line: &str, delimiter: char) -> Vec<String> {
    let mut reader = csv_core::ReaderBuilder::new().delimiter(delimiter as u8).build();
    let (mut cell, mut cells, mut rest) = (vec![0; line.len() + 1], Vec::new(), line.as_bytes());
    while !rest.is_empty() {
        let (_, read, written) = reader.read_field(rest.trim_ascii_start(), &mut cell);
        cells.push(String::from_utf8_lossy(&cell[..written]).into_owned());
        rest = &rest.trim_ascii_start()[read..];
    }
    cells
}

fn unquoted(cell: &str) -> &str {
    let within =
        |(open, close)| cell.strip_prefix(open)?.strip_suffix(close).filter(|inner| !inner.contains(close));
    [('"', '"'), ('\'', '\''), ('<', '>'), ('\u{201c}', '\u{201d}')]
        .into_iter()
        .find_map(within)
        .unwrap_or(cell)
}

fn is_reference(text: &str) -> bool {
    has_scheme(text) || text.starts_with('/')
}

/// As `ls` and `find` print them. It is relative to `--base`.
fn is_file_name(text: &str) -> bool {
    has_image_extension(text) && !text.contains("://") && !text.starts_with(['"', '\'', '<', '{', '['])
}

/// Also the marks that come with text from a web page, or with files that were joined.
fn is_blank(character: char) -> bool {
    character.is_whitespace() || matches!(character, '\u{200b}' | '\u{feff}' | '\u{1a}')
}

/// What an empty row of a table, or the end of a JSON array, consists of.
fn is_filling(character: char) -> bool {
    DELIMITERS.contains(&character) || matches!(character, '"' | '[' | ']' | ' ')
}
