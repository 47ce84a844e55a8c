//! Transforms that share a decode show what they would have shown alone.

use std::fs::File;

use coldgate_imaging::ladder::{Advice, Label, Place, Rung, Shape, Shelf, climb};
use coldgate_imaging::{Accepted, Options, Query, Settings, Stop, Transform};
use image::{Rgba, RgbaImage};

use crate::support::*;

const SLOT_BYTES: u64 = 1 << 24;
const DECODE: Advice = Advice::Decode { is_again: false };
const SOURCE: [u64; 4] = [1; 4];

fn options(query: &str) -> Options {
    Query::parse(query.as_bytes()).unwrap().options
}

fn shape(source: &[u8], query: &str) -> Option<Shape> {
    Transform::open(source, &options(query), Accepted::default(), &Settings::default()).unwrap().shape()
}

fn label(source: &[u8], query: &str) -> Label {
    let (options, settings) = (options(query), Settings::default());
    let mut transform = Transform::open(source, &options, Accepted::default(), &settings).unwrap();
    let (base, own) = (transform.decode(Stop::NEVER).unwrap(), transform.shape().unwrap());
    climb(base, own, Vec::new(), |_| true, Stop::NEVER).unwrap().label()
}

fn memory() -> Vec<u64> {
    vec![0; Shelf::BYTES / 8]
}

fn scratch(name: &str) -> File {
    let path = format!("{}/{name}", env!("CARGO_TARGET_TMPDIR"));
    File::options().read(true).write(true).create(true).truncate(true).open(path).unwrap()
}

/// Runs the transforms as if they had arrived together. Gives their results and the number of decodes.
fn together(source: &[u8], queries: &[&str], file: &File) -> (Vec<Vec<u8>>, usize) {
    let (mut memory, settings) = (memory(), Settings::default());
    let mut shelf = Shelf::new(bytemuck::cast_slice_mut(&mut memory));
    let mut join = |query| shelf.join(1, SOURCE, shape(source, query).unwrap(), 0).unwrap();
    let mut waiting: Vec<(usize, Place)> = queries.iter().map(|query| join(query)).enumerate().collect();
    let (mut results, mut decodes) = (vec![Vec::new(); queries.len()], 0);
    while !waiting.is_empty() {
        let ready = waiting.iter().position(|&(_, place)| shelf.advise(place, 0, |_| true) != Advice::Wait);
        let (index, place) = waiting.remove(ready.expect("they wait for each other"));
        let options = options(queries[index]);
        let mut transform = Transform::open(source, &options, Accepted::default(), &settings).unwrap();
        let advice = shelf.advise(place, 0, |_| true);
        let mut rung = match advice {
            Advice::Take(kept) | Advice::Climb(kept) => {
                Rung::read(&kept.label, file, kept.slot as u64 * SLOT_BYTES).unwrap()
            }
            _ => {
                decodes += 1;
                transform.decode(Stop::NEVER).unwrap()
            }
        };
        if !matches!(advice, Advice::Take(_)) {
            let followers = shelf.followers(place, 0);
            let keep = |rung: &Rung| {
                let claim = shelf.claim(SOURCE, rung.label(), u64::MAX, 0).unwrap();
                rung.write(file, claim.slot as u64 * SLOT_BYTES).unwrap();
                shelf.publish(&claim)
            };
            rung = climb(rung, transform.shape().unwrap(), followers, keep, Stop::NEVER).unwrap();
        }
        shelf.leave(place);
        results[index] = transform.finish(rung, Stop::NEVER).unwrap().bytes;
    }
    (results, decodes)
}

/// Waves that any shift, mirror or blur would show in.
fn waves(width: u32, height: u32, alpha: bool) -> RgbaImage {
    let wave = |at: u32, length: f32| (128.0 + 100.0 * (at as f32 / length).sin()) as u8;
    RgbaImage::from_fn(width, height, |x, y| {
        Rgba([wave(x, 23.0), wave(y, 29.0), wave(x + y, 37.0), if alpha { wave(x, 50.0) } else { 255 }])
    })
}

#[test]
fn widths_formats_and_fits_share_one_decode() {
    let queries = [
        "w=97&fmt=png",
        "w=150&h=150&fit=cover&fmt=jpeg&q=85",
        "w=201&fmt=webp&q=95",
        "w=201&fmt=jpeg&q=85",
        "w=240&rotate=90&flop=1&fmt=png",
        "w=200&rotate=20&blur=1&fmt=png",
        "w=400&h=100&fit=fill&fmt=png",
        "w=481&fmt=png",
        "w=500&fmt=png",
    ];
    let sideways = b"MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0\x06\0\0\0\0\0\0";
    let [turned, ..] = tagged(&waves(901, 1203, false), sideways, &[]);
    let sources = [jpeg(&waves(1203, 901, false), |_| ()), turned, png(waves(803, 601, true))];
    for (index, source) in sources.iter().enumerate() {
        let (results, decodes) = together(source, &queries, &scratch("ladder"));
        assert_eq!(decodes, 1, "source {index}");
        for (result, query) in results.iter().zip(queries) {
            let (shared, alone) = (pixels(result, "fmt=png"), pixels(&run(source, query).bytes, "fmt=png"));
            assert_eq!(shared.dimensions(), alone.dimensions());
            let error: u64 = shared.iter().zip(alone.iter()).map(|(a, &b)| u64::from(a.abs_diff(b))).sum();
            let mean = error as f64 / shared.len() as f64;
            assert!(mean < 2.0, "source {index}, {query}: {mean}");
        }
    }
}

