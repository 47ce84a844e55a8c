//! PNG's chunks.

const SIGNATURE_BYTES: usize = 8;

/// The length, the name and the checksum.
const FRAMING_BYTES: usize = 12;

pub fn strip(file: &[u8], keeps_profile: bool) -> Option<Vec<u8>> {
    let (signature, mut rest) = file.split_at_checked(SIGNATURE_BYTES)?;
    let chunks = std::iter::from_fn(move || {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let chunk = rest.split_off(..length.checked_add(FRAMING_BYTES)?)?;
        Some((&chunk[4..8], chunk))
    });
    let keeps_gamma = keeps_profile && !chunks.clone().any(|(name, _)| matches!(name, b"iCCP" | b"cICP"));
    let mut stripped = signature.to_vec();
    for (name, chunk) in chunks {
        match name {
            b"IHDR" | b"PLTE" | b"tRNS" | b"IDAT" | b"acTL" | b"fcTL" | b"fdAT" | b"cICP" => {}
            b"iCCP" if keeps_profile => {}
            b"gAMA" | b"cHRM" if keeps_gamma => {}
            b"IEND" if chunk.len() == FRAMING_BYTES => {
                stripped.extend_from_slice(chunk);
                return Some(stripped);
            }
            _ => continue,
        }
        stripped.extend_from_slice(chunk);
    }
    None
}
