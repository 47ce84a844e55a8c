//! Turns imgproxy's processing options into ours. A later one overrides an earlier one.

use super::arguments::{Arguments, Gravity};
use crate::Format;
use crate::edits::{Crop, Marking, Sharpen, Trim};
use crate::options::{Fit, Rgba};
use crate::url::draft::Draft;
use crate::url::parameter::Parameter;
use crate::url::refusal::Shown;
use crate::url::values::{self, Expected, MAX_CROP, MAX_SIDE, Manner};
use crate::url::{BadParameter, Params, Rejection};

/// The colour by which `trim` is told to remove transparency.
const TRANSPARENCY_KEY: Rgba = Rgba { rgb: [255, 0, 255], alpha: 255 };

const PIXELS: Expected = "a number of pixels from 0 to 16383";

/// The options so far, with those kept apart that depend on one another.
pub struct Processing<'a> {
    draft: &'a mut Draft,
    params: Params,
    gravity: Gravity,
    /// Width and height, and a gravity of its own.
    crop: Option<([f32; 2], Option<Gravity>)>,
    /// Before `dpr`.
    padding: [f64; 4],
    /// Like `dpr`, but for the size alone.
    zoom: f64,
}

impl<'a> Processing<'a> {
    pub fn new(draft: &'a mut Draft, params: Params) -> Self {
        draft.options.fit = Fit::Inside;
        draft.options.edits.no_watermark = true;
        Self { draft, params, gravity: Gravity::default(), crop: None, padding: [0.0; 4], zoom: 1.0 }
    }

    pub fn apply(&mut self, arguments: &mut Arguments<'_>) -> Result<(), Rejection> {
        use Parameter::*;
        let parameters: &[Parameter] = match arguments.name {
            "resize" | "rs" => &[Fit, Width, Height, Enlarge, Extend],
            "size" | "s" => &[Width, Height, Enlarge, Extend],
            "resizing_type" | "rt" => &[Fit],
            "resizing_algorithm" | "ra" => &[Kernel],
            "width" | "w" => &[Width],
            "height" | "h" => &[Height],
            "dpr" => &[Dpr],
            "enlarge" | "el" => &[Enlarge],
            "extend" | "ex" => &[Extend],
            "gravity" | "g" => &[Position],
            "crop" | "c" => &[Crop],
            "trim" | "t" => &[Trim],
            "rotate" | "rot" => &[Rotate],
            "flip" | "fl" => &[Flop, Flip],
            "background" | "bg" => &[Background],
            "blur" | "bl" => &[Blur],
            "sharpen" | "sh" => &[Sharpen],
            "saturation" | "sa" => &[Saturation],
            "quality" | "q" => &[Quality],
            "format" | "f" | "ext" => &[Format],
            "disable_animation" | "da" => &[Animated],
            "padding" | "pd" => return self.padding(arguments),
            "watermark" | "wm" => return self.watermark(arguments),
            "zoom" | "z" => return self.zoom(arguments),
            _ => return idle(arguments),
        };
        for &parameter in parameters {
            // Builders write out every argument of `rs`, so only one that changes something is held to the list.
            if self.set(parameter, arguments)? {
                self.params.check(parameter.name())?;
            }
        }
        Ok(())
    }

