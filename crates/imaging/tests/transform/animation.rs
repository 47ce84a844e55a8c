//! Animations keep their frames, timing, loop count and transparency.

use std::io::Cursor;

use coldgate_imaging::{Error, Format};
use image::codecs::{gif::GifDecoder, webp::WebPDecoder};
use image::metadata::LoopCount;
use image::{AnimationDecoder, Rgba, RgbaImage, imageops};

use crate::avif::Avif;
use crate::support::*;

const BLUE: [u8; 4] = [0, 0, 255, 255];
const CLEAR: [u8; 4] = [0; 4];

/// A square that moves across a backdrop.
pub fn moving(backdrop: &RgbaImage) -> Vec<RgbaImage> {
    let frame = |step: i64| {
        let mut frame = backdrop.clone();
        imageops::replace(&mut frame, &flat(16, 16, RED), 16 * step, 16 * (step % 3));
        frame
    };
    (0..4).map(frame).collect()
}

pub fn apng(frames: &[RgbaImage], milliseconds: u16, plays: u32) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, frames[0].width(), frames[0].height());
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_animated(frames.len() as u32, plays).unwrap();
    encoder.set_frame_delay(milliseconds, 1000).unwrap();
    let mut writer = encoder.write_header().unwrap();
    frames.iter().for_each(|frame| writer.write_image_data(frame).unwrap());
    writer.finish().unwrap();
    bytes
}

/// The frames with their milliseconds, and the loop count as the file has it.
fn play(file: &[u8]) -> (Vec<(RgbaImage, u32)>, u32) {
    fn read<'a>(decoder: impl AnimationDecoder<'a>) -> (Vec<(RgbaImage, u32)>, u32) {
        let count = if let LoopCount::Finite(count) = decoder.loop_count() { count.get() } else { 0 };
        let frames = decoder.into_frames().map(Result::unwrap);
        (frames.map(|frame| (frame.buffer().clone(), frame.delay().numer_denom_ms().0)).collect(), count)
    }
    match file {
        [b'G', ..] => read(GifDecoder::new(Cursor::new(file)).unwrap()),
        _ => read(WebPDecoder::new(Cursor::new(file)).unwrap()),
    }
}

/// Compares the middles of the squares of 16 pixels, where a lossy codec is close.
#[track_caller]
fn assert_shows(file: &[u8], wanted: &[RgbaImage], case: &str) {
    let (frames, _) = play(file);
    assert_eq!(frames.len(), wanted.len(), "{case}");
    for (index, ((got, _), wanted)) in frames.iter().zip(wanted).enumerate() {
        assert_eq!(got.dimensions(), wanted.dimensions(), "{case}");
        for (x, y, pixel) in wanted.enumerate_pixels().filter(|(x, y, _)| x % 16 == 8 && y % 16 == 8) {
            let wanted =
                if pixel[3] == 0 { [got[(x, y)][0], got[(x, y)][1], got[(x, y)][2], 0] } else { pixel.0 };
            assert_near(&got[(x, y)], wanted, 20, &format!("{case}, frame {index} at {x},{y}"));
        }
    }
}

#[test]
fn every_animated_format_becomes_webp_and_gif() {
    for backdrop in [gradient(64, 48), flat(64, 48, CLEAR)] {
        let frames = moving(&backdrop);
        let flopped: Vec<_> = frames.iter().map(imageops::flip_horizontal).collect();
        let png = apng(&frames, 70, 3);
        let sources = [
            ("GIF", run(&png, "fmt=gif").bytes),
            ("WebP", run(&png, "fmt=webp&q=95").bytes),
            ("AVIF", Avif::default().encode_all(&frames, 70, 3)),
            ("APNG", png),
        ];
        for (name, source) in sources {
            // A GIF counts the repeats after the first play.
            for (query, count) in [("flop&fmt=webp&q=95", 3), ("flop&fmt=gif", 2)] {
                let (case, result) = (format!("{name}, {query}"), run(&source, query).bytes);
                assert_shows(&result, &flopped, &case);
                let (played, loops) = play(&result);
                assert!(
                    played.iter().all(|&(_, delay)| delay == 70) && loops == count,
                    "{case}: {loops} loops"
                );
            }
        }
    }
}

#[test]
fn negotiation_keeps_an_animation_unless_the_url_says_otherwise() {
    let frames = moving(&gradient(64, 48));
    let source = apng(&frames, 50, 0);
    for (accept, format) in
        [("image/avif,image/webp", Format::Webp), ("image/avif", Format::Gif), ("*/*", Format::Gif)]
    {
        let picture = run_for(accept, &source, "w=32");
        assert_eq!((picture.format, play(&picture.bytes).0.len()), (Some(format), 4), "{accept}");
    }
    assert_eq!(run_for("image/avif,image/webp", &source, "w=32&animated=0").format, Some(Format::Avif));
    for query in ["fmt=png", "animated=0"] {
        assert!(!contains(&run(&source, query).bytes, b"acTL"));
        assert_alike(&pixels(&source, query), &frames[0], 0, query);
    }
}

