//! AVIF sources, still or animated. Most stay in their own planes.

use super::cicp::{Cicp, ToneMap};
use super::rows::{Packing, Rows};
use super::ycbcr::{self, BT601, Levels, Weights};
use super::{Animation, Cost, Decoded, Frame, Header, Pixels, Source};
use crate::codecs::avif_reader::{Facts, Reader};
use crate::geometry::{Orientation, Size};
use crate::plane::Plane;
use crate::raster::Model;
use crate::stop::Pace;
use crate::{Error, Format, Stop, container};

/// The rows that are converted to RGB at once.
const BAND_ROWS: u32 = 64;

/// Chroma is interpolated from the rows around, so a band is converted with this many more at each end.
const BAND_MARGIN: u32 = 2;

/// What the AV1 decoder notes for each pixel: dav1d on x86-64, and libaom elsewhere.
const NOTE_BYTES: u64 = if cfg!(target_arch = "x86_64") { 2 } else { 12 };

struct Avif<'a> {
    reader: Reader<'a>,
    tone_map: Option<ToneMap>,
    tiles: Option<usize>,
}

pub fn open(bytes: &[u8]) -> Result<Source<'_>, Error> {
    if !container::avif::is_modest(bytes) {
        return Err(Error::broken("the tables of items and frames are broken or too large"));
    }
    let reader = Reader::new(bytes)?;
    let facts = reader.facts();
    let cicp = Cicp { primaries: facts.primaries, transfer: facts.transfer };
    // A profile outranks the code points, but cannot describe HDR.
    let icc = reader.icc_profile().filter(|_| !cicp.is_hdr()).or_else(|| cicp.profile());
    let header = Header {
        size: facts.shown,
        orientation: orientation(&facts),
        icc,
        lossless: false,
        may_have_alpha: facts.has_alpha,
    };
    let animation = Animation::new(facts.frames, facts.plays);
    let pixels =
        Box::new(Avif { reader, tone_map: ToneMap::new(cicp), tiles: container::avif::tiles(bytes) });
    Ok(Source { header, format: Some(Format::Avif), animation, pixels })
}

/// The picture is turned anticlockwise, and then mirrored. Its EXIF has no say.
fn orientation(facts: &Facts) -> Orientation {
    let mut orientation = Orientation::from_exif([1, 8, 3, 6][usize::from(facts.quarter_turns % 4)]);
    match facts.mirror_axis {
        Some(0) => orientation.mirror_y ^= true,
        Some(_) => orientation.mirror_x ^= true,
        None => {}
    }
    orientation
}

impl Pixels for Avif<'_> {
    fn cost(&self, shrink: f64) -> Cost {
        let facts = self.reader.facts();
        let samples = |size: Size| {
            let chroma = facts.chroma_shift.map_or(0, |[x, y]| (2 * size.pixels()) >> (x + y));
            size.pixels() + chroma
        };
        // A decoder keeps a border around each frame, and notes on each block. Alpha is a second stream.
        let coded = Size::new(facts.coded.width + 192, facts.coded.height + 192);
        let alpha = if facts.has_alpha { coded.pixels() * 3 / 2 } else { 0 };
        let buffer = (samples(coded) + alpha) * if facts.depth > 8 { 2 } else { 1 };
        let notes = coded.pixels() * NOTE_BYTES * if facts.has_alpha { 2 } else { 1 };
        // Filters and grain take a second buffer, and a sequence has eight references more.
        let working = match self.tiles {
            _ if facts.frames > 1 => notes + 10 * buffer,
            // Tiles take turns in the decoder. With their overhang they may cover twice the picture.
            Some(tiles @ 3..) => buffer + (notes + 2 * buffer) * 2 / tiles as u64,
            _ => notes + 2 * buffer,
        };
        match self.weights(&facts) {
            Some(_) => Cost { frame: samples(facts.shown), working, ..Cost::default() },
            None => packing(&facts).cost(shrink, working),
        }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        stop.check()?;
        let milliseconds = self.reader.advance()?;
        let facts = self.reader.facts();
        let decoded = match self.weights(&facts) {
            Some(weights) => self.planes(&facts, weights, stop)?,
            None => self.rgb(&facts, shrink, stop)?,
        };
        Ok(Frame::timed(decoded, milliseconds))
    }
}

