//! What can be told of an operator's regular expression from how it starts.

/// No more starts are kept than this.
const MOST_STARTS: usize = 256;

/// Whether `regex` may match a path that starts with `prefix`. In doubt it may.
pub fn may_match_under(regex: &str, prefix: &str) -> bool {
    let prefix = prefix.to_lowercase();
    let fits = |start: &String| start.starts_with(&prefix) || prefix.starts_with(start);
    let may = |branch: &str| branch.strip_prefix('^').is_none_or(|rest| starts(rest).0.iter().any(fits));
    branches(&regex.to_lowercase()).0.into_iter().any(may)
}

/// The alternatives up to the end of the present group, and what follows that.
fn branches(regex: &str) -> (Vec<&str>, &str) {
    let (mut found, mut from, mut depth, mut in_class) = (Vec::new(), 0, 0, false);
    let mut bytes = regex.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match byte {
            b'\\' => drop(bytes.next()),
            b'[' | b']' => in_class = byte == b'[',
            _ if in_class => {}
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            b')' | b'|' if depth == 0 => {
                found.push(&regex[std::mem::replace(&mut from, at + 1)..at]);
                if byte == b')' {
                    return (found, &regex[from..]);
                }
            }
            _ => {}
        }
    }
    found.push(&regex[from..]);
    (found, "")
}

/// Texts of which every match starts with one, and whether they are the whole matches.
fn starts(mut regex: &str) -> (Vec<String>, bool) {
    let mut found = vec![String::new()];
    while !regex.is_empty() {
        let Some((texts, is_whole, rest)) = atom(regex) else { return (found, false) };
        if rest.starts_with(['?', '*', '{']) || found.len() * texts.len() > MOST_STARTS {
            return (found, false);
        }
        found =
            found.iter().flat_map(|start| texts.iter().map(move |text| format!("{start}{text}"))).collect();
        if !is_whole {
            return (found, false);
        }
        regex = rest;
    }
    (found, true)
}

/// As `starts`, for the first character or group, with what follows it.
fn atom(regex: &str) -> Option<(Vec<String>, bool, &str)> {
    let mut characters = regex.chars();
    let literal = match characters.next()? {
        '(' => {
            let inner = characters.as_str();
            let inner = match inner.strip_prefix('?').map(|kind| kind.trim_start_matches('p')) {
                None => inner,
                Some(kind) if kind.starts_with("<=") || kind.starts_with("<!") => return None,
                Some(kind) => {
                    kind.strip_prefix(':').or_else(|| Some(kind.strip_prefix('<')?.split_once('>')?.1))?
                }
            };
            let (branches, rest) = branches(inner);
            let (texts, wholes): (Vec<_>, Vec<_>) = branches.into_iter().map(starts).unzip();
            return Some((texts.concat(), !wholes.contains(&false), rest));
        }
        '\\' => characters.next().filter(char::is_ascii_punctuation)?,
        '.' | '[' | '$' | '^' | '+' | '*' | '?' | '{' => return None,
        literal => literal,
    };
    Some((vec![literal.into()], true, characters.as_str()))
}

#[cfg(test)]
mod tests {
    use super::may_match_under;

    #[test]
    fn only_what_cannot_match_is_ruled_out() {
        for (regex, prefix, may) in [
            (r"^/assets/(.+\.css)$", "/ass", true),
            (r"^/assets/(.+\.css)$", "/Assets/x/", true),
            (r"^/assets/(.+\.css)$", "/img/", false),
            (r"\.css$", "/img/", true),
            (r"^/(?<kind>css|js)/(.*)", "/js/a/", true),
            (r"^/(?:css|js)/(.*)", "/json/", false),
            (r"^/a/|^/b/", "/b/", true),
            (r"^/a/[|(]|^/b/", "/c/", false),
            (r"^/imgs?/", "/img/", true),
            (r"^/(en/)?a/", "/a/", true),
            (r"^/a+/", "/aa/", true),
            (r"^/(a.|b)/", "/ax/", true),
            (r"^/(?!x)a\.b/", "/a.b/", true),
        ] {
            assert_eq!(may_match_under(regex, prefix), may, "{regex} {prefix}");
        }
    }
}
