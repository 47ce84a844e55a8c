//! PNG's chunks.

const SIGNATURE_BYTES: usize = 8;

/// The length, the name and the checksum.
const FRAMING_BYTES: usize = 12;

pub fn strip(file: &[u8], keeps_profile: bool) -> Option<Vec<u8>> {
    let (signature, mut rest) = file.split_at_checked(SIGNATURE_BYTES)?;
    let mut stripped = signature.to_vec();
    loop {
        let length = u32::from_be_bytes(*rest.first_chunk()?) as usize;
        let (chunk, after) = rest.split_at_checked(length.checked_add(FRAMING_BYTES)?)?;
        rest = after;
        match &chunk[4..8] {
            b"IHDR" | b"PLTE" | b"tRNS" | b"IDAT" | b"acTL" | b"fcTL" | b"fdAT" | b"cICP" => {
                stripped.extend_from_slice(chunk);
            }
            b"iCCP" if keeps_profile => stripped.extend_from_slice(chunk),
            b"IEND" if length == 0 => {
                stripped.extend_from_slice(chunk);
                return Some(stripped);
            }
            _ => {}
        }
    }
}
