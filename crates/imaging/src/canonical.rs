//! The text of [`Options`], by which a cache finds a result. Stored entries depend on every byte of it.
//!
//! Each struct is destructured, so that a new option cannot be left out.

use std::fmt::{self, Display, Formatter};

use crate::edits::{Crop, Edits, ExtendWith, Interest, Kernel, Marking, Modulate, Sharpen, Trim};
use crate::options::{Fit, Rgba};
use crate::{Options, Position};

impl Display for Options {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Self {
            width,
            height,
            fit,
            position,
            enlarge,
            background,
            quality,
            common_scale,
            format,
            still,
            ref edits,
        } = self;
        let mut text = Text { f, separator: "" };
        text.some("w=", width)?;
        text.some("h=", height)?;
        text.unless("fit=", fit.name(), Fit::default().name())?;
        text.unless("position=", position, Position::default())?;
        text.flag("enlarge=", enlarge)?;
        text.unless("background=", background, Rgba::default())?;
        text.some(if common_scale { "commonQ=" } else { "q=" }, quality)?;
        text.some("fmt=", format)?;
        text.some("animated=", still.then_some(0))?;
        if *edits == Edits::default() { Ok(()) } else { text.edits(edits) }
    }
}

/// Writes pairs, joined by `&`.
struct Text<'a, 'b> {
    f: &'a mut Formatter<'b>,
    separator: &'static str,
}

impl Text<'_, '_> {
    fn edits(&mut self, edits: &Edits) -> fmt::Result {
        let &Edits {
            flip,
            flop,
            rotate,
            trim,
            crop,
            flatten,
            gamma,
            grayscale,
            kernel,
            interest,
            keep_shape,
            auto_fit,
            zoom,
            fill_box,
            extend,
            extend_with,
            median,
            threshold,
            blur,
            modulate,
            sharpen,
            no_watermark,
            marking: Marking { opacity, place, scale },
            normalize,
            tint,
            negate,
        } = edits;
        self.flag("flip=", flip)?;
        self.flag("flop=", flop)?;
        self.unless("rotate=", rotate, 0.0)?;
        self.some("trim=", trim)?;
        self.some("crop=", crop)?;
        self.flag("flatten=", flatten)?;
        if let Some([before, after]) = gamma {
            self.pair("gamma=", &before)?;
            self.unless("gammaOut=", after, before)?;
        }
        self.flag("grayscale=", grayscale)?;
        self.some("kernel=", (kernel != Kernel::default()).then(|| kernel.name()))?;
        self.some(
            if matches!(interest, Some(Interest::Focus(_))) { "focus=" } else { "position=" },
            interest,
        )?;
        self.flag("keepShape=", keep_shape)?;
        self.flag("autoFit=", auto_fit)?;
        self.some("zoom=", zoom)?;
        self.some("fillBox=", fill_box)?;
        if extend != [0; 4] {
            let [top, right, bottom, left] = extend;
            self.pair("extend=", &format_args!("{top},{right},{bottom},{left}"))?;
        }
        self.some("extendWith=", (extend_with != ExtendWith::default()).then(|| extend_with.name()))?;
        self.some("median=", median)?;
        self.some("threshold=", threshold)?;
        self.some("blur=", blur)?;
        if let Some(Modulate { brightness, saturation, hue, lightness }) = modulate {
            self.unless("brightness=", brightness, Modulate::NONE.brightness)?;
            self.unless("saturation=", saturation, Modulate::NONE.saturation)?;
            self.unless("hue=", hue, Modulate::NONE.hue)?;
            self.unless("lightness=", lightness, Modulate::NONE.lightness)?;
        }
        self.some("sharpen=", sharpen)?;
        self.flag("noWatermark=", no_watermark)?;
        self.some("markOpacity=", opacity)?;
        if let Some((position, [x, y])) = place {
            self.pair("markPlace=", &format_args!("{position}:{x},{y}"))?;
        }
        self.some("markScale=", scale)?;
        self.flag("normalize=", normalize)?;
        self.some("tint=", tint.map(|rgb| Rgba { rgb, alpha: 255 }))?;
        self.flag("negate=", negate)
    }

    fn pair(&mut self, name: &str, value: &dyn Display) -> fmt::Result {
        self.f.write_str(std::mem::replace(&mut self.separator, "&"))?;
        self.f.write_str(name)?;
        value.fmt(self.f)
    }

    fn some(&mut self, name: &str, value: Option<impl Display>) -> fmt::Result {
        value.map_or(Ok(()), |value| self.pair(name, &value))
    }

    fn unless<T: Display + PartialEq>(&mut self, name: &str, value: T, default: T) -> fmt::Result {
        self.some(name, (value != default).then_some(value))
    }

    fn flag(&mut self, name: &str, on: bool) -> fmt::Result {
        self.some(name, on.then_some("1"))
    }
}

impl Display for Position {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl Display for Rgba {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let &Self { rgb: [red, green, blue], alpha } = self;
        write!(f, "{:08x}", u32::from_be_bytes([red, green, blue, alpha]))
    }
}

impl Display for Trim {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self { threshold, colour: Some(colour) } => write!(f, "{threshold},{colour}"),
            Self { threshold, colour: None } => write!(f, "{threshold},auto"),
        }
    }
}

impl Display for Crop {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::At { left, top, width, height } => write!(f, "{left},{top},{width},{height}"),
            Self::Placed { width, height, position, interest } => {
                write!(f, "{position}:{width},{height}")?;
                interest.map_or(Ok(()), |interest| write!(f, ":{interest}"))
            }
        }
    }
}

impl Display for Interest {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Entropy => f.write_str("entropy"),
            Self::Attention => f.write_str("attention"),
            Self::Focus([x, y]) => write!(f, "{x},{y}"),
        }
    }
}

impl Display for Sharpen {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Mild => f.write_str("on"),
            Self::Sigma(sigma) => sigma.fmt(f),
        }
    }
}
