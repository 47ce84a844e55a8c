//! GIF sources, still or animated.
//!
//! The `gif` crate does not decode them: asked for a row at a time, its LZW drops data after a run longer than the row.

use super::canvas::{Canvas, Disposal};
use super::lzw::Lzw;
use super::rows::Rows;
use super::{Animation, Cost, Frame, Header, Pixels, Source};
use crate::container::gif::{self as file, Gif as File};
use crate::geometry::{Orientation, Size};
use crate::stop::Pace;
use crate::{Error, Format, Stop};

/// One LZW code of 12 bits stands for at most 4,096 pixels.
const MAX_PIXELS_PER_BYTE: u64 = 2731;

/// The first row and the step of each pass.
const INTERLACED: [(usize, usize); 4] = [(0, 8), (4, 8), (2, 4), (1, 2)];

struct Gif<'a> {
    frames: Box<dyn Iterator<Item = file::Frame<'a>> + 'a>,
    canvas: Canvas,
    is_animated: bool,
    /// A still whose rows come in order and fill the picture needs no canvas.
    is_direct: bool,
    /// Of all frames together.
    declared_pixels: u64,
}

pub fn open(bytes: &[u8]) -> Result<Source<'_>, Error> {
    let file = File::read(bytes).ok_or_else(|| Error::broken("the file ends inside a block"))?;
    let (mut size, mut frames, mut declared_pixels) = (file.screen, 0, 0);
    for file::Frame { left, top, size: frame, .. } in file.frames() {
        // As in browsers, the first frame enlarges a screen that is too small for it.
        if frames == 0 {
            size = Size::new(size.width.max(left + frame.width), size.height.max(top + frame.height));
        }
        let pixels = frame.pixels();
        // Later ones are cut to it, but must still be decoded whole.
        if pixels > 4 * size.pixels() {
            return Err(Error::broken("a frame is far larger than the picture"));
        }
        (frames, declared_pixels) = (frames + 1, declared_pixels + pixels);
    }

    let icc = file.icc_profile();
    let animation = Animation::new(frames, file.plays());
    let is_animated = animation.is_some();
    let is_direct = !is_animated && file.frames().all(|frame| frame.size == size && !frame.is_interlaced);
    let gif = Gif {
        frames: Box::new(file.frames()),
        canvas: Canvas::new(size),
        is_animated,
        is_direct,
        declared_pixels,
    };
    let header =
        Header { size, orientation: Orientation::default(), icc, lossless: true, may_have_alpha: true };
    Ok(Source { header, format: Some(Format::Gif), animation, pixels: Box::new(gif) })
}

impl Pixels for Gif<'_> {
    fn cost(&self, shrink: f64) -> Cost {
        let packing = self.canvas.packing();
        let canvases = u64::from(!self.is_direct) + u64::from(self.is_animated);
        let cost = packing.cost(shrink, packing.bytes() * canvases);
        Cost { least_file_bytes: self.declared_pixels / MAX_PIXELS_PER_BYTE, ..cost }
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        let mut frame = self.frames.next().ok_or_else(|| Error::broken("a frame is missing"))?;
        let file::Frame { size, milliseconds, .. } = frame;
        if frame.palette.is_empty() {
            return Err(Error::broken("a frame has no palette"));
        }
        let mut colours = [[0, 0, 0, 255]; 256];
        for (colour, rgb) in colours.iter_mut().zip(frame.palette.as_chunks::<3>().0) {
            colour[..3].copy_from_slice(rgb);
        }

        let mut indices = vec![0; size.width as usize];
        let (mut lzw, mut input) = (Lzw::gif(frame.bits)?, &[][..]);
        let mut read = |mut row: &mut [u8]| {
            while !row.is_empty() {
                match lzw.step(input, row)? {
                    (0, 0) => {
                        input =
                            frame.data.next().ok_or_else(|| Error::broken("a frame's pixels end early"))?
                    }
                    (read, written) => (input, row) = (&input[read..], &mut row[written..]),
                }
            }
            Ok::<_, Error>(())
        };

        if self.is_direct {
            if let Some(index) = frame.transparent {
                colours[usize::from(index)] = [0; 4];
            }
            let mut rows = Rows::new(self.canvas.packing(), shrink, stop);
            for _ in 0..size.height {
                read(&mut indices)?;
                let row: Vec<_> = indices.iter().map(|&index| colours[usize::from(index)]).collect();
                rows.push(row.as_flattened())?;
            }
            return Ok(Frame::timed(rows.finish()?, milliseconds));
        }

        let disposal = match frame.disposal {
            2 => Disposal::Clear,
            3 if self.is_animated => Disposal::Restore,
            _ => Disposal::Keep,
        };
        self.canvas.start(frame.left, frame.top, size, disposal);
        let passes = if frame.is_interlaced { &INTERLACED[..] } else { &[(0, 1)] };
        let mut pace = Pace::new(stop);
        for y in passes.iter().flat_map(|&(first, step)| (first..size.height as usize).step_by(step)) {
            read(&mut indices)?;
            for (pixel, &index) in self.canvas.row(y).iter_mut().zip(&indices) {
                let is_hidden = Some(index) == frame.transparent;
                *pixel = std::hint::select_unpredictable(is_hidden, *pixel, colours[usize::from(index)]);
            }
            pace.advance(indices.len())?;
        }
        Ok(Frame::timed(self.canvas.show(shrink, stop)?, milliseconds))
    }
}
