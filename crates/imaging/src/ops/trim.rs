//! Finds what lies inside a border of one colour.

use std::ops::Range;

use multiversion::multiversion;

use crate::colour::Colours;
use crate::decode::Decoded;
use crate::geometry::Size;
use crate::options::Rgba;
use crate::plane::Plane;
use crate::raster::Raster;
use crate::{Error, Stop};

/// The pixels that are looked at together.
const BAND_PIXELS: u32 = 1 << 17;

/// A decoded frame, read as it is stored.
pub struct Scan<'a> {
    pub decoded: &'a Decoded,
    pub size: Size,
    pub colours: Colours,
}

impl Scan<'_> {
    pub fn colour_at(&self, x: u32, y: u32) -> Rgba {
        let row = self.band(y..y + 1);
        let at = |plane: &Plane| plane.samples[x as usize];
        Rgba { rgb: [0, 1, 2].map(|index| at(&row.planes[index])), alpha: row.alpha.as_ref().map_or(255, at) }
    }

    /// The corners of the first and the last pixel in each row that is not border.
    ///
    /// With `box_only`, rows that cannot widen the box around the corners may be left out.
    pub fn outline(
        &self,
        border: Rgba,
        threshold: u8,
        box_only: bool,
        stop: Stop<'_>,
    ) -> Result<Vec<[f64; 2]>, Error> {
        let Size { width, height } = self.size;
        let band = (BAND_PIXELS / width).max(8);
        let count = height.div_ceil(band);
        let mut corners = Vec::new();
        let mut touched = [false; 4];
        // From both ends inwards, which soon shows if there is no border.
        for index in (0..count).map(|turn| if turn % 2 == 0 { turn / 2 } else { count - 1 - turn / 2 }) {
            stop.check()?;
            let rows = index * band..height.min((index + 1) * band);
            let above = rows.start.saturating_sub(1);
            let differing = differing(&self.band(above..height.min(rows.end + 1)), border, threshold);
            for y in rows {
                let Some(Range { start, end }) = extent(&differing, (y - above) as usize) else { continue };
                corners
                    .extend([[start, y], [end, y], [start, y + 1], [end, y + 1]].map(|at| at.map(f64::from)));
                let touches = [start == 0, end == width, y == 0, y + 1 == height];
                touched.iter_mut().zip(touches).for_each(|(side, touches)| *side |= touches);
            }
            if box_only && touched == [true; 4] {
                break;
            }
        }
        Ok(corners)
    }

    /// These rows as RGB, from the nearest sample of each plane.
    fn band(&self, rows: Range<u32>) -> Raster {
        let Decoded { raster, scales } = self.decoded;
        let size = Size::new(self.size.width, rows.len() as u32);
        let read = |plane: &Plane, index: usize| {
            let (scale, mut band) = (scales[index], Plane::filled(size, 0));
            for (target, y) in band.rows_mut().zip(rows.clone()) {
                spread(plane.row(((f64::from(y) + 0.5) * scale.y) as usize), scale.x, target);
            }
            band
        };
        let planes = raster.planes.iter().zip(0..).map(|(plane, index)| read(plane, index)).collect();
        let mut band =
            Raster { model: raster.model, planes, alpha: raster.alpha.as_ref().map(|alpha| read(alpha, 0)) };
        self.colours.apply(&mut band, Stop::NEVER).expect("only a stop fails it");
        band.make_rgb();
        band
    }
}

/// Fills `target` from a row with `scale` samples for each of its own.
fn spread(row: &[u8], scale: f64, target: &mut [u8]) {
    if scale == 1.0 {
        target.copy_from_slice(&row[..target.len()]);
    } else if scale == 0.5 {
        let (pairs, odd) = target.as_chunks_mut::<2>();
        pairs.iter_mut().zip(row).for_each(|(pair, &sample)| *pair = [sample; 2]);
        odd.fill(row[row.len() - 1]);
    } else {
        for (x, sample) in target.iter_mut().enumerate() {
            *sample = row[(((x as f64 + 0.5) * scale) as usize).min(row.len() - 1)];
        }
    }
}

/// 1 where a channel is more than `threshold` from the border's, as far as it can be seen.
#[multiversion(targets = "simd")]
fn differing(band: &Raster, border: Rgba, threshold: u8) -> Plane {
    let mut result = Plane::filled(band.size(), 0u8);
    for (plane, value) in band.planes.iter().zip(border.rgb) {
        for (most, sample) in result.samples.iter_mut().zip(&plane.samples) {
            *most = sample.abs_diff(value).max(*most);
        }
    }
    let differs = |colour: u8, alpha: u8| {
        let seen = u16::from(colour) * u16::from(alpha) > u16::from(threshold) * 255;
        u8::from(seen | (alpha.abs_diff(border.alpha) > threshold))
    };
    if let Some(alpha) = &band.alpha {
        for (most, &alpha) in result.samples.iter_mut().zip(&alpha.samples) {
            *most = differs(*most, alpha);
        }
    } else {
        for most in &mut result.samples {
            *most = differs(*most, 255);
        }
    }
    result
}

/// From the first to the last pixel of row `y` around which most of 3x3 differ. Specks so count as border.
fn extent(differing: &Plane, y: usize) -> Option<Range<u32>> {
    let rows = differing.row(y.saturating_sub(1)).iter().zip(differing.row(y)).zip(differing.row(y + 1));
    let mut columns = Vec::with_capacity(differing.width() + 2);
    columns.push(0);
    columns.extend(rows.map(|((above, here), below)| above + here + below));
    columns[0] = columns[1];
    columns.push(columns[differing.width()]);
    let blocks = columns.iter().zip(&columns[1..]).zip(&columns[2..]);
    let content: Vec<u8> = blocks.map(|((left, here), right)| u8::from(left + here + right > 4)).collect();
    Some(memchr::memchr(1, &content)? as u32..memchr::memrchr(1, &content)? as u32 + 1)
}
