//! PNG sources, still or animated, read a row at a time.

use std::io::Cursor;

use png::{BitDepth, BlendOp, ColorType, DecodingError, DisposeOp, InterlaceInfo, Transformations};

use super::canvas::{Canvas, Disposal, over};
use super::cicp::{Cicp, ToneMap};
use super::rows::{Packing, Rows};
use super::{Animation, Cost, Frame, Header, Pixels, Source, Unused, narrow, orientation, png_colour};
use crate::geometry::Size;
use crate::raster::Model;
use crate::stop::Pace;
use crate::{Error, Format, Stop};

/// What the decoder may allocate for rows and for metadata, which is compressed.
const MAX_OWN_BYTES: usize = 64 << 20;

/// Deflate can do no better.
const MAX_COMPRESSION: u64 = 1032;

const LAST_CHUNK: &[u8] = b"IEND\xAE\x42\x60\x82";

struct Png<'a> {
    frames: Frames<'a>,
    /// Only an APNG has one.
    canvas: Option<Canvas>,
    /// Whether the reader stands at the start of a frame. An APNG's first picture need not be one.
    is_at_frame: bool,
    /// Whether the last rows can be left unread. A file that is cut off must still be refused.
    may_end_early: bool,
    unused: Unused,
}

struct Frames<'a> {
    reader: png::Reader<Cursor<&'a [u8]>>,
    packing: Packing,
    tone_map: Option<ToneMap>,
    curve: Option<png_colour::Curve>,
}

pub fn open(bytes: &[u8]) -> Result<Source<'_>, Error> {
    let mut decoder = png::Decoder::new_with_limits(Cursor::new(bytes), png::Limits { bytes: MAX_OWN_BYTES });
    decoder.set_ignore_text_chunk(true);
    decoder.set_transformations(Transformations::EXPAND);
    let reader = decoder.read_info().map_err(Error::broken)?;
    let info = reader.info();
    let size = Size::new(info.width, info.height);
    let (model, has_alpha) = match reader.output_color_type().0 {
        ColorType::Grayscale => (Model::Grey, false),
        ColorType::GrayscaleAlpha => (Model::Grey, true),
        ColorType::Rgb | ColorType::Indexed => (Model::Rgb, false),
        ColorType::Rgba => (Model::Rgb, true),
    };

    // In a PNG, code points outrank a profile, and that outranks the older chunks.
    let cicp = info.coding_independent_code_points.map(|points| Cicp {
        primaries: points.color_primaries.into(),
        transfer: points.transfer_function.into(),
    });
    let stated = || info.icc_profile.as_deref().map(<[u8]>::to_vec).or_else(|| png_colour::profile(info));
    let icc = cicp.map_or_else(stated, Cicp::profile);
    let curve = (cicp.is_none() && info.icc_profile.is_none()).then(|| png_colour::Curve::of(info)).flatten();
    let control = info.animation_control.filter(|control| control.num_frames > 0);
    let header = Header {
        size,
        orientation: orientation(info.exif_metadata.as_deref()),
        icc,
        lossless: true,
        may_have_alpha: has_alpha || control.is_some(),
    };
    let animation = control.and_then(|control| Animation::new(control.num_frames, control.num_plays));
    let png = Png {
        canvas: control.map(|_| Canvas::new(size)),
        is_at_frame: info.frame_control.is_some(),
        may_end_early: !info.interlaced && bytes.ends_with(LAST_CHUNK),
        unused: Unused::default(),
        frames: Frames {
            reader,
            packing: Packing { size, model, has_alpha },
            tone_map: cicp.and_then(ToneMap::new),
            curve,
        },
    };
    Ok(Source { header, format: Some(Format::Png), animation, pixels: Box::new(png) })
}

