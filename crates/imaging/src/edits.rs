//! The options beyond size and format. The default of each changes nothing.

use crate::options::{Position, Rgba};

/// What a URL asks to be done to the picture. [`Recipe`](crate::recipe::Recipe) fixes the order.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Edits {
    /// Swaps top and bottom.
    pub flip: bool,
    /// Swaps left and right.
    pub flop: bool,
    /// Degrees clockwise, from 0 up to but not including 360.
    pub rotate: f32,
    pub trim: Option<Trim>,
    pub crop: Option<Crop>,
    /// Removes alpha, in front of the background as it looks on white.
    pub flatten: bool,
    /// From 1 to 3 each: darkens by the first before the resize, and brightens by the second after it.
    pub gamma: Option<[f32; 2]>,
    pub grayscale: bool,
    pub kernel: Kernel,
    /// Chooses what `cover` keeps, in place of the position.
    pub interest: Option<Interest>,
    /// With `cover` and a source too small for the box, keeps the box's shape.
    pub keep_shape: bool,
    /// With `cover`, fits the picture inside the box instead if only one of the two is taller than wide.
    pub auto_fit: bool,
    /// Multiplies the picture's own size, where there is no width or height.
    pub zoom: Option<f32>,
    /// Pads a result that is smaller than the box to the box's size, and puts it there.
    pub fill_box: Option<Position>,
    /// Padding after the resize: top, right, bottom, left.
    pub extend: [u32; 4],
    pub extend_with: ExtendWith,
    /// The side of the window, from 2 to 25.
    pub median: Option<u8>,
    /// From 1 to 255.
    pub threshold: Option<u8>,
    /// The Gaussian's sigma, above 0 and up to 1000.
    pub blur: Option<f32>,
    pub modulate: Option<Modulate>,
    pub sharpen: Option<Sharpen>,
    /// Leaves out the location's watermark.
    pub no_watermark: bool,
    pub marking: Marking,
    pub normalize: bool,
    pub tint: Option<[u8; 3]>,
    pub negate: bool,
}

impl Edits {
    /// Whether the angle is not a right one, which leaves corners to fill.
    pub fn turns_freely(&self) -> bool {
        ![0.0, 90.0, 180.0, 270.0].contains(&self.rotate)
    }

    /// Switches off what changes nothing, and spells each mirrored quarter turn in one way.
    pub fn normalise(&mut self) {
        if !self.turns_freely()
            && (self.flip && self.flop || (self.flip || self.flop) && self.rotate >= 180.0)
        {
            (self.flip, self.flop, self.rotate) = (!self.flip, !self.flop, (self.rotate + 180.0) % 360.0);
        }
        if self.extend == [0; 4] {
            self.extend_with = ExtendWith::default();
        }
        self.crop.take_if(|crop| matches!(crop, Crop::Placed { width: 0.0, height: 0.0, .. }));
        self.gamma.take_if(|gamma| *gamma == [1.0; 2]);
        self.median.take_if(|side| *side <= 1);
        self.threshold.take_if(|level| *level == 0);
        self.blur.take_if(|sigma| *sigma == 0.0);
        self.modulate.take_if(|modulate| *modulate == Modulate::NONE);
        self.sharpen.take_if(|sharpen| *sharpen == Sharpen::Sigma(0.0));
    }
}

/// Changes to the location's watermark.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Marking {
    /// Multiplies its opacity, by less than 1.
    pub opacity: Option<f32>,
    /// Replaces its position and margin. The offsets lead inwards, or right and down from the middle.
    /// They are pixels, or between -1 and 1 shares of the result's sides.
    pub place: Option<(Position, [f32; 2])>,
    /// It is scaled, up or down, to fit in this share of the result's sides.
    pub scale: Option<f32>,
}

/// Removes a border of one colour.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Trim {
    /// How far a pixel may differ from the colour and still be border.
    pub threshold: u8,
    /// `None` is that of the top left pixel.
    pub colour: Option<Rgba>,
}

/// The part of the picture to keep, once it is turned and trimmed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Crop {
    At {
        left: u32,
        top: u32,
        width: u32,
        height: u32,
    },
    /// Each length is in pixels, or below 1 a share of the side; 0 is the whole side. It is cut down to fit.
    Placed {
        width: f32,
        height: f32,
        position: Position,
        interest: Option<Interest>,
    },
}

/// A way to choose the part of a picture that matters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interest {
    Entropy,
    Attention,
    /// As near the middle as can be: shares of the width and height, from 0 to 1.
    Focus([f32; 2]),
}

/// The resize filter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Kernel {
    Nearest,
    Linear,
    Cubic,
    Mitchell,
    Lanczos2,
    #[default]
    Lanczos3,
    Mks2013,
    Mks2021,
}

impl Kernel {
    pub const ALL: [Self; 8] = [
        Self::Nearest,
        Self::Linear,
        Self::Cubic,
        Self::Mitchell,
        Self::Lanczos2,
        Self::Lanczos3,
        Self::Mks2013,
        Self::Mks2021,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Nearest => "nearest",
            Self::Linear => "linear",
            Self::Cubic => "cubic",
            Self::Mitchell => "mitchell",
            Self::Lanczos2 => "lanczos2",
            Self::Lanczos3 => "lanczos3",
            Self::Mks2013 => "mks2013",
            Self::Mks2021 => "mks2021",
        }
    }
}

/// What `extend` pads with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum ExtendWith {
    #[default]
    Background,
    Copy,
    Repeat,
    Mirror,
}

impl ExtendWith {
    pub const ALL: [Self; 4] = [Self::Background, Self::Copy, Self::Repeat, Self::Mirror];

    pub fn name(self) -> &'static str {
        match self {
            Self::Background => "background",
            Self::Copy => "copy",
            Self::Repeat => "repeat",
            Self::Mirror => "mirror",
        }
    }
}

/// A change in LCh.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Modulate {
    /// Multiplies L, by 0 to 10.
    pub brightness: f32,
    /// Multiplies C, by 0 to 10.
    pub saturation: f32,
    /// Degrees added to h, from 0 up to but not including 360.
    pub hue: f32,
    /// Added to L, from -100 to 100.
    pub lightness: f32,
}

impl Modulate {
    /// No change.
    pub const NONE: Self = Self { brightness: 1.0, saturation: 1.0, hue: 0.0, lightness: 0.0 };
}

/// How to sharpen.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Sharpen {
    /// A fixed 3x3 mask.
    Mild,
    /// An unsharp mask with this sigma, above 0 and up to 10.
    Sigma(f32),
}
