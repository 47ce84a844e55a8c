//! Works out, from sizes alone, which part of the source goes where in the result.

use crate::Options;
use crate::options::{Align, Fit};

/// The box that a picture is fitted inside when its URL gives no size.
const DEFAULT_BOX: Size = Size::new(4096, 4096);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Size {
    pub width: u32,
    pub height: u32,
}

impl Size {
    pub const fn new(width: u32, height: u32) -> Self {
        Self { width, height }
    }

    pub fn pixels(self) -> u64 {
        u64::from(self.width) * u64::from(self.height)
    }

    pub fn longest_side(self) -> u32 {
        self.width.max(self.height)
    }

    pub fn transposed(self) -> Self {
        Self::new(self.height, self.width)
    }
}

/// How stored pixels become upright: first transposed, then mirrored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Orientation {
    pub transposed: bool,
    pub mirror_x: bool,
    pub mirror_y: bool,
}

impl Orientation {
    /// From the value of the EXIF tag, 1 to 8.
    pub fn from_exif(tag: u8) -> Self {
        Self {
            transposed: matches!(tag, 5..=8),
            mirror_x: matches!(tag, 2 | 3 | 6 | 7),
            mirror_y: matches!(tag, 3 | 4 | 7 | 8),
        }
    }

    pub fn upright(self, stored: Size) -> Size {
        if self.transposed { stored.transposed() } else { stored }
    }
}

/// The way from the upright source to the result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Layout {
    pub x: Axis,
    pub y: Axis,
}

/// One direction of a [`Layout`].
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Axis {
    /// The length of the source.
    pub source: u32,
    /// Where the part that is kept starts and ends, in pixels of the source.
    pub start: f64,
    pub end: f64,
    /// The length that this part is resized to.
    pub length: u32,
    /// The padding before it.
    pub offset: u32,
    /// The length of the result, with its padding.
    pub canvas: u32,
}

impl Layout {
    pub fn new(source: Size, options: &Options) -> Self {
        let (width, height, fit) = match (options.width, options.height) {
            (None, None) => (Some(DEFAULT_BOX.width), Some(DEFAULT_BOX.height), Fit::Inside),
            (width, height) => (width, height, options.fit),
        };
        let ratio = |wanted: Option<u32>, side: u32| wanted.map(|wanted| Ratio(wanted, side));
        let (across, down) = (ratio(width, source.width), ratio(height, source.height));
        let given = [across, down].into_iter().flatten();
        let (scale_x, scale_y) = match fit {
            Fit::Fill => (across, down),
            Fit::Cover | Fit::Outside => [given.max_by(Ratio::compare); 2].into(),
            Fit::Contain | Fit::Inside => [given.min_by(Ratio::compare); 2].into(),
        };
        let axis = |source: u32, scale: Option<Ratio>, wanted: Option<u32>, align: Align| {
            let scaled = scale.map_or(source, |scale| scale.of(source));
            let scaled = if options.enlarge { scaled } else { scaled.min(source) };
            let canvas = match (fit, wanted) {
                (Fit::Cover, Some(wanted)) => wanted.min(scaled),
                (Fit::Contain, Some(wanted)) => wanted,
                _ => scaled,
            };
            Axis::new(source, scaled, canvas, align)
        };
        Self {
            x: axis(source.width, scale_x, width, options.position.x),
            y: axis(source.height, scale_y, height, options.position.y),
        }
    }

    /// The size of the result.
    pub fn canvas(&self) -> Size {
        Size::new(self.x.canvas, self.y.canvas)
    }

    pub fn is_padded(&self) -> bool {
        self.x.length < self.x.canvas || self.y.length < self.y.canvas
    }

    /// How many source pixels make one of the result, along the axis that shrinks least.
    pub fn shrink(&self) -> f64 {
        self.x.shrink().min(self.y.shrink())
    }
}

impl Axis {
    /// Scales `source` to `scaled`, then crops or pads that to `canvas` by whole pixels.
    fn new(source: u32, scaled: u32, canvas: u32, align: Align) -> Self {
        let before = |spare: u32| match align {
            Align::Start => 0,
            Align::Centre => spare / 2,
            Align::End => spare,
        };
        let length = scaled.min(canvas);
        let cut = before(scaled - length);
        let in_source = |place: u32| f64::from(place) * f64::from(source) / f64::from(scaled);
        let (start, end) = (in_source(cut), in_source(cut + length));
        Self { source, start, end, length, offset: before(canvas - length), canvas }
    }