    /// Reads the arguments that stand for one native parameter. Tells whether they ask for anything.
    fn set(&mut self, parameter: Parameter, arguments: &mut Arguments<'_>) -> Result<bool, Rejection> {
        let strict = Manner::Strict;
        let Draft { options, width, height, dpr, .. } = &mut *self.draft;
        let edits = &mut options.edits;
        match parameter {
            Parameter::Fit => {
                if let Some(fit) = arguments.read(resizing_type)? {
                    (options.fit, edits.keep_shape, edits.auto_fit) = fit;
                }
                return Ok(options.fit != Fit::Inside);
            }
            Parameter::Width | Parameter::Height => {
                let side = if parameter == Parameter::Width { width } else { height };
                *side = arguments.number(0.0..=MAX_SIDE.into(), PIXELS)?.or(*side).filter(|&side| side > 0.0);
                return Ok(side.is_some());
            }
            Parameter::Enlarge => {
                options.enlarge = arguments.flag()?.unwrap_or(options.enlarge);
                return Ok(options.enlarge);
            }
            Parameter::Extend => {
                let extends = arguments.flag()?.unwrap_or(edits.fill_box.is_some());
                let gravity = arguments.gravity()?;
                if gravity.is_some_and(|gravity| gravity.interest.is_some() || gravity.offset != [0; 2]) {
                    return Err(unsupported(arguments.name, " with sm, fp or an offset"));
                }
                let position = gravity.map(|gravity| gravity.position).or(edits.fill_box);
                edits.fill_box = extends.then(|| position.unwrap_or_default());
                return Ok(extends);
            }
            Parameter::Flop | Parameter::Flip => {
                let mirrors = if parameter == Parameter::Flop { &mut edits.flop } else { &mut edits.flip };
                *mirrors = arguments.flag()?.unwrap_or(*mirrors);
                return Ok(*mirrors);
            }
            Parameter::Dpr => *dpr = arguments.read(|dpr| strict.density(dpr))?,
            Parameter::Kernel => edits.kernel = arguments.read(values::kernel)?.unwrap_or_default(),
            Parameter::Position => self.gravity = arguments.gravity()?.unwrap_or_default(),
            Parameter::Crop => {
                let mut length = || {
                    arguments.read(|length| {
                        strict.float(length, 0.0..=MAX_CROP).ok_or("pixels, or a share below 1")
                    })
                };
                self.crop =
                    Some(([length()?.unwrap_or(0.0), length()?.unwrap_or(0.0)], arguments.gravity()?));
            }
            Parameter::Trim => {
                let threshold = arguments.read(|threshold| strict.level(threshold))?;
                let colour = arguments.read(values::colour)?;
                let colour =
                    colour.map(|colour| if colour == TRANSPARENCY_KEY { Rgba::default() } else { colour });
                edits.trim = threshold.map(|threshold| Trim { threshold, colour });
                arguments.only_flag(false)?;
                arguments.only_flag(false)?;
            }
            Parameter::Rotate => edits.rotate = arguments.read(right_angle)?.unwrap_or(0.0),
            Parameter::Background => {
                let colour = arguments.background()?;
                (options.background, edits.flatten) = (colour.unwrap_or_default(), colour.is_some());
            }
            Parameter::Blur => edits.blur = arguments.read(|sigma| strict.blur(sigma))?,
            Parameter::Sharpen => {
                let sigma =
                    arguments.read(|sigma| strict.float(sigma, 0.0..=10.0).ok_or("a sigma from 0 to 10"))?;
                edits.sharpen = sigma.map(Sharpen::Sigma);
            }
            Parameter::Saturation => {
                self.draft.modulate().saturation =
                    arguments.read(|factor| strict.multiplier(factor))?.unwrap_or(1.0);
            }
            Parameter::Quality => {
                let quality = arguments.number(0.0..=100.0, "a number from 0 to 100")?;
                options.quality = quality.map(|quality| quality.round() as u8).filter(|&quality| quality > 0);
            }
            Parameter::Format => options.format = arguments.read(format)?.flatten(),
            Parameter::Animated => options.still = arguments.flag()?.unwrap_or(false),
            _ => return Err(unsupported(arguments.name, "")),
        }
        Ok(true)
    }

    /// As in CSS, but any length may be left out.
    fn padding(&mut self, arguments: &mut Arguments<'_>) -> Result<(), Rejection> {
        let sides: [&[usize]; 4] = [&[0, 1, 2, 3], &[1, 3], &[2], &[3]];
        for sides in sides {
            if let Some(length) = arguments.number(0.0..=MAX_SIDE.into(), PIXELS)? {
                sides.iter().for_each(|&side| self.padding[side] = length);
            }
        }
        self.params.check(Parameter::Extend.name())
    }

    fn zoom(&mut self, arguments: &mut Arguments<'_>) -> Result<(), Rejection> {
        self.zoom = arguments.number(0.01..=10.0, "a number from 0.01 to 10")?.unwrap_or(1.0);
        arguments.number(self.zoom..=self.zoom, "the same factor for both sides")?;
        if self.zoom == 1.0 { Ok(()) } else { self.params.check(Parameter::Dpr.name()) }
    }

    /// Switches the location's watermark on. What the URL leaves out stays as the location has it.
    fn watermark(&mut self, arguments: &mut Arguments<'_>) -> Result<(), Rejection> {
        let edits = &mut self.draft.options.edits;
        let opacity = arguments.share()?;
        edits.no_watermark = opacity == Some(0.0);
        if edits.no_watermark {
            arguments.rest();
            edits.marking = Marking::default();
            return Ok(());
        }
        let position = arguments.position()?;
        let mut offset = || {
            let offset = arguments.read(|offset| {
                Manner::Strict
                    .float(offset, -MAX_CROP..=MAX_CROP)
                    .ok_or("pixels, or a share between -1 and 1")
            });
            offset.map(Option::unwrap_or_default)
        };
        let offsets = [offset()?, offset()?];
        edits.marking = Marking {
            opacity: opacity.filter(|&opacity| opacity < 1.0),
            place: (position.is_some() || offsets != [0.0; 2])
                .then(|| (position.unwrap_or_default(), offsets)),
            scale: arguments.share()?.filter(|&scale| scale > 0.0),
        };
        Ok(())
    }

