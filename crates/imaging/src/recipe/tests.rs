//! Random edits of random frames keep every promise that a [`Recipe`] makes beforehand.

use std::cell::Cell;

use fastrand::Rng;

use super::*;
use crate::Query;
use crate::decode::Scale;
use crate::edits::{Crop, Interest};
use crate::geometry::Orientation;
use crate::options::Position;
use crate::plane::Plane;
use crate::raster::Model;

/// From 1 up to `2^bits`, as often small as large.
fn length(random: &mut Rng, bits: u32) -> u32 {
    let bits = random.u32(0..=bits);
    random.u32(1..=1 << bits)
}

fn options(random: &mut Rng, bits: u32) -> Options {
    let [w, h, left, top, width, height] = [(); 6].map(|()| length(random, bits));
    let mut pick = |values: &'static str| random.choice(values.split(' ').collect::<Vec<_>>()).unwrap();
    let pairs = [
        format!("w={w}"),
        format!("h={h}"),
        format!("s={w}x{h}"),
        format!("crop={},{},{width},{height}", left / 8, top / 8),
        format!("fit={}", pick("cover contain fill inside outside")),
        format!("pos={}", pick("northwest south entropy attention")),
        format!("kernel={}", pick("nearest linear cubic mitchell lanczos2 mks2013 mks2021")),
        format!("rotate={}", pick("90 180 270 33 45 0.01 -100 359.9")),
        format!("bg={}", pick("fff 000 3366cc 3366cc80")),
        format!("trim={}", pick("1 10 120 255 10,red")),
        format!("extend={}", pick("1 0,3 40,0,0,7")),
        format!("extendWith={}", pick("copy repeat mirror")),
        format!("median={}", pick("2 3 8 25")),
        format!("blur={}", pick("0.001 1 5 1000")),
        format!("sharpen={}", pick("true 0.000001 10")),
        format!("gamma={}&gammaOut={}", pick("1 2.2 3"), pick("1 2.2")),
        format!("brightness={}&hue={}", pick("0 1 10"), pick("0 77")),
    ];
    let flags = "enlarge flip flop flatten grayscale negate normalize tint=orange threshold=99".split(' ');
    let all = pairs.iter().map(String::as_str).chain(flags);
    let query = all.filter(|_| random.u8(..4) == 0).collect::<Vec<_>>().join("&");

    let mut options = Query::parse(query.as_bytes()).unwrap().options;
    options.edits.keep_shape = random.u8(..6) == 0;
    options.edits.auto_fit = random.u8(..6) == 0;
    options.edits.zoom = (random.u8(..6) == 0).then(|| 0.01 + 2.0 * random.f32());
    options.edits.fill_box = (random.u8(..6) == 0).then(Position::default);
    if random.u8(..8) == 0 {
        let interest = random.choice([None, Some(Interest::Entropy), Some(Interest::Attention)]).unwrap();
        let (width, height) = (width as f32, random.f32());
        options.edits.crop = Some(Crop::Placed { width, height, position: Position::default(), interest });
    }
    options.normalise();
    options
}

fn header(size: Size, tag: u8) -> Header {
    Header {
        size,
        orientation: Orientation::from_exif(tag),
        icc: None,
        lossless: false,
        may_have_alpha: true,
    }
}

/// Noise in a rectangle on a plain ground, decoded as small as `shrink` allows.
fn frame(random: &mut Rng, size: Size, shrink: f64) -> Decoded {
    let models = [(Model::Grey, 1), (Model::Rgb, 3), (Model::YCbCr, 3), (Model::Cmyk, 4), (Model::Ycck, 4)];
    let (model, count) = random.choice(models).unwrap();
    let has_alpha = count < 4 && random.u8(..3) == 0;
    let scale = [0.125, 0.375, 0.5].into_iter().find(|scale| scale * shrink >= 1.0).unwrap_or(1.0);
    let chroma = if model == Model::YCbCr && !has_alpha { [1.0, 0.5, 0.25] } else { [1.0; 3] };
    let [x, y] = [(); 2].map(|()| scale * random.choice(chroma).unwrap());
    let mut scales = vec![Scale { x, y }; count];
    scales[0] = Scale { x: scale, y: scale };

    let [across, down] = [(); 2].map(|()| random.f64() / 2.0..0.5 + random.f64());
    let mut plane = |scale: &Scale| {
        let [width, height] =
            [f64::from(size.width) * scale.x, f64::from(size.height) * scale.y].map(f64::ceil);
        let mut plane = Plane::filled(Size::new(width as u32, height as u32), 255);
        for (_, row) in plane.rows_mut().enumerate().filter(|(y, _)| down.contains(&(*y as f64 / height))) {
            let end = ((across.end * width) as usize).min(row.len());
            random.fill(&mut row[(across.start * width) as usize..end]);
        }
        plane
    };
    let planes = scales.iter().map(&mut plane).collect();
    Decoded { raster: Raster { model, planes, alpha: has_alpha.then(|| plane(&scales[0])) }, scales }
}

