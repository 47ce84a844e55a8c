//! PNG's chunks.

const SIGNATURE_BYTES: usize = 8;

/// The length, the name and the checksum.
const FRAMING_BYTES: usize = 12;

/// The exponent that makes sRGB of samples with this `gAMA`. `None` if that makes no sense, or is near 1/2.2, by which
/// most writers mean sRGB's curve.
pub fn gamma_correction(stated: u32) -> Option<f32> {
    let gamma = 100_000.0 / stated as f32;
    ((0.2..5.0).contains(&gamma) && !(2.1..2.3).contains(&gamma)).then_some(gamma / 2.2)
}

pub fn strip(file: &[u8], keeps_profile: bool) -> Option<Vec<u8>> {
    let (signature, mut rest) = file.split_at_checked(SIGNATURE_BYTES)?;
    let chunks = std::iter::from_fn(move || {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let chunk = rest.split_off(..length.checked_add(FRAMING_BYTES)?)?;
        Some((&chunk[4..8], chunk))
    });
    let is_outranked = chunks.clone().any(|(name, _)| matches!(name, b"iCCP" | b"cICP" | b"sRGB"));
    let is_corrected = |chunk: &[u8]| {
        chunk[8..].first_chunk().and_then(|&it| gamma_correction(u32::from_be_bytes(it))).is_some()
    };
    let mut stripped = signature.to_vec();
    for (name, chunk) in chunks {
        match name {
            b"IHDR" | b"PLTE" | b"tRNS" | b"IDAT" | b"acTL" | b"fcTL" | b"fdAT" | b"cICP" => {}
            b"iCCP" if keeps_profile => {}
            b"gAMA" | b"cHRM" if !is_outranked && keeps_profile => {}
            b"gAMA" if !is_outranked && is_corrected(chunk) => {}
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