    pub fn shrink(&self) -> f64 {
        (self.end - self.start) / f64::from(self.length)
    }
}

/// A scale kept as a fraction, so that halves round the same way everywhere.
#[derive(Clone, Copy)]
struct Ratio(u32, u32);

impl Ratio {
    fn compare(&self, other: &Self) -> std::cmp::Ordering {
        (u64::from(self.0) * u64::from(other.1)).cmp(&(u64::from(other.0) * u64::from(self.1)))
    }

    /// Rounds half up, and never to nothing.
    fn of(self, side: u32) -> u32 {
        let (above, below) = (u64::from(self.0), u64::from(self.1));
        ((2 * u64::from(side) * above + below) / (2 * below)).try_into().unwrap_or(u32::MAX).max(1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Query;

    fn layout(width: u32, height: u32, query: &str) -> Layout {
        Layout::new(Size::new(width, height), &Query::parse(query.as_bytes()).unwrap().options)
    }

    #[test]
    fn each_fit_gives_its_size() {
        for (size, results) in [
            ("w=100&h=100", [(100, 100), (100, 100), (100, 100), (100, 75), (133, 100)]),
            ("w=600&h=100", [(400, 100), (600, 100), (400, 100), (133, 100), (400, 300)]),
            ("w=800&h=800", [(400, 300), (800, 800), (400, 300), (400, 300), (400, 300)]),
            ("w=800&h=800&enlarge", [(800, 800), (800, 800), (800, 800), (800, 600), (1067, 800)]),
            ("w=100", [(100, 75), (100, 75), (100, 300), (100, 75), (100, 75)]),
        ] {
            for (fit, (width, height)) in Fit::ALL.into_iter().zip(results) {
                let query = format!("{size}&fit={}", fit.name());
                assert_eq!(layout(400, 300, &query).canvas(), Size::new(width, height), "{query}");
            }
        }
    }

    #[test]
    fn the_free_side_rounds_half_up_and_never_vanishes() {
        assert_eq!(layout(400, 301, "w=200").canvas(), Size::new(200, 151));
        assert_eq!(layout(3000, 2, "w=90").canvas(), Size::new(90, 1));
    }

    #[test]
    fn no_size_caps_but_never_enlarges() {
        assert_eq!(layout(8192, 100, "").canvas(), Size::new(4096, 50));
        assert_eq!(layout(400, 300, "enlarge=1").canvas(), Size::new(400, 300));
    }

    #[test]
    fn position_moves_the_crop_and_the_padding() {
        for (position, start, offset) in
            [("left-top", 0.0, 0), ("center", 100.0, 25), ("southeast", 200.0, 50)]
        {
            let query = format!("w=100&h=100&pos={position}");
            let cropped = layout(400, 200, &query).x;
            assert_eq!((cropped.start, cropped.end), (start, start + 200.0));
            assert_eq!(layout(400, 200, &format!("{query}&fit=contain")).y.offset, offset);
        }
    }

    #[test]
    fn any_layout_stays_within_source_and_canvas() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let [width, height, w, h] = [(); 4].map(|()| {
                let bits = random.u32(1..14);
                random.u32(1..1 << bits)
            });
            let fit = random.choice(Fit::ALL).unwrap();
            let position = random.choice(["center", "northwest", "southeast"]).unwrap();
            let enlarge = random.bool();
            let query = format!("w={w}&h={h}&fit={}&pos={position}&enlarge={enlarge}", fit.name());
            let Layout { x, y } = layout(width, height, &query);
            for (axis, wanted) in [(x, w), (y, h)] {
                let case = format!("{width}x{height} {query}: {axis:?}");
                assert!(
                    0.0 <= axis.start && axis.start < axis.end && axis.end <= f64::from(axis.source),
                    "{case}"
                );
                assert!(axis.length >= 1 && axis.offset + axis.length <= axis.canvas, "{case}");
                assert!(enlarge || axis.shrink() > 0.999_999, "{case}");
                assert!(fit == Fit::Outside || axis.canvas <= wanted, "{case}");
                assert!(fit == Fit::Inside || !enlarge || axis.canvas >= wanted, "{case}");
            }
        }
    }
}