#[test]
fn a_lone_transform_gives_the_bytes_of_one_that_shares_nothing() {
    let source = jpeg(&waves(1203, 901, false), |_| ());
    for query in ["w=333&fmt=jpeg", "w=100&h=100&fit=cover&fmt=webp", "w=640&fmt=png"] {
        assert!(together(&source, &[query], &scratch("lone")).0 == [run(&source, query).bytes], "{query}");
    }
}

#[test]
fn halved_chroma_does_not_stand_in_for_full() {
    let source = jpeg(&waves(1203, 901, false), |_| ());
    let decodes = |narrow| together(&source, &["w=400&fmt=webp", narrow], &scratch("chroma")).1;
    assert_eq!([decodes("w=300&fmt=png"), decodes("w=150&fmt=png")], [2, 1]);
}

#[test]
fn what_needs_the_sources_own_pixels_shares_nothing() {
    let source = png(waves(803, 601, false));
    assert!(shape(&source, "w=99").is_some() && shape(&png(waves(80, 60, false)), "w=9").is_none());
    for query in ["", "w=99&kernel=nearest", "w=99&gamma=2.2", "w=99&trim=1", "w=99&crop=0,0,300,300"] {
        assert_eq!(shape(&source, query), None, "{query}");
    }
}

#[test]
fn a_rung_that_was_overwritten_is_not_read() {
    let (file, source) = (scratch("overwritten"), jpeg(&waves(803, 601, false), |_| ()));
    together(&source, &["w=300"], &file);
    let label = label(&source, "w=300");
    assert!(Rung::read(&label, &file, 0).is_some());
    std::os::unix::fs::FileExt::write_all_at(&file, &[0], label.bytes() - 1).unwrap();
    assert!(Rung::read(&label, &file, 0).is_none());
}

#[test]
fn nobody_waits_long_for_the_queued_or_at_all_for_the_dead() {
    let (source, mut memory) = (png(waves(803, 601, false)), memory());
    let mut shelf = Shelf::new(bytemuck::cast_slice_mut(&mut memory));
    let narrow = shelf.join(1, SOURCE, shape(&source, "w=100").unwrap(), 0).unwrap();
    let other = shelf.join(1, [2; 4], shape(&source, "w=100").unwrap(), 0).unwrap();
    let wide = shelf.join(2, SOURCE, shape(&source, "w=400").unwrap(), 0).unwrap();
    assert_eq!(shelf.advise(other, 0, |_| true), DECODE);
    assert_eq!([0, 1000].map(|now| shelf.advise(narrow, now, |_| true)), [Advice::Wait, DECODE]);
    shelf.start(wide);
    assert_eq!(shelf.advise(narrow, 1000, |_| true), Advice::Wait);
    assert_eq!(shelf.advise(narrow, 1000, |owner| owner != 2), DECODE);
}

#[test]
fn of_any_wants_one_can_go_on() {
    let (source, mut random) = (jpeg(&flat(803, 601, RED), |_| ()), fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let mut memory = memory();
        let mut shelf = Shelf::new(bytemuck::cast_slice_mut(&mut memory));
        let mut join = |_| {
            let [width, height] =
                [(); 2].map(|()| random.choice([1, 2, 100, 101, 115, 116, 230, 600, 900]).unwrap());
            let (fit, format) = (
                random.choice(["fill", "cover", "inside"]).unwrap(),
                random.choice(["png", "webp"]).unwrap(),
            );
            shelf
                .join(
                    1,
                    SOURCE,
                    shape(&source, &format!("w={width}&h={height}&fit={fit}&fmt={format}")).unwrap(),
                    0,
                )
                .unwrap()
        };
        let mut places: Vec<Place> = (0..8).map(&mut join).collect();
        while !places.is_empty() {
            let ready = places.iter().position(|&place| shelf.advise(place, 0, |_| true) != Advice::Wait);
            shelf.leave(places.remove(ready.expect("they wait for each other")));
        }
    }
}

#[test]
fn rungs_keep_within_their_room_and_their_time() {
    let (source, mut memory) = (png(waves(803, 601, false)), memory());
    let (mut shelf, label) = (Shelf::new(bytemuck::cast_slice_mut(&mut memory)), label(&source, "w=100"));
    let room = 2 * label.bytes();
    assert!(shelf.claim(SOURCE, label, label.bytes() - 1, 0).is_none());
    let claims = [0, 1, 2].map(|number| shelf.claim([number; 4], label, room, 500 * number).unwrap());
    assert_eq!((claims[2].slot, shelf.bytes()), (claims[0].slot, room));
    assert_eq!(claims.each_ref().map(|claim| shelf.publish(claim)), [false, true, true]);

    // Use keeps a rung for longer.
    let place = shelf.join(1, [1; 4], shape(&source, "w=100").unwrap(), 2000).unwrap();
    assert!(matches!(shelf.advise(place, 2000, |_| true), Advice::Take(_)));
    assert_eq!(shelf.sweep(room, 3000), [claims[2].slot]);
    assert_eq!((shelf.sweep(0, 3000), shelf.bytes()), (vec![claims[1].slot], 0));
}
