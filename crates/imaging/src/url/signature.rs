//! Makes the HMAC-SHA256 of a URL, and checks it in constant time.

use std::borrow::Cow;
use std::fmt;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::pairs::pairs;
use super::refusal::Shown;
use super::{Asked, Dialect, Grammar, Rejection};

const SIGNATURE_BYTES: usize = 32;

/// The least that imgproxy's signatures may be cut down to.
const SHORTEST_SIGNATURE_BYTES: usize = 4;

/// How many seconds past `exp` a signed query is still good, since clocks differ.
const LEEWAY: u64 = 30;

/// The parameters that belong to the signature of a query.
pub const SIGNING_NAMES: [&[u8]; 4] = [b"sig", b"kid", b"iat", b"exp"];

/// A secret that URLs are signed with.
#[derive(Clone)]
pub struct SigningKey {
    id: String,
    /// Keyed and salted.
    mac: Hmac<Sha256>,
    signature_bytes: usize,
}

impl SigningKey {
    /// For imgproxy, `secret` is `KEYHEX:SALTHEX`, and `:BYTES` after it if signatures are cut short.
    ///
    /// An error never quotes the secret.
    pub fn new(id: &str, secret: &[u8], dialect: Dialect) -> Result<Self, String> {
        let (key, salt, signature_bytes) = match dialect {
            Dialect::Imgproxy => imgproxy_secret(secret).ok_or_else(|| {
                format!(
                    "the secret of key \"{id}\" must be KEYHEX:SALTHEX or KEYHEX:SALTHEX:BYTES for imgproxy, \
                     with BYTES from {SHORTEST_SIGNATURE_BYTES} to {SIGNATURE_BYTES}"
                )
            })?,
            _ => (secret.to_vec(), Vec::new(), SIGNATURE_BYTES),
        };
        if id.is_empty() || key.is_empty() {
            return Err(format!("the key \"{id}\" has an empty ID or secret"));
        }
        let mac = Hmac::<Sha256>::new_from_slice(&key).expect("HMAC takes a key of any length");
        Ok(Self { id: id.to_owned(), mac: mac.chain_update(salt), signature_bytes })
    }

    /// The signature of `message`, in base64url.
    pub(super) fn sign(&self, message: &[u8]) -> String {
        let whole = self.mac.clone().chain_update(message).finalize().into_bytes();
        URL_SAFE_NO_PAD.encode(&whole[..self.signature_bytes])
    }

    fn made(&self, signature: &[u8], message: &[u8]) -> bool {
        signature.len() == self.signature_bytes
            && self.mac.clone().chain_update(message).verify_truncated_left(signature).is_ok()
    }
}

impl fmt::Debug for SigningKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SigningKey").field("id", &self.id).finish_non_exhaustive()
    }
}

fn imgproxy_secret(secret: &[u8]) -> Option<(Vec<u8>, Vec<u8>, usize)> {
    let mut parts = str::from_utf8(secret).ok()?.trim().splitn(3, ':');
    let (key, salt) = (hex::decode(parts.next()?).ok()?, hex::decode(parts.next()?).ok()?);
    let bytes = parts.next().map_or(Ok(SIGNATURE_BYTES), str::parse).ok()?;
    (SHORTEST_SIGNATURE_BYTES..=SIGNATURE_BYTES).contains(&bytes).then_some((key, salt, bytes))
}

/// Whether one of the keys made `signature`, which is in base64url.
pub fn check<'a>(
    keys: impl IntoIterator<Item = &'a SigningKey>,
    signature: &[u8],
    message: &[u8],
) -> Result<(), Rejection> {
    let mut bytes = [0; SIGNATURE_BYTES];
    match URL_SAFE_NO_PAD.decode_slice(signature, &mut bytes) {
        Ok(length) if keys.into_iter().any(|key| key.made(&bytes[..length], message)) => Ok(()),
        _ => Err(Rejection::forbidden("The signature is wrong.")),
    }
}

/// Refuses a URL that was good until `last`.
pub fn check_expiry(last: u64, now: u64) -> Result<(), Rejection> {
    if last < now { Err(Rejection::forbidden("The URL has expired.")) } else { Ok(()) }
}

