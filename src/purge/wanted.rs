//! What a request for a purge asks for.

use std::borrow::Cow;

use percent_encoding::percent_decode;

use super::target::Target;

/// Each costs a few subrequests in every server.
const MOST_TARGETS: usize = 100;
const A_YEAR: u64 = 365 * 86_400;

pub struct Wanted {
    pub targets: Vec<Target>,
    /// For a soft purge, the seconds over which the copies expire.
    pub soft: Option<u64>,
}

impl Wanted {
    /// Reads a query string. `seconds` reads a time. The error is for the client.
    pub fn read(query: &[u8], seconds: impl Fn(&str) -> Option<u64>) -> Result<Self, String> {
        let (mut urls, mut is_soft, mut over) = (Vec::<(bool, Vec<u8>)>::new(), false, None);
        for pair in query.split(|&byte| byte == b'&').filter(|pair| !pair.is_empty()) {
            let (name, value) = url::form_urlencoded::parse(pair).next().unwrap_or_default();
            let raw = pair.splitn(2, |&byte| byte == b'=').nth(1).unwrap_or_default();
            match (&*name, urls.last_mut()) {
                ("source" | "prefix", _) => urls.push((name == "prefix", raw.into())),
                ("soft", _) => is_soft = flag(&value).ok_or("\"soft\" must be 1 or 0.")?,
                ("over", _) => {
                    let time = seconds(&value).filter(|&time| time <= A_YEAR);
                    over = Some(time.ok_or("\"over\" must be a time such as 90s, 10m or 2h, up to a year.")?);
                }
                // The rest of a query that was pasted in unescaped.
                (_, Some((_, url))) if url.contains(&b'?') => url.extend([b"&", pair].concat()),
                _ => {
                    let name = name.chars().take(32).collect::<String>();
                    return Err(format!(
                        "{name:?} is not a parameter: give source or prefix, soft and over."
                    ));
                }
            }
        }
        if urls.is_empty() {
            return Err(
                "Give \"source=/img/a.jpg\" or \"prefix=/img/\" in the query string, not in the body.".into(),
            );
        } else if urls.len() > MOST_TARGETS {
            return Err(format!("One purge takes up to {MOST_TARGETS} sources and prefixes."));
        } else if over.is_some() && !is_soft {
            return Err("\"over\" needs \"soft=1\".".into());
        }
        let mut targets = Vec::new();
        for (is_prefix, raw) in urls {
            targets.extend(readings(&raw, is_prefix)?);
        }
        Ok(Self { targets, soft: is_soft.then(|| over.unwrap_or(0)) })
    }
}

fn flag(value: &str) -> Option<bool> {
    match &*value.to_ascii_lowercase() {
        "" | "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}

/// A value with no bare slash has been escaped as a form's is. Any other may be a URL pasted in as it is, or one
/// escaped but for its slashes, so it is read both ways: too much is purged rather than too little.
fn readings(raw: &[u8], is_prefix: bool) -> Result<Vec<Target>, String> {
    let read = |url: &[u8]| Target::read(url, is_prefix);
    if !raw.contains(&b'/') {
        let spaced: Vec<u8> = raw.iter().map(|&byte| if byte == b'+' { b' ' } else { byte }).collect();
        return Ok(vec![read(&Cow::from(percent_decode(&spaced)))?]);
    }
    match (read(raw), read(&Cow::from(percent_decode(raw)))) {
        (Ok(pasted), Ok(escaped)) if pasted != escaped => Ok(vec![pasted, escaped]),
        (Ok(one), _) | (_, Ok(one)) => Ok(vec![one]),
        (Err(problem), _) => Err(problem),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(query: &str) -> Result<Wanted, String> {
        Wanted::read(query.as_bytes(), |time| time.parse().ok())
    }

    fn urls(query: &str) -> Vec<String> {
        let shown =
            |it: &Target| format!("{}{} {}", it.host.as_deref().unwrap_or_default(), it.path(), it.query);
        read(query).unwrap().targets.iter().map(shown).collect()
    }

    #[test]
    fn urls_are_read_as_people_type_them() {
        assert_eq!(urls("source=/img/a%20b+c.jpg"), ["/img/a b+c.jpg "]);
        assert_eq!(urls("source=%2Fimg%2Fa+b%2520c.jpg%3Fv%3D2%23top"), ["/img/a b c.jpg v=2"]);
        assert_eq!(urls("source=/a%2520b.jpg"), ["/a%20b.jpg ", "/a b.jpg "]);
        assert_eq!(urls("source=/a.jpg?w=1&soft=1&q=2"), ["/a.jpg w=1&q=2"]);
        assert_eq!(urls("source=HTTPS://Shop.Example:8443/x/../a//b.jpg"), ["shop.example/a/b.jpg "]);
        assert_eq!(urls("prefix=/img/*&source=/100%_é.jpg"), ["/img/ ", "/100%_é.jpg "]);
        assert_eq!(urls("prefix=/a%23b/"), ["/a#b/ "]);
    }

    #[test]
    fn a_mistake_is_named() {
        for (query, word) in [
            ("", "query string"),
            ("source=", "must be a path"),
            ("source=img/a.jpg", "must be a path"),
            ("source=ftp://a/b", "must be a path"),
            ("source=/img/*", "prefix"),
            ("source=/a%00", "control"),
            ("prefix=/a?b", "no query"),
            ("url=/a", "\"url\" is not"),
            ("source=/a&soft=maybe", "soft"),
            ("source=/a&soft&over=soon", "over"),
            ("source=/a&over=5", "needs"),
        ] {
            let problem = read(query).err().unwrap_or_default();
            assert!(problem.contains(word), "{query}: {problem}");
        }
    }
}
