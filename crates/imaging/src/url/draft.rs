//! Gathers a URL's parameters one by one, and makes [`Options`] of them.

use super::BadParameter;
use super::parameter::{Name, Parameter};
use super::values::{self, Expected, MAX_SIDE, Manner, or_auto};
use crate::Options;
use crate::edits::{Interest, Modulate, Trim};
use crate::options::Rgba;

/// The options so far, with those kept apart that depend on one another.
#[derive(Default)]
pub struct Draft {
    pub options: Options,
    /// Before `dpr`.
    pub width: Option<f64>,
    pub height: Option<f64>,
    pub dpr: Option<f64>,
    /// Whether `w` or `dpr` is left to client hints.
    pub auto_width: bool,
    pub auto_dpr: bool,
    background: Option<Rgba>,
    /// From `resize`, which `w` and `h` override.
    size: [Option<f64>; 2],
    focus: Option<[f32; 2]>,
    gamma: [Option<f32>; 2],
    trims_background: bool,
    manner: Manner,
    /// The parameters that have had a value.
    seen: u64,
}

impl Draft {
    pub fn new(manner: Manner) -> Self {
        Self { manner, ..Self::default() }
    }

    /// Takes a decoded value, unless the parameter has had one.
    pub fn set(&mut self, name: Name, value: &[u8]) -> Result<(), BadParameter> {
        let parameter = name.parameter;
        let value = value.trim_ascii();
        if self.seen & parameter.bit() != 0 || (value.is_empty() && !parameter.is_flag()) {
            return Ok(());
        }
        self.seen |= parameter.bit();
        // No parameter takes U+FFFD, so the message says what this one expects.
        self.read(parameter, str::from_utf8(value).unwrap_or("\u{fffd}"))
            .map_err(|expected| BadParameter::new(name.text, value, expected))
    }

    fn read(&mut self, parameter: Parameter, value: &str) -> Result<(), Expected> {
        let Self { manner, options, .. } = self;
        let edits = &mut options.edits;
        match parameter {
            Parameter::Width => {
                self.width = or_auto(value, |value| manner.side(value))?;
                self.auto_width = self.width.is_none();
            }
            Parameter::Height => self.height = or_auto(value, |value| manner.side(value))?,
            Parameter::Resize => self.size = manner.size(value)?,
            Parameter::Dpr => {
                self.dpr = or_auto(value, |value| manner.density(value))?;
                self.auto_dpr = self.dpr.is_none();
            }
            Parameter::Fit => options.fit = values::fit(value)?,
            Parameter::Position => (options.position, edits.interest) = values::gravity(value)?,
            Parameter::Focus => self.focus = Some(manner.focus(value)?),
            Parameter::Enlarge => options.enlarge = values::flag(value)?,
            Parameter::Kernel => edits.kernel = values::kernel(value)?,
            Parameter::Format => options.format = or_auto(value, values::format)?,
            Parameter::Quality => options.quality = or_auto(value, |value| manner.quality(value))?,
            Parameter::Animated => options.still = !values::flag(value)?,
            Parameter::Background => self.background = Some(values::colour(value)?),
            Parameter::Flatten => edits.flatten = values::flag(value)?,
            Parameter::Crop => edits.crop = Some(manner.crop(value)?),
            Parameter::Trim => {
                let (threshold, colour) = value.split_once(',').map_or((value, None), |(a, b)| (a, Some(b)));
                self.trims_background = colour.is_none();
                let colour = or_auto(colour.unwrap_or("auto"), values::colour)?;
                edits.trim = manner.trim(threshold)?.map(|threshold| Trim { threshold, colour });
            }
            Parameter::Extend => edits.extend = manner.extend(value)?,
            Parameter::ExtendWith => edits.extend_with = values::extend_with(value)?,
            Parameter::Rotate => edits.rotate = manner.angle(value)?,
            Parameter::Flip => edits.flip = values::flag(value)?,
            Parameter::Flop => edits.flop = values::flag(value)?,
            Parameter::Blur => edits.blur = Some(manner.blur(value)?),
            Parameter::Sharpen => edits.sharpen = manner.sharpen(value)?,
            Parameter::Median => edits.median = Some(manner.median(value)?),
            Parameter::Gamma => self.gamma[0] = Some(manner.gamma(value)?),
            Parameter::GammaOut => self.gamma[1] = Some(manner.gamma(value)?),
            Parameter::Brightness => self.modulate().brightness = manner.multiplier(value)?,
            Parameter::Saturation => self.modulate().saturation = manner.multiplier(value)?,
            Parameter::Hue => self.modulate().hue = manner.angle(value)?,
            Parameter::Lightness => self.modulate().lightness = manner.lightness(value)?,
            Parameter::Tint => edits.tint = Some(values::colour(value)?.rgb),
            Parameter::Grayscale => edits.grayscale = values::flag(value)?,
            Parameter::Negate => edits.negate = values::flag(value)?,
            Parameter::Normalize => edits.normalize = values::flag(value)?,
            Parameter::Threshold => edits.threshold = Some(manner.level(value)?),
        }
        Ok(())
    }

    pub fn is_sized(&self) -> bool {
        [self.width, self.height].iter().chain(&self.size).any(Option::is_some)
    }

    /// Width and height, before `dpr`.
    pub fn sides(&self) -> [Option<f64>; 2] {
        [self.width.or(self.size[0]), self.height.or(self.size[1])]
    }

    pub fn modulate(&mut self) -> &mut Modulate {
        self.options.edits.modulate.get_or_insert(Modulate::NONE)
    }

    /// Completes `options`. After `dpr`, the width is rounded to one of the sorted `widths`, if there are any.
    pub fn finish(&mut self, widths: &[u32]) -> Result<(), BadParameter> {
        let (sides, dpr) = (self.sides(), self.dpr.unwrap_or(1.0));
        let options = &mut self.options;
        let pixels = |side: f64| (side.round() as u32).max(1);
        [options.width, options.height] = sides.map(|side| side.map(|side| pixels(side * dpr)));
        if let (Some(asked), Some(&widest)) = (options.width, widths.last()) {
            let width = widths.iter().copied().find(|&width| width >= asked).unwrap_or(widest);
            let scaled = |height| pixels(f64::from(height) * f64::from(width) / f64::from(asked));
            options.height = options.height.map(|height| scaled(height).min(MAX_SIDE));
            options.width = Some(width.clamp(1, MAX_SIDE));
        }
        if options.width.max(options.height) > Some(MAX_SIDE) {
            let expected = "w and h times dpr to be at most 16383";
            return Err(BadParameter::new("dpr", dpr.to_string().as_bytes(), expected));
        }

        let edits = &mut options.edits;
        edits.interest = self.focus.map(Interest::Focus).or(edits.interest);
        edits.gamma = self.gamma[0].map(|before| [before, self.gamma[1].unwrap_or(before)]);
        if let Some(background) = self.background {
            options.background = background;
            if let Some(trim) = edits.trim.as_mut().filter(|_| self.trims_background) {
                trim.colour = Some(background);
            }
        }
        options.normalise();
        Ok(())
    }
}
