//! Which requests to make, and in what order.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

use coldgate_imaging::{Format, Link};
use serde::Serialize;

use crate::list::{Entry, Kind, has_image_extension};
use crate::settings;
use crate::urls::{self, Scheme};

/// A browser's, for a page.
const PAGE_ACCEPT: &str = "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,\
    image/apng,*/*;q=0.8,application/signed-exchange;v=b3;q=0.7";

#[derive(clap::Args)]
pub struct Choice {
    /// Ask for each image at these widths, in place of its URL's own
    #[arg(long, value_name = "W,...", value_delimiter = ',', value_parser = settings::width)]
    widths: Vec<u32>,
    /// Ask as browsers do whose best format is each of these; jpeg is for those that name none [default: avif,webp]
    #[arg(long, value_name = "FORMAT,...", value_delimiter = ',', value_parser = settings::format)]
    formats: Vec<Format>,
    /// Put the formats in the URL, for pages that name them
    #[arg(long)]
    format_in_url: bool,
    /// Leave out all that is not an image
    #[arg(long)]
    images_only: bool,
    /// Take only this many sources, the most often requested first
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

/// The URLs that are made from one source, or a single URL that is not an image's.
pub struct Source {
    urls: Vec<String>,
    is_image: bool,
    count: u64,
}

#[derive(Serialize)]
pub struct Variant {
    pub url: String,
    pub accept: &'static str,
    #[serde(skip)]
    pub is_image: bool,
}

impl Choice {
    pub fn changes_urls(&self) -> bool {
        !self.widths.is_empty() || self.format_in_url
    }

    /// The most often listed come first, and otherwise the order is kept.
    pub fn sources(&self, entries: Vec<Entry>, scheme: &Scheme) -> Vec<Source> {
        let (mut sources, mut places) = (Vec::<Source>::new(), HashMap::new());
        let prefix = scheme.location.as_deref().unwrap_or_default();
        for entry in entries.into_iter().filter(|entry| urls::split(&entry.url).1.starts_with(prefix)) {
            let link = scheme.link(&entry.url).ok();
            let image = link.filter(|(_, link)| !prefix.is_empty() || self.is_image(&entry, link));
            let name = image.map(|(site, link)| [site, &link.source()].concat());
            let is_image = name.is_some();
            if is_image || !self.images_only {
                let place = name.map_or(sources.len(), |name| *places.entry(name).or_insert(sources.len()));
                if place == sources.len() {
                    sources.push(Source { urls: Vec::with_capacity(1), is_image, count: 0 });
                }
                sources[place].urls.push(entry.url);
                sources[place].count = sources[place].count.saturating_add(entry.count);
            }
        }
        sources.sort_by_key(|source| Reverse(source.count));
        sources.truncate(self.limit.unwrap_or(usize::MAX));
        sources
    }

    /// The widest first, since the server makes the narrower ones from its decode.
    pub fn variants(&self, source: &Source, scheme: &Scheme) -> Vec<Variant> {
        let mut sized = Vec::new();
        for url in &source.urls {
            match scheme.link(url).ok().filter(|_| source.is_image) {
                None => return vec![Variant { url: url.clone(), accept: PAGE_ACCEPT, is_image: false }],
                Some((site, link)) if self.widths.is_empty() => sized.push((site, link, Some(url))),
                Some((site, link)) => {
                    sized.extend(self.widths.iter().map(|&width| (site, link.with_width(width), None)))
                }
            }
        }
        sized.sort_by_cached_key(|(_, link, _)| Reverse(link.width().unwrap_or(u32::MAX)));

        let formats = if self.formats.is_empty() { &[Format::Avif, Format::Webp][..] } else { &self.formats };
        let (mut variants, mut seen) = (Vec::new(), HashSet::new());
        for (site, link, unchanged) in sized {
            let negotiates = link.negotiates();
            for &format in formats {
                let url = match negotiates && self.format_in_url {
                    true => format!("{site}{}", link.with_format(format)),
                    false => unchanged.cloned().unwrap_or_else(|| format!("{site}{link}")),
                };
                let accept =
                    settings::accept(if negotiates && !self.format_in_url { format } else { Format::Avif });
                if seen.insert((url.clone(), accept)) {
                    variants.push(Variant { url, accept, is_image: true });
                }
            }
        }
        variants
    }

    fn is_image(&self, entry: &Entry, link: &Link) -> bool {
        let is_meant = entry.kind == Kind::Listed && !(self.widths.is_empty() && self.formats.is_empty());
        is_meant || entry.kind == Kind::Image || has_image_extension(&entry.url) || link.asks_for_picture()
    }
}

impl Source {
    pub fn signed_url(&self, scheme: &Scheme) -> Option<&str> {
        let is_signed = |url: &&String| scheme.link(url).is_ok_and(|(_, link)| link.is_signed());
        self.urls.iter().filter(|_| self.is_image).find(is_signed).map(|url| &**url)
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use super::*;

    #[derive(Parser)]
    struct Given {
        #[command(flatten)]
        choice: Choice,
        #[command(flatten)]
        scheme: Scheme,
    }

    /// Each source's variants, with the first format that they accept.
    fn planned(words: &str, entries: &[(&str, u64)]) -> Vec<String> {
        let Given { choice, scheme } = Given::parse_from(words.split(' '));
        let entries = entries.iter().map(|&(url, count)| Entry { url: url.into(), kind: Kind::Found, count });
        let shown =
            |variant: &Variant| format!("{} {}", variant.url, variant.accept.split(',').next().unwrap());
        let all = |source| choice.variants(source, &scheme).iter().map(shown).collect::<Vec<_>>().join(", ");
        choice.sources(entries.collect(), &scheme).iter().map(all).collect()
    }

    #[test]
    fn sizes_go_together_the_widest_first_and_popular_sources_before_others() {
        let entries = [
            ("/a?w=10", 1),
            ("/page?q=5", 1),
            ("/b.png?fmt=png", 3),
            ("/a?w=10&v=2", 1),
            ("/a?w=8&dpr=2", 1),
        ];
        assert_eq!(
            planned("prewarm --formats webp,jpeg", &entries),
            [
                "/b.png?fmt=png image/avif",
                "/a?w=8&dpr=2 image/webp, /a?w=8&dpr=2 */*, /a?w=10 image/webp, /a?w=10 */*",
                "/page?q=5 text/html",
                "/a?w=10&v=2 image/webp, /a?w=10&v=2 */*",
            ]
        );
    }

    #[test]
    fn widths_replace_those_of_images_alone() {
        let entries = [("/a.jpg?w=1", 1), ("/a.jpg?w=2", 1), ("/page", 1), ("/img/7", 1)];
        assert_eq!(
            planned("prewarm --widths 5,9 --formats avif --limit 2", &entries),
            ["/a.jpg?w=9 image/avif, /a.jpg?w=5 image/avif", "/page text/html"]
        );
        assert_eq!(
            planned("prewarm --widths 5 --format-in-url --location /img/", &entries),
            ["/img/7?w=5&fmt=avif image/avif, /img/7?w=5&fmt=webp image/avif"]
        );
    }
}
