//! The request in a line of an access log.

use serde_json::Value;

const TARGET_FIELDS: [&str; 6] = ["/request_uri", "/request/uri", "/url", "/uri", "/request_path", "/path"];
const METHOD_FIELDS: [&str; 3] = ["/request_method", "/method", "/request/method"];

/// A request. A log's format may leave out its method or status.
pub struct Logged {
    pub target: String,
    is_read: bool,
    status: Option<u16>,
}

impl Logged {
    fn new(method: Option<&str>, target: &str, query: Option<&str>, status: Option<&str>) -> Self {
        // nginx writes quotes and bytes beyond ASCII as \x22.
        let mut target = if target.contains('\\') { target.replace("\\x", "%") } else { target.into() };
        if let Some(query) = query.filter(|query| !matches!(*query, "" | "-") && !target.contains('?')) {
            target = format!("{target}?{query}");
        }
        let status =
            status.and_then(|status| status.parse().ok()).filter(|status| (100..600).contains(status));
        Self { target, is_read: method.is_none_or(|method| matches!(method, "GET" | "HEAD")), status }
    }

    /// Whether it read something, or was turned away or given up on by a server that was too busy.
    pub fn is_worth_repeating(&self) -> bool {
        self.is_read
            && self.status.is_none_or(|status| matches!(status, 200 | 206 | 304 | 429 | 499 | 502..=504))
    }
}

/// A line that has `GET /path HTTP/1.1` somewhere, and perhaps the status next, as the combined format does.
pub fn in_text(line: &str) -> Option<Logged> {
    let (before, after) = line.split_once(" HTTP/")?;
    let mut words = before.rsplit(' ');
    let (target, method) = (words.next()?, words.next()?.rsplit(['"', '=', '\t', '|', ',']).next()?);
    let status = after.split_ascii_whitespace().nth(1).map(|word| word.trim_matches('"'));
    let is_method = !method.is_empty() && method.bytes().all(|byte| byte.is_ascii_uppercase());
    is_method.then(|| Logged::new(Some(method), target, None, status))
}

/// An object with fields named after nginx's variables, or a container runtime's wrapping of a line.
pub fn in_json(line: &str) -> Option<Logged> {
    let object: Value = serde_json::from_str(line).ok()?;
    let first = |fields: &[&str]| fields.iter().find_map(|field| object.pointer(field)?.as_str());
    if let Some(inner) = first(&["/log"]) {
        return in_json(inner).or_else(|| in_text(inner));
    }
    let status = object.get("status").map(|status| status.as_str().map_or(status.to_string(), String::from));
    if let Some(request) = first(&["/request"])
        .and_then(|request| in_text(&format!("{request} {}", status.as_deref().unwrap_or("-"))))
    {
        return Some(request);
    }
    let query = first(&["/args", "/query_string", "/query"]);
    Some(Logged::new(first(&METHOD_FIELDS), first(&TARGET_FIELDS)?, query, status.as_deref()))
}

/// A line of a W3C extended log, such as CloudFront's, whose `#Fields:` were `names`.
pub fn in_fields(line: &str, names: &str) -> Option<Logged> {
    let field =
        |name| line.split_ascii_whitespace().nth(names.split_ascii_whitespace().position(|own| own == name)?);
    Some(Logged::new(field("cs-method"), field("cs-uri-stem")?, field("cs-uri-query"), field("sc-status")))
}