    /// `extension` is what follows the source, and overrides `format`.
    pub fn finish(self, extension: &[u8]) -> Result<(), Rejection> {
        let Self { draft, params, gravity, crop, padding, zoom } = self;
        let dpr = draft.dpr.unwrap_or(1.0);
        draft.dpr = Some(dpr * zoom);
        let options = &mut draft.options;
        options.edits.zoom = Some((dpr * zoom) as f32);
        for offset in options.edits.marking.place.iter_mut().flat_map(|(_, offsets)| offsets) {
            if offset.abs() >= 1.0 {
                *offset = (*offset * dpr as f32).round() + 0.0;
            }
        }
        if !extension.is_empty() {
            params.check(Parameter::Format.name())?;
            let format = format(&String::from_utf8_lossy(extension));
            options.format =
                format.map_err(|expected| BadParameter::new("the extension", extension, expected))?;
        }
        if gravity.offset != [0; 2] && options.fit == Fit::Cover && draft.width.and(draft.height).is_some() {
            return Err(unsupported("gravity", " with an offset"));
        }
        // imgproxy mirrors after it turns, and we before.
        if options.edits.rotate % 180.0 != 0.0 {
            std::mem::swap(&mut options.edits.flip, &mut options.edits.flop);
        }
        (options.position, options.edits.interest) = (gravity.position, gravity.interest);
        options.edits.crop = crop.map(|(size, own)| placed(size, own.unwrap_or(gravity))).transpose()?;
        options.edits.extend = padding.map(|length| (length * dpr).round() as u32);
        Ok(())
    }
}

/// Accepts the options that ask for what is done anyway.
fn idle(arguments: &mut Arguments<'_>) -> Result<(), Rejection> {
    match arguments.name {
        "auto_rotate" | "ar" | "strip_metadata" | "sm" => arguments.only_flag(true),
        // Colours are true with or without a profile, and the picture itself serves for its thumbnail.
        "strip_color_profile" | "scp" | "enforce_thumbnail" | "eth" => arguments.flag().map(drop),
        "keep_copyright" | "kcr" | "raw" | "return_attachment" | "att" | "min-width" | "mw"
        | "min-height" | "mh" | "max_bytes" | "mb" | "pixelate" | "pix" | "page" | "pg" | "dpi" => {
            arguments.only_flag(false)
        }
        "extend_aspect_ratio" | "extend_ar" | "exar" => {
            arguments.only_flag(false).and(arguments.gravity().map(drop))
        }
        name => Err(unsupported(name, "")),
    }
}

fn placed([width, height]: [f32; 2], gravity: Gravity) -> Result<Crop, Rejection> {
    let Gravity { position, interest, offset: [left, top] } = gravity;
    if [left, top] == [0; 2] {
        Ok(Crop::Placed { width, height, position, interest })
    } else if position == Gravity::NORTHWEST && width >= 1.0 && height >= 1.0 {
        Ok(Crop::At { left, top, width: width as u32, height: height as u32 })
    } else {
        Err(unsupported("crop", " with an offset, except in pixels from nowe"))
    }
}

/// The fit, whether it keeps the box's shape, and whether it depends on the picture's.
fn resizing_type(argument: &str) -> Result<(Fit, bool, bool), Expected> {
    match argument {
        "fit" => Ok((Fit::Inside, false, false)),
        "fill" => Ok((Fit::Cover, false, false)),
        "fill-down" => Ok((Fit::Cover, true, false)),
        "auto" => Ok((Fit::Cover, false, true)),
        "force" => Ok((Fit::Fill, false, false)),
        _ => Err("fit, fill, fill-down, force or auto"),
    }
}

fn right_angle(argument: &str) -> Result<f32, Expected> {
    let degrees = argument.parse::<i32>().ok().filter(|degrees| degrees % 90 == 0);
    degrees.map(|degrees| degrees.rem_euclid(360) as f32).ok_or("a multiple of 90")
}

fn format(argument: &str) -> Result<Option<Format>, Expected> {
    if argument == "best" {
        Ok(None)
    } else {
        argument.parse().map(Some).or(Err("jpg, png, webp, avif, gif or best"))
    }
}

fn unsupported(option: &str, how: &str) -> Rejection {
    Rejection::bad(format!("The option {} is not supported{how}.", Shown(option.as_bytes())))
}