#[test]
fn any_combination_gives_the_size_and_the_planes_that_were_promised() {
    const BITS: u32 = 8;
    let (mut random, settings) = (Rng::with_seed(1), Settings::default());
    for _ in 0..4000 {
        let options = options(&mut random, BITS);
        let header =
            header(Size::new(length(&mut random, BITS), length(&mut random, BITS)), random.u8(1..=8));
        let case = format!("{:?} {:?} {options}", header.size, header.orientation);
        let outside = |error: Error| assert!(matches!(error, Error::CropOutside { .. }), "{case}: {error}");

        let Ok(mut recipe) = Recipe::new(&header, &options, &settings).map_err(outside) else { continue };
        let (largest, decoded) = (recipe.size(), frame(&mut random, header.size, recipe.shrink()));
        let Ok(()) = recipe.settle(&decoded, Stop::NEVER).map_err(outside) else { continue };
        let size = recipe.size();
        assert!(size.width <= largest.width && size.height <= largest.height, "{case}");
        assert!(options.edits.trim.is_some() || size == largest, "{case}");
        if size.pixels() > 1 << (2 * BITS + 2) {
            continue;
        }

        let chroma = if random.bool() { Chroma::Half } else { Chroma::Full };
        let target = Target { has_alpha: random.bool(), chroma, has_profile: true };
        let is_transparent = target.has_alpha && recipe.is_transparent(decoded.raster.alpha.is_some());
        let (raster, _) = recipe.apply(decoded, target, Stop::NEVER).unwrap();
        assert_eq!(raster.size(), size, "{case}");
        assert_eq!(raster.alpha.as_ref().map(|alpha| alpha.size), is_transparent.then_some(size), "{case}");
        let may_halve = chroma == Chroma::Half && raster.model == Model::YCbCr && !is_transparent;
        let half = Size::new(size.width.div_ceil(2), size.height.div_ceil(2));
        for plane in &raster.planes {
            assert!(plane.size == size || (may_halve && plane.size == half), "{case}");
            assert_eq!(plane.samples.len() as u64, plane.size.pixels(), "{case}");
        }
    }
}

#[test]
fn a_plain_picture_stays_plain_on_its_own_colour() {
    let (mut random, settings) = (Rng::with_seed(2), Settings::default());
    for _ in 0..2000 {
        let mut options = options(&mut random, 7);
        options.background = Rgba::WHITE;
        options.edits = Edits { modulate: None, negate: false, ..options.edits };
        let header = header(Size::new(length(&mut random, 8), length(&mut random, 8)), random.u8(1..=8));
        let Ok(mut recipe) = Recipe::new(&header, &options, &settings) else { continue };
        let mut decoded = frame(&mut random, header.size, recipe.shrink());
        let Raster { model, planes, alpha } = &mut decoded.raster;
        let white = match model {
            Model::YCbCr => [255, 128, 128, 0],
            Model::Ycck => [0, 128, 128, 255],
            _ => [255; 4],
        };
        planes
            .iter_mut()
            .zip(white)
            .chain(alpha.iter_mut().zip([255]))
            .for_each(|(plane, value)| plane.samples.fill(value));
        recipe.settle(&decoded, Stop::NEVER).unwrap();

        let target = Target { has_alpha: true, chroma: Chroma::Full, has_profile: true };
        let (mut raster, _) = recipe.apply(decoded, target, Stop::NEVER).unwrap();
        raster.make_rgb();
        let darkest = raster.planes.iter().chain(&raster.alpha).flat_map(|plane| &plane.samples).min();
        assert!(darkest >= Some(&253), "{:?} {options}: {darkest:?}", header.size);
    }
}

#[test]
fn a_crop_and_a_rotation_let_the_decoder_shrink() {
    let (header, settings) = (header(Size::new(4000, 3000), 1), Settings::default());
    for (query, shrink) in [("w=200&crop=0,0,1600,800", 8.0), ("w=495&rotate=45", 10.0), ("w=200&trim", 1.0)]
    {
        let options = Query::parse(query.as_bytes()).unwrap().options;
        assert_eq!(Recipe::new(&header, &options, &settings).unwrap().shrink(), shrink, "{query}");
    }
}

#[test]
fn a_turned_panorama_needs_no_memory_for_its_corners() {
    let (header, settings) = (header(Size::new(100_000, 100), 1), Settings::default());
    for query in ["rotate=45&w=400", "rotate=45&w=16000&h=10&fit=fill", "rotate=45&w=400&trim"] {
        let options = Query::parse(query.as_bytes()).unwrap().options;
        let memory = Recipe::new(&header, &options, &settings).unwrap().memory();
        assert!(memory < 1 << 29, "{query}: {memory}");
    }
}

#[test]
fn only_options_without_effect_change_nothing() {
    let (header, settings) = (header(Size::new(400, 300), 1), Settings::default());
    for (query, wanted) in
        [("w=500&kernel=cubic", true), ("w=399", false), ("w=400&h=200", false), ("flip", false)]
    {
        let options = Query::parse(query.as_bytes()).unwrap().options;
        assert_eq!(Recipe::new(&header, &options, &settings).unwrap().changes_nothing(), wanted, "{query}");
    }
}

#[test]
fn every_question_to_stop_is_heeded() {
    let query = b"w=40&h=20&pos=entropy&trim&rotate=9&median=9&blur=9&hue=9&sharpen&normalize&tint=red";
    let (options, settings) = (Query::parse(query).unwrap().options, Settings::default());
    let header = header(Size::new(90, 70), 1);
    for answered in 0.. {
        let asked = Cell::new(0);
        let stop = Stop(&|| asked.replace(asked.get() + 1) == answered);
        let mut recipe = Recipe::new(&header, &options, &settings).unwrap();
        let decoded = frame(&mut Rng::with_seed(1), header.size, 1.0);
        let target = Target { has_alpha: true, chroma: Chroma::Full, has_profile: true };
        match recipe.settle(&decoded, stop).and_then(|()| recipe.apply(decoded, target, stop)) {
            Ok(_) => return assert!(asked.get() == answered && answered > 20),
            Err(error) => assert!(matches!(error, Error::Stopped) && asked.get() == answered + 1),
        }
    }
}