impl Pixels for Png<'_> {
    fn leave_out(&mut self, unused: Unused) {
        self.unused = unused;
    }

    fn cost(&self, shrink: f64) -> Cost {
        let (packing, info) = (self.frames.packing, self.frames.reader.info());
        let passes = if info.interlaced { packing.bytes() } else { 0 };
        let cost = match self.canvas.as_ref().map(Canvas::packing) {
            Some(canvas) => canvas.cost(shrink, passes + 2 * canvas.bytes()),
            None => packing.cost(shrink, passes),
        };
        let least_file_bytes = packing.size.pixels() * info.bits_per_pixel() as u64 / 8 / MAX_COMPRESSION;
        Cost { least_file_bytes, ..cost }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        let Self { frames, canvas, is_at_frame, may_end_early, unused } = self;
        let Some(canvas) = canvas else {
            let mut rows =
                Rows::new(frames.packing, shrink, stop).until(unused.rows_from.filter(|_| *may_end_early));
            frames.read(frames.packing.size, rows.missing(), stop, |_, row| rows.push(row))?;
            return rows.finish().map(Frame::still);
        };

        if !std::mem::take(is_at_frame) {
            frames.reader.next_frame_info().map_err(Error::broken)?;
        }
        let control =
            frames.reader.info().frame_control.ok_or_else(|| Error::broken("a frame is missing"))?;
        let disposal = match control.dispose_op {
            DisposeOp::None => Disposal::Keep,
            DisposeOp::Background => Disposal::Clear,
            DisposeOp::Previous => Disposal::Restore,
        };
        let (size, channels) = (Size::new(control.width, control.height), frames.packing.channels());
        canvas.start(control.x_offset, control.y_offset, size, disposal);
        frames.read(size, size.height, stop, |y, row| {
            for (pixel, samples) in canvas.row(y).iter_mut().zip(row.chunks_exact(channels)) {
                let front = match *samples {
                    [grey] => [grey, grey, grey, 255],
                    [grey, alpha] => [grey, grey, grey, alpha],
                    [red, green, blue] => [red, green, blue, 255],
                    _ => [samples[0], samples[1], samples[2], samples[3]],
                };
                *pixel = if control.blend_op == BlendOp::Over { over(front, *pixel) } else { front };
            }
            Ok(())
        })?;
        let per_second = if control.delay_den == 0 { 100 } else { u32::from(control.delay_den) };
        let milliseconds = (1000 * u32::from(control.delay_num) + per_second / 2) / per_second;
        Ok(Frame::timed(canvas.show(shrink, stop)?, milliseconds))
    }
}

impl Frames<'_> {
    /// Hands over the first `rows` of the current frame in order, with 8 bits a sample.
    fn read(
        &mut self,
        size: Size,
        rows: u32,
        stop: Stop<'_>,
        mut take: impl FnMut(usize, &[u8]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let packing = Packing { size, ..self.packing };
        let is_wide = self.reader.output_color_type().1 == BitDepth::Sixteen;
        let mut passes = vec![0; if self.reader.info().interlaced { packing.bytes() as usize } else { 0 }];
        let (mut wide, mut narrowed, mut pace, mut y) = (Vec::new(), Vec::new(), Pace::new(stop), 0);
        // After its last row, a frame is read to its end.
        while y < rows as usize || rows == size.height {
            let row = match self.reader.next_interlaced_row() {
                Ok(Some(row)) => row,
                Ok(None) => break,
                // Browsers show a file that lacks its last chunk.
                Err(DecodingError::IoError(_)) if y == size.height as usize => break,
                Err(error) => return Err(Error::broken(error)),
            };
            let mut samples = row.data();
            if is_wide || self.tone_map.is_some() || self.curve.is_some() {
                wide.clear();
                if is_wide {
                    wide.extend(samples.as_chunks().0.iter().map(|&pair| u16::from_be_bytes(pair)));
                } else {
                    wide.extend(samples.iter().map(|&sample| 257 * u16::from(sample)));
                }
                narrowed.clear();
                match (&self.tone_map, &self.curve) {
                    (Some(tone_map), _) => tone_map.append(&wide, packing.channels(), &mut narrowed),
                    (_, Some(curve)) => curve.append(&wide, packing.channels(), &mut narrowed),
                    (None, None) => narrowed.extend(wide.iter().map(|&sample| narrow(sample))),
                }
                samples = &narrowed;
            }
            if let InterlaceInfo::Adam7(pass) = row.interlace() {
                let bits = 8 * packing.channels() as u8;
                png::expand_interlaced_row(&mut passes, packing.row_bytes(), samples, pass, bits);
            } else {
                take(y, samples)?;
                y += 1;
            }
            pace.advance(size.width as usize)?;
        }
        passes.chunks_exact(packing.row_bytes()).enumerate().try_for_each(|(y, row)| take(y, row))
    }
}
