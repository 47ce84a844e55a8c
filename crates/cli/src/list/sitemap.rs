//! Sitemaps, with their images, and indexes of sitemaps.

use std::io::{self, BufRead};

use quick_xml::Reader;
use quick_xml::escape::resolve_predefined_entity;
use quick_xml::events::Event;
use url::Url;

use super::{Kind, List, has_image_extension};
use crate::urls;

pub fn is_named_like_one(url: &Url) -> bool {
    let name = url.path().rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    name.ends_with(".xml")
        || name.ends_with(".xml.gz")
        || name.starts_with("sitemap") && !has_image_extension(&name)
}

/// Whether text that starts so is markup. A list may put its URLs in angle brackets.
pub fn starts(text: &[u8]) -> bool {
    let text = text.trim_ascii_start();
    text.starts_with(b"<") && !text.starts_with(b"<http:") && !text.starts_with(b"<https:")
}

/// Keeps a sitemap's URLs, and returns the sitemaps that an index names.
///
/// A sitemap may name pictures anywhere. Only those at its own host, at its first URL's, or at one that the
/// operator has named are taken.
pub fn read(list: &mut List, text: impl BufRead, from: Option<&Url>) -> io::Result<Vec<Url>> {
    let mut own: Vec<Url> = from.into_iter().chain(&list.base).cloned().collect();
    let (mut inner, mut is_first) = (Vec::new(), true);
    each_location(text, |parent, text| {
        let Ok(url) = urls::parse(text) else {
            return list.omit("in a sitemap with no http or https URL", || text.into());
        };
        if std::mem::take(&mut is_first) {
            own.push(url.clone());
        }
        match parent {
            _ if own.iter().all(|own| own.host() != url.host()) && !list.names_host(&url) => {
                list.omit_host(&url)
            }
            "sitemap" => inner.push(url),
            "image" => list.keep(url, Kind::Image, 1),
            _ => list.keep(url, Kind::Found, 1),
        }
    })?;
    Ok(inner)
}

/// Gives the text of each `<loc>`, after the name of the element that it is in.
fn each_location(text: impl BufRead, mut take: impl FnMut(&str, &str)) -> io::Result<()> {
    let mut reader = Reader::from_reader(text);
    // Sitemaps that templates write often leave the & of a query unescaped.
    reader.config_mut().allow_dangling_amp = true;
    let (mut buffer, mut open, mut content) = (Vec::new(), Vec::<String>::new(), String::new());
    loop {
        buffer.clear();
        let event = reader.read_event_into(&mut buffer);
        let broken =
            |reason| io::Error::other(format!("broken XML at byte {}: {reason}", reader.buffer_position()));
        match event.map_err(|error| broken(error.to_string()))? {
            Event::Start(element) => {
                let name = element.local_name().to_string();
                if open.is_empty() && !matches!(&*name, "urlset" | "sitemapindex") {
                    return Err(io::Error::other(format!("not a sitemap: it starts with <{name:.40}>")));
                }
                open.push(name);
                content.clear();
            }
            Event::End(_) => {
                if let (Some("loc"), Some(parent)) = (open.pop().as_deref(), open.last()) {
                    take(parent, content.trim());
                }
            }
            Event::Text(text) => content += &text,
            Event::CData(text) => content += &text,
            Event::GeneralRef(name) => match (name.resolve_char_ref(), resolve_predefined_entity(&name)) {
                (Ok(Some(character)), _) => content.push(character),
                (_, Some(text)) => content += text,
                _ => content.extend(["&", &name, ";"]),
            },
            Event::Eof if open.is_empty() => return Ok(()),
            Event::Eof => return Err(broken("it is cut off".into())),
            _ => {}
        }
    }
}
