//! WebP sources, still or animated. An opaque, lossy still stays in its own planes.

use super::rows::{Packing, reduction};
use super::ycbcr::{self, BT601, Levels};
use super::{Animation, Cost, Frame, Header, Pixels, Source, orientation};
use crate::codecs::webp_reader::{self, Features, Player};
use crate::container::webp::{chunks, up_to_pixels};
use crate::geometry::Size;
use crate::raster::Model;
use crate::{Error, Format, Stop};

struct Webp<'a> {
    file: &'a [u8],
    features: Features,
    /// Made for the first frame, since it allocates the canvas.
    player: Option<Player<'a>>,
}

pub fn open(file: &[u8]) -> Result<Source<'_>, Error> {
    let chunks =
        chunks(file).ok_or_else(|| Error::broken("the file is shorter than its RIFF header says"))?;
    let find = |name: &[u8; 4]| chunks.clone().find(|chunk| chunk.name == name).map(|chunk| chunk.data);
    let features = webp_reader::features(file)?;
    let icc = find(b"ICCP").map(<[u8]>::to_vec);
    let header = Header {
        size: features.size,
        orientation: orientation(find(b"EXIF")),
        icc,
        lossless: false,
        may_have_alpha: features.has_alpha || features.is_animated,
    };
    let animation = match find(b"ANIM") {
        Some(&[_, _, _, _, low, high, ..]) if features.is_animated => {
            let frames = chunks.clone().filter(|chunk| chunk.name == b"ANMF").count();
            Animation::new(frames as u32, u16::from_le_bytes([low, high]).into())
        }
        _ => None,
    };
    let file = up_to_pixels(file).filter(|_| !features.is_animated).unwrap_or(file);
    let pixels = Box::new(Webp { file, features, player: None });
    Ok(Source { header, format: Some(Format::Webp), animation, pixels })
}

impl Webp<'_> {
    fn packing(&self) -> Packing {
        let Features { size, has_alpha, is_animated, .. } = self.features;
        Packing { size, model: Model::Rgb, has_alpha: has_alpha || is_animated }
    }

    fn reduced(&self, shrink: f64) -> Size {
        self.packing().reduced(reduction(self.features.size, shrink))
    }

    fn is_planar(&self) -> bool {
        self.features.is_lossy && !self.packing().has_alpha
    }
}

impl Pixels for Webp<'_> {
    fn cost(&self, shrink: f64) -> Cost {
        let (packing, pixels) = (self.packing(), self.features.size.pixels());
        if self.is_planar() {
            let working = 256 * u64::from(packing.size.width);
            return Cost { frame: self.reduced(shrink).pixels() * 3 / 2, working, ..Cost::default() };
        }
        // The lossless decoder, which alpha uses too, has all pixels once more. A player has two canvases.
        let canvases = if self.features.is_animated { 2 } else { 1 };
        packing.cost(shrink, canvases * packing.bytes() + pixels * if self.features.is_lossy { 5 } else { 4 })
    }

    fn next_frame(&mut self, shrink: f64, stop: Stop<'_>) -> Result<Frame, Error> {
        let packing = self.packing();
        if self.features.is_animated {
            let player = match &mut self.player {
                Some(player) => player,
                empty => empty.insert(Player::new(self.file)?),
            };
            let (canvas, milliseconds) = player.advance()?;
            Ok(Frame::timed(packing.collect(canvas, shrink, stop)?, milliseconds))
        } else if self.is_planar() {
            let mut planes = webp_reader::planes(self.file, packing.size, self.reduced(shrink), stop)?;
            for (index, plane) in planes.iter_mut().enumerate() {
                let levels = Levels::new(8, true, index > 0);
                plane.samples.iter_mut().for_each(|sample| *sample = levels.apply((*sample).into()));
            }
            let mut decoded = ycbcr::decoded(planes, [1, 1], BT601);
            // Each plane has been stretched from its own whole number of samples.
            let stretched =
                |side: u32, made: u32, scale: f64| scale * f64::from(made) / (f64::from(side) * scale).ceil();
            for (scale, plane) in decoded.scales.iter_mut().zip(&decoded.raster.planes) {
                scale.x = stretched(packing.size.width, plane.size.width, scale.x);
                scale.y = stretched(packing.size.height, plane.size.height, scale.y);
            }
            Ok(Frame::still(decoded))
        } else {
            let packed = webp_reader::packed(self.file, packing.size, packing.has_alpha, stop)?;
            packing.collect(&packed, shrink, stop).map(Frame::still)
        }
    }
}