/// Checks Keenpix's signature over a decoded `source` and the query, if there are keys. Gives `exp`.
///
/// `project` is that of a hosted path. The message neither escapes nor orders its parts, so a request is
/// refused if another, which asks for something else, would have the same message.
pub fn check_query(
    grammar: &Grammar,
    asked: &Asked<'_>,
    source: &[u8],
    project: Option<&[u8]>,
) -> Result<Option<u64>, Rejection> {
    if grammar.keys.is_empty() {
        return Ok(None);
    }
    let (signed, signature) = split(asked.query, project);
    let signature =
        signature.ok_or_else(|| Rejection::forbidden("The URL is not signed: sig is missing."))?;
    let id = key_id(grammar, &signed)?;
    let keys = grammar.keys.iter().filter(|key| id.is_none_or(|id| id == key.id.as_bytes()));
    check(keys, &signature, &message(source, &signed))?;
    check_unambiguous(grammar, source, &signed)?;

    let mut expires = None;
    for Signed { value, .. } in signed.iter().filter(|pair| pair.is("exp")) {
        let time = super::values::digits(value);
        let time = time.ok_or_else(|| Rejection::forbidden("exp must be a time in Unix seconds."))?;
        check_expiry(time.saturating_add(LEEWAY), asked.now)?;
        expires = Some(time.min(expires.unwrap_or(time)));
    }
    Ok(expires)
}

/// The `sig` that [`check_query`] takes for the same arguments, unless it would take none.
pub fn sign_query(
    key: &SigningKey,
    dialect: Dialect,
    query: &[u8],
    source: &[u8],
    project: Option<&[u8]>,
) -> Result<String, Rejection> {
    let (grammar, (signed, _)) = (Grammar { dialect, ..Grammar::default() }, split(query, project));
    key_id(&grammar, &signed)?;
    check_unambiguous(&grammar, source, &signed)?;
    Ok(key.sign(&message(source, &signed)))
}

/// The pairs that a signature covers, in the message's order, and the signature.
fn split<'a>(query: &'a [u8], project: Option<&'a [u8]>) -> (Vec<Signed<'a>>, Option<Cow<'a, [u8]>>) {
    let mut signed: Vec<Signed<'_>> =
        pairs(query).map(|pair| Signed { value: pair.value(), name: pair.name }).collect();
    let signature = signed.iter().position(|pair| pair.is("sig")).map(|at| signed.remove(at).value);
    signed.retain(|pair| !(pair.is("sig") || (pair.is("project") && project.is_some())));
    signed.extend(project.map(|id| Signed { name: b"project".into(), value: id.into() }));
    signed.sort_unstable_by(|a, b| a.sort_key().cmp(b.sort_key()));
    (signed, signature)
}

fn key_id<'a>(grammar: &Grammar, signed: &'a [Signed<'_>]) -> Result<Option<&'a [u8]>, Rejection> {
    match signed.iter().find(|pair| pair.is("kid")) {
        None if grammar.dialect != Dialect::Native => {
            Err(Rejection::forbidden("The URL names no key: kid is missing."))
        }
        pair => Ok(pair.map(|pair| &*pair.value)),
    }
}

/// A decoded pair.
struct Signed<'a> {
    name: Cow<'a, [u8]>,
    value: Cow<'a, [u8]>,
}

impl Signed<'_> {
    fn is(&self, name: &str) -> bool {
        *self.name == *name.as_bytes()
    }

    /// Orders UTF-8 as JavaScript orders UTF-16, where U+E000 to U+FFFF follow the characters above them.
    fn sort_key(&self) -> impl Iterator<Item = u16> {
        let bytes = self.name.iter().chain(b"=").chain(self.value.iter());
        bytes.map(|&byte| u16::from(byte) + if matches!(byte, 0xee | 0xef) { 0x100 } else { 0 })
    }
}

fn message(source: &[u8], signed: &[Signed<'_>]) -> Vec<u8> {
    let mut message = Vec::with_capacity(2 * source.len() + 128);
    message.extend_from_slice(source);
    message.push(b'\n');
    for (index, Signed { name, value }) in signed.iter().enumerate() {
        message.extend((index > 0).then_some(b'&'));
        message.extend_from_slice(name);
        message.push(b'=');
        message.extend_from_slice(value);
    }
    message
}

fn check_unambiguous(grammar: &Grammar, source: &[u8], signed: &[Signed<'_>]) -> Result<(), Rejection> {
    if source.contains(&b'\n') {
        return Err(Rejection::forbidden("A signed source cannot hold a line break."));
    }
    let mut options: Vec<(_, &[u8])> = Vec::new();
    for pair @ Signed { name, value } in signed {
        // The first line tells where a `url` that repeats it ends, but only if no other `url` can start it.
        let is_clear = match pair.is("url") && source.contains(&b'&') {
            true => **value == *source,
            false => !value.contains(&b'&'),
        };
        if !is_clear || name.iter().any(|byte| matches!(byte, b'&' | b'=')) {
            let name = Shown(name);
            return Err(Rejection::forbidden(format!("The signed parameter {name} could be read as two.")));
        }
        let Some(option) = grammar.option_named(name) else { continue };
        match options.iter().find(|(parameter, _)| *parameter == option.parameter) {
            Some((_, first)) if *first != &**value => {
                return Err(Rejection::forbidden(format!(
                    "The signed parameter {} has two values.",
                    option.text
                )));
            }
            Some(_) => {}
            None => options.push((option.parameter, value)),
        }
    }
    Ok(())
}