#[test]
fn a_gif_obeys_disposal_interlacing_and_its_own_edges() {
    use gif::DisposalMethod::*;
    let mut source = Vec::new();
    let mut encoder = gif::Encoder::new(&mut source, 48, 16, &[255, 0, 0, 0, 0, 255, 255, 255, 255]).unwrap();
    for (left, width, index, dispose) in
        [(0, 48, 0, Keep), (0, 16, 1, Previous), (16, 16, 2, Background), (32, 30, 1, Keep)]
    {
        let buffer = vec![index; usize::from(width) * 16].into();
        let frame =
            gif::Frame { left, width, height: 16, dispose, interlaced: true, buffer, ..Default::default() };
        encoder.write_frame(&frame).unwrap();
    }
    drop(encoder);
    let thirds = |colours: [[u8; 4]; 3]| RgbaImage::from_fn(48, 16, |x, _| Rgba(colours[x as usize / 16]));
    let wanted = [[RED; 3], [BLUE, RED, RED], [RED, WHITE, RED], [RED, CLEAR, BLUE]].map(thirds);
    for query in ["flip&fmt=webp", "flip&fmt=gif"] {
        let result = run(&source, query).bytes;
        assert_shows(&result, &wanted, query);
        assert_eq!(play(&result).0[0].1, 100, "no delay is a tenth of a second");
    }
}

#[test]
fn an_apng_blends_and_may_have_a_picture_that_is_no_frame() {
    let mut source = Vec::new();
    let mut encoder = png::Encoder::new(&mut source, 16, 16);
    encoder.set_color(png::ColorType::Rgba);
    encoder.set_animated(2, 0).unwrap();
    encoder.set_sep_def_img(true).unwrap();
    encoder.set_blend_op(png::BlendOp::Over).unwrap();
    let mut writer = encoder.write_header().unwrap();
    for colour in [WHITE, RED, [0, 0, 255, 128]] {
        writer.write_image_data(&flat(16, 16, colour)).unwrap();
    }
    writer.finish().unwrap();
    assert_shows(&run(&source, "fmt=gif").bytes, &[RED, [127, 0, 128, 255]].map(|c| flat(16, 16, c)), "over");
}

#[test]
fn a_fast_animation_keeps_its_speed_as_a_gif() {
    let frames: Vec<_> = (0..30).map(|index| flat(4, 4, [index * 8, 0, 0, 255])).collect();
    let (played, _) = play(&run(&apng(&frames, 16, 0), "fmt=gif").bytes);
    assert!(played.iter().all(|&(_, delay)| delay >= 20));
    assert!(played.iter().map(|(_, delay)| delay).sum::<u32>().abs_diff(480) <= 10);
    assert_eq!(played.last().unwrap().0, frames[29]);
}

#[test]
fn what_stays_the_same_is_stored_once() {
    let frames = moving(&noise(160, 160));
    for format in ["webp", "gif"] {
        let length = |query: &str| run(&apng(&frames, 50, 0), &format!("fmt={format}&{query}")).bytes.len();
        assert!(length("") < length("animated=0") * 3 / 2, "{format}");
    }
}

#[test]
fn a_gif_has_few_colours_exactly_and_many_closely() {
    let drawing = RgbaImage::from_fn(300, 200, |x, y| {
        Rgba(if (x, y) == (77, 77) { BLUE } else { [(x / 2) as u8, 9, 9, 255] })
    });
    assert_alike(&pixels(&png(drawing.clone()), "fmt=gif"), &drawing, 0, "drawing");
    assert_alike(&pixels(&png(gradient(300, 200)), "fmt=gif"), &gradient(300, 200), 16, "gradient");
    assert_eq!(pixels(&png(flat(3, 3, CLEAR)), "fmt=gif")[(1, 1)][3], 0);
}

#[test]
fn limits_count_every_frame_that_is_used() {
    let source = apng(&moving(&gradient(64, 48)), 50, 0);
    let status =
        |query, max_pixels| within(max_pixels, &source, query).map_or_else(|error| error.status(), |_| 200);
    assert_eq!(status("w=10", 4 * 64 * 48), 200);
    assert_eq!(status("w=10", 4 * 64 * 48 - 1), 413);
    assert_eq!(status("w=10&animated=0", 64 * 48), 200);
    assert_eq!(status("w=70&enlarge", 4 * 64 * 48), 400);
    let long = apng(&vec![flat(1, 1, RED); 5001], 50, 0);
    assert!(matches!(attempt(&long, ""), Err(Error::TooManyFrames { frames: 5001, .. })));
}

#[test]
fn a_gif_may_give_its_loop_count_under_another_name() {
    let mut gif = run(&apng(&moving(&flat(64, 48, BLUE)), 50, 3), "fmt=gif").bytes;
    let name = gif.windows(11).position(|name| name == b"NETSCAPE2.0").unwrap();
    gif[name..][..11].copy_from_slice(b"ANIMEXTS1.0");
    assert_eq!(play(&run(&gif, "w=32&fmt=webp").bytes).1, 3);
    assert!(run(&gif, "").bytes == gif);
}
