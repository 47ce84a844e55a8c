//! Works out, from sizes alone, which part of the source goes where in the result.

use crate::Options;
use crate::edits::Interest;
use crate::options::{Align, Fit, Position};

/// The box that a picture is fitted inside when its URL gives no size.
pub(crate) const DEFAULT_BOX: Size = Size::new(4096, 4096);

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

/// A part of a picture.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Rect {
    pub left: u32,
    pub top: u32,
    pub size: Size,
}

impl Rect {
    pub fn whole(size: Size) -> Self {
        Self { left: 0, top: 0, size }
    }

    /// The pixels of a picture that lie within `margin` of the box around `points`: at least one.
    pub fn around(points: impl IntoIterator<Item = [f64; 2]>, margin: f64, picture: Size) -> Self {
        let (mut least, mut most) = ([f64::MAX; 2], [f64::MIN; 2]);
        for [x, y] in points {
            (least, most) = ([least[0].min(x), least[1].min(y)], [most[0].max(x), most[1].max(y)]);
        }
        let [(left, width), (top, height)] = [(0, picture.width), (1, picture.height)].map(|(axis, side)| {
            let start = ((least[axis] - margin).round() as u32).min(side - 1);
            (start, ((most[axis] + margin).round() as u32).clamp(start + 1, side) - start)
        });
        Self { left, top, size: Size::new(width, height) }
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

    /// Where a point of the stored picture lies in the upright one.
    pub fn place(self, [x, y]: [f64; 2], upright: Size) -> [f64; 2] {
        let [x, y] = if self.transposed { [y, x] } else { [x, y] };
        let mirror = |at: f64, mirrored: bool, side: u32| if mirrored { f64::from(side) - at } else { at };
        [mirror(x, self.mirror_x, upright.width), mirror(y, self.mirror_y, upright.height)]
    }

    /// Followed by a swap of left and right, of top and bottom, or both.
    pub fn mirrored(self, across: bool, down: bool) -> Self {
        Self { mirror_x: self.mirror_x ^ across, mirror_y: self.mirror_y ^ down, ..self }
    }

    /// Followed by a quarter turn clockwise.
    pub fn turned(self) -> Self {
        Self { transposed: !self.transposed, mirror_x: !self.mirror_y, mirror_y: self.mirror_x }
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
    /// Where the crop starts and ends. The filter reads nothing beyond it.
    pub bounds: [u32; 2],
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
    /// Fits the `crop` of `source` to the options' box. `interest` counts once it is a focal point.
    pub fn new(source: Size, crop: Rect, options: &Options, interest: Option<Interest>) -> Self {
        let sides = [crop.size.width, crop.size.height];
        let (wanted, fit) = match [options.width, options.height] {
            [None, None] => {
                let zoomed = |zoom: f32| (crop.size.longest_side() as f32 * zoom).round() as u32;
                let longest = options.edits.zoom.map_or(u32::MAX, zoomed).max(1);
                ([DEFAULT_BOX.width, DEFAULT_BOX.height].map(|most| Some(most.min(longest))), Fit::Inside)
            }
            wanted @ [width, height]
                if options.edits.auto_fit && (width < height) != (sides[0] < sides[1]) =>
            {
                (wanted, Fit::Inside)
            }
            wanted => (wanted, options.fit),
        };
        let ratios = |sides: [u32; 2]| [0, 1].map(|axis| Some(Ratio(wanted[axis]?, sides[axis])));
        let most = |sides| ratios(sides).into_iter().flatten().max_by(Ratio::compare);
        let scales = match fit {
            Fit::Fill => ratios(sides),
            Fit::Cover | Fit::Outside => [most(sides); 2],
            Fit::Contain | Fit::Inside => [ratios(sides).into_iter().flatten().min_by(Ratio::compare); 2],
        };
        let scaled = [0, 1].map(|axis| {
            let scaled = scales[axis].map_or(sides[axis], |scale| scale.of(sides[axis]));
            if options.enlarge { scaled } else { scaled.min(sides[axis]) }
        });
        let shortfall = most(scaled).filter(|_| options.edits.keep_shape).map(Ratio::inverse);

        let [x, y] =
            [(0, source.width, crop.left), (1, source.height, crop.top)].map(|(axis, source, from)| {
                let (side, scaled) = (sides[axis], scaled[axis]);
                let length = match (fit, wanted[axis]) {
                    (Fit::Cover, Some(wanted)) => shortfall.map_or(wanted, |by| by.of(wanted)).min(scaled),
                    _ => scaled,
                };
                let padding =
                    if fit == Fit::Contain { Some(options.position) } else { options.edits.fill_box };
                let canvas = padding.and([options.width, options.height][axis]).unwrap_or(0).max(length);
                let cut = cut_before(axis, scaled, length, options.position, interest);
                let in_source =
                    |at: u32| f64::from(from) + f64::from(at) * f64::from(side) / f64::from(scaled);
                Axis {
                    source,
                    bounds: [from, from + side],
                    start: in_source(cut),
                    end: in_source(cut + length),
                    length,
                    offset: padding.map_or(0, |position| cut_before(axis, canvas, length, position, None)),
                    canvas,
                }
            });
        Self { x, y }
    }

    /// Stretches the `crop` of `source` to `size`.
    pub fn stretch(source: Size, crop: Rect, size: Size) -> Self {
        let axis = |source, from: u32, side: u32, length| {
            let (bounds, start, end) = ([from, from + side], f64::from(from), f64::from(from + side));
            Axis { source, bounds, start, end, length, offset: 0, canvas: length }
        };
        Self {
            x: axis(source.width, crop.left, crop.size.width, size.width),
            y: axis(source.height, crop.top, crop.size.height, size.height),
        }
    }

    /// The size of the picture, without its padding.
    pub fn picture(&self) -> Size {
        Size::new(self.x.length, self.y.length)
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

/// How much of `whole` lies before a `part` of it, across (`axis` 0) or down (1).
pub(crate) fn cut_before(
    axis: usize,
    whole: u32,
    part: u32,
    position: Position,
    interest: Option<Interest>,
) -> u32 {
    let spare = whole - part;
    match (interest, [position.x, position.y][axis]) {
        (Some(Interest::Focus(shares)), _) => {
            // The small addition keeps a share such as 0.7, which is stored as a little less, on its pixel.
            ((f64::from(shares[axis]) * f64::from(whole) - f64::from(part) / 2.0 + 0.01) as u32).min(spare)
        }
        (_, Align::Start) => 0,
        (_, Align::Centre) => spare / 2,
        (_, Align::End) => spare,
    }
}

impl Axis {
    /// Whether nothing is cut off.
    pub fn is_whole(&self) -> bool {
        self.end - self.start == f64::from(self.source)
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

    fn inverse(self) -> Self {
        Self(self.1, self.0)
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
        let (size, options) = (Size::new(width, height), Query::parse(query.as_bytes()).unwrap().options);
        Layout::new(size, Rect::whole(size), &options, options.edits.interest)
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
    fn a_focal_point_is_as_near_the_middle_as_can_be() {
        for (focus, start) in [("0.1,0.5", 0.0), ("0.4,0", 60.0), ("0.9,1", 200.0)] {
            assert_eq!(layout(400, 200, &format!("w=100&h=100&focus={focus}")).x.start, start);
        }
    }

    #[test]
    fn a_small_source_can_keep_the_shape_or_fill_the_box() {
        let source = Size::new(400, 300);
        let mut options = Options { width: Some(1000), height: Some(500), ..Options::default() };
        options.edits.keep_shape = true;
        let Layout { x, y } = Layout::new(source, Rect::whole(source), &options, None);
        assert_eq!((x.canvas, y.canvas, y.start), (400, 200, 50.0));

        options.edits.fill_box = Some(Position { x: Align::End, y: Align::Centre });
        let Layout { x, y } = Layout::new(source, Rect::whole(source), &options, None);
        assert_eq!([x.canvas, x.offset, x.length], [1000, 600, 400]);
        assert_eq!([y.canvas, y.offset, y.length], [500, 150, 200]);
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
