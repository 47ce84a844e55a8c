//! GIF sources, still or animated.

use std::num::NonZeroU64;

use gif::{DecodeOptions, Decoder, DisposalMethod, MemoryLimit};

use super::canvas::{Canvas, Disposal};
use super::rows::Rows;
use super::{Animation, Cost, Frame, Header, Pixels, Source};
use crate::container::gif::{Gif as File, Place};
use crate::geometry::{Orientation, Size};
use crate::stop::Pace;
use crate::{Error, Format, Stop};

/// For the metadata that the decoder collects.
const MAX_METADATA_BYTES: NonZeroU64 = NonZeroU64::new(16 << 20).unwrap();

/// One LZW code of 12 bits stands for at most 4,096 pixels.
const MAX_PIXELS_PER_BYTE: u64 = 2731;

/// The first row and the step of each pass.
const INTERLACED: [(usize, usize); 4] = [(0, 8), (4, 8), (2, 4), (1, 2)];

struct Gif<'a> {
    decoder: Decoder<&'a [u8]>,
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
    for Place { left, top, size: frame, .. } in file.frames() {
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

    let mut options = DecodeOptions::new();
    options.set_memory_limit(MemoryLimit::Bytes(MAX_METADATA_BYTES));
    let decoder = options.read_info(bytes).map_err(Error::broken)?;
    let icc = decoder.icc_profile().map(<[u8]>::to_vec);
    let animation = Animation::new(frames, file.plays());
    let is_animated = animation.is_some();
    let is_direct = !is_animated && file.frames().all(|place| place.size == size && !place.is_interlaced);
    let gif = Gif { decoder, canvas: Canvas::new(size), is_animated, is_direct, declared_pixels };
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
        let frame = self.decoder.next_frame_info().map_err(Error::broken)?;
        let frame = frame.ok_or_else(|| Error::broken("a frame is missing"))?.clone();
        let mut colours = [[0, 0, 0, 255]; 256];
        let palette = self.decoder.palette().map_err(Error::broken)?;
        colours
            .iter_mut()
            .zip(palette.as_chunks::<3>().0)
            .for_each(|(colour, rgb)| colour[..3].copy_from_slice(rgb));

        let mut indices = vec![0; frame.width.into()];
        let mut read = |indices: &mut [u8]| match indices.is_empty()
            || self.decoder.fill_buffer(indices).map_err(Error::broken)?
        {
            true => Ok(()),
            false => Err(Error::broken("a frame's pixels end early")),
        };
        let milliseconds = 10 * u32::from(frame.delay);

        if self.is_direct {
            if let Some(index) = frame.transparent {
                colours[usize::from(index)] = [0; 4];
            }
            let mut rows = Rows::new(self.canvas.packing(), shrink, stop);
            for _ in 0..frame.height {
                read(&mut indices)?;
                let row: Vec<_> = indices.iter().map(|&index| colours[usize::from(index)]).collect();
                rows.push(row.as_flattened())?;
            }
            return Ok(Frame::timed(rows.finish()?, milliseconds));
        }

        let disposal = match frame.dispose {
            DisposalMethod::Background => Disposal::Clear,
            DisposalMethod::Previous if self.is_animated => Disposal::Restore,
            _ => Disposal::Keep,
        };
        let size = Size::new(frame.width.into(), frame.height.into());
        self.canvas.start(frame.left.into(), frame.top.into(), size, disposal);
        let passes = if frame.interlaced { &INTERLACED[..] } else { &[(0, 1)] };
        let mut pace = Pace::new(stop);
        for y in passes.iter().flat_map(|&(first, step)| (first..frame.height.into()).step_by(step)) {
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