fn packing(facts: &Facts) -> Packing {
    Packing { size: facts.shown, model: Model::Rgb, has_alpha: facts.has_alpha }
}

impl Avif<'_> {
    /// The weights of luma, if the planes can be used as they are.
    fn weights(&self, facts: &Facts) -> Option<Weights> {
        let splits_chroma = facts.left % 2 == 1 || facts.top % 2 == 1;
        match facts.matrix {
            _ if facts.has_alpha || self.tone_map.is_some() || splits_chroma => None,
            2 | 5 | 6 => Some(BT601),
            1 => Some((0.2126, 0.0722)),
            9 => Some((0.2627, 0.0593)),
            _ => None,
        }
    }

    fn planes(&self, facts: &Facts, weights: Weights, stop: Stop<'_>) -> Result<Decoded, Error> {
        let mut pace = Pace::new(stop);
        let read = |index: usize| {
            let [x, y] = facts.chroma_shift.filter(|_| index > 0).unwrap_or_default();
            let size = Size::new(facts.shown.width.div_ceil(1 << x), facts.shown.height.div_ceil(1 << y));
            let (left, width) = ((facts.left >> x) as usize, size.width as usize);
            let levels = Levels::new(facts.depth, facts.is_limited, index > 0);
            let mut samples = Vec::with_capacity(size.pixels() as usize);
            for row in self.reader.rows(index).skip((facts.top >> y) as usize).take(size.height as usize) {
                if facts.depth > 8 {
                    let wide = &row.as_chunks().0[left..][..width];
                    samples.extend(wide.iter().map(|&pair| levels.apply(u16::from_ne_bytes(pair))));
                } else if facts.is_limited {
                    samples.extend(row[left..][..width].iter().map(|&sample| levels.apply(sample.into())));
                } else {
                    samples.extend_from_slice(&row[left..][..width]);
                }
                pace.advance(width)?;
            }
            Ok(Plane { size, samples })
        };
        let count = if facts.chroma_shift.is_some() { 3 } else { 1 };
        let planes = (0..count).map(read).collect::<Result<_, Error>>()?;
        Ok(ycbcr::decoded(planes, facts.chroma_shift.unwrap_or_default(), weights))
    }

    fn rgb(&self, facts: &Facts, shrink: f64, stop: Stop<'_>) -> Result<Decoded, Error> {
        let packing = packing(facts);
        let (channels, bottom) = (packing.channels(), facts.top + facts.shown.height);
        let mut rows = Rows::new(packing, shrink, stop);
        // At half the size or less, the resize smooths chroma.
        let smooth = shrink < 2.0;
        for top in (facts.top..bottom).step_by(BAND_ROWS as usize) {
            let end = bottom.min(top + BAND_ROWS);
            let band = top.saturating_sub(BAND_MARGIN) & !1..facts.coded.height.min(end + BAND_MARGIN);
            let pixels = match &self.tone_map {
                None => self.reader.rgb::<u8>(band.clone(), facts.has_alpha, smooth)?,
                Some(tone_map) => {
                    let mut narrowed = Vec::new();
                    tone_map.append(
                        &self.reader.rgb(band.clone(), facts.has_alpha, smooth)?,
                        channels,
                        &mut narrowed,
                    );
                    narrowed
                }
            };
            let whole_rows = pixels.chunks_exact(facts.coded.width as usize * channels);
            for row in whole_rows.skip((top - band.start) as usize).take((end - top) as usize) {
                rows.push(&row[facts.left as usize * channels..][..packing.row_bytes()])?;
            }
        }
        rows.finish()
    }
}
