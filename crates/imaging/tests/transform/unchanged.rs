//! A request that changes nothing gets no more bytes than the source without its metadata.

use coldgate_imaging::Format;
use image::{ImageFormat, Rgba, RgbaImage};
use moxcms::ColorProfile;

use crate::animation::{apng, moving};
use crate::avif::Avif;
use crate::orientation::{SECRET, exif};
use crate::support::*;

const BROWSER: &str = "image/avif,image/webp";

fn coarse_jpeg(set_up: impl FnOnce(&mut JpegEncoder)) -> Vec<u8> {
    let (image, mut bytes) = (noise(96, 96), Vec::new());
    let mut encoder = jpeg_encoder::Encoder::new(&mut bytes, 40);
    set_up(&mut encoder);
    encoder.encode(&image, 96, 96, jpeg_encoder::ColorType::Rgba).unwrap();
    bytes
}

/// Two colours at random, which a lossy codec is bad at.
fn speckles() -> RgbaImage {
    let mut random = fastrand::Rng::with_seed(3);
    RgbaImage::from_fn(64, 64, |_, _| Rgba(if random.bool() { RED } else { [0, 255, 255, 255] }))
}

#[test]
fn a_jpeg_loses_everything_but_its_pixels() {
    let plain = coarse_jpeg(|encoder| encoder.set_progressive(true));
    let segment = |marker: u8| [&[0xFF, marker, 0, SECRET.len() as u8 + 2], SECRET].concat();
    let last_scan = plain.windows(2).rposition(|marker| marker == [0xFF, 0xDA]).unwrap();
    let before: Vec<u8> = (0xE0..=0xEF).flat_map(segment).collect();
    let source =
        [&plain[..2], &before, &plain[2..last_scan], &segment(0xFE), &plain[last_scan..], &plain, SECRET]
            .concat();
    for query in ["", "w=500", "q=100", "fmt=jpeg"] {
        assert!(run(&source, query).bytes == plain, "{query}");
    }
    assert!(run(&source, "q=5").bytes.len() < plain.len());
    assert_eq!(run(&source, "fmt=png").format, Some(Format::Png));
    assert!(run(&source, "flip").bytes.len() > plain.len());
}

#[test]
fn only_a_profile_that_matters_stays() {
    let [p3, srgb] =
        [ColorProfile::new_display_p3(), ColorProfile::new_srgb()].map(|icc| icc.encode().unwrap());
    let tagged_jpeg = |icc: &[u8]| coarse_jpeg(|encoder| encoder.add_icc_profile(icc).unwrap());
    assert!(run(&tagged_jpeg(&p3), "").bytes == tagged_jpeg(&p3));
    assert!(run(&tagged_jpeg(&srgb), "").bytes == coarse_jpeg(|_| ()));
    let [.., webp] = tagged(&speckles(), &exif(1), &p3);
    let result = run(&webp, "fmt=webp").bytes;
    assert!(contains(&result, &p3) && !contains(&result, SECRET));
    assert_alike(&image::load_from_memory(&result).unwrap().into_rgba8(), &speckles(), 0, "WebP");
}

#[test]
fn a_jpeg_that_must_be_turned_is_made_to_fit() {
    let source =
        coarse_jpeg(|encoder| encoder.add_app_segment(1, [&b"Exif\0\0"[..], &exif(6)].concat()).unwrap());
    let result = run(&source, "").bytes;
    assert!(result.len() <= coarse_jpeg(|_| ()).len() && !contains(&result, SECRET));
    assert!(run(&source, "q=80").bytes.len() > source.len(), "a quality in the URL is honoured");
}

#[test]
fn a_png_a_gif_and_a_webp_lose_their_metadata() {
    let gif = run(&apng(&moving(&speckles()), 50, 0), "fmt=gif").bytes;
    let comment = [&[0x21, 0xFE, SECRET.len() as u8], SECRET, &[0]].concat();
    let commented = [&gif[..gif.len() - 1], &comment, b";", SECRET].concat();
    assert!(run_for(BROWSER, &commented, "").bytes == gif);

    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, 64, 64);
    encoder.set_depth(png::BitDepth::One);
    encoder.write_header().unwrap().write_image_data(&noise(16, 8)).unwrap();
    let with_text =
        [&with_png_chunk(&with_png_chunk(&png, b"eXIf", &exif(1)), b"prVt", SECRET), SECRET].concat();
    assert!(run_for("image/webp", &with_text, "").bytes == png);

    let [.., webp] = tagged(&speckles(), &exif(1), &[]);
    assert!(run_for("image/webp", &webp, "").bytes == file(speckles(), ImageFormat::WebP));
    assert_eq!(run(&webp, "").format, Some(Format::Jpeg), "a client must name WebP to get it");
}

#[test]
fn an_avif_loses_its_metadata() {
    let mut image = gradient(128, 64);
    image.pixels_mut().for_each(|pixel| pixel[3] = pixel[0]);
    let (exif, frames) = (exif(1), moving(&flat(64, 48, [0; 4])));
    let avif = Avif { exif: &exif, ..Avif::default() };
    for (source, shown_as) in [
        (avif.encode(&image), "fmt=png"),
        (avif.encode_grid(&image), "fmt=png"),
        (avif.encode_all(&frames, 50, 2), "fmt=gif"),
    ] {
        let result = run_for("image/avif", &source, "q=100");
        assert!(contains(&source, SECRET) && !contains(&result.bytes, SECRET));
        assert!(result.bytes.len() < source.len());
        assert!(run(&result.bytes, shown_as) == run(&source, shown_as));
    }
}

#[test]
fn a_broken_source_is_never_passed_on() {
    let mut gif = run(&apng(&moving(&speckles()), 50, 0), "fmt=gif").bytes;
    let end = gif.len() - 4;
    gif[end - 40..end].fill(0xFF);
    let jpeg = coarse_jpeg(|_| ());
    for source in [gif, [&jpeg[..jpeg.len() / 2], &[0xFF, 0xD9]].concat()] {
        assert_eq!(attempt(&source, "").unwrap_err().status(), 422);
    }
}

#[test]
fn an_svg_passes_through_whatever_the_options() {
    let illustrator =
        "<?xml version='1.0'?>\n<!-- <html> -->\n<!DOCTYPE svg PUBLIC 'a>b' [<!ENTITY x \"]>\">]>\n<svg\n/>";
    let utf16 = |bytes: fn(u16) -> [u8; 2]| "\u{FEFF}<!--é--><svg/>".encode_utf16().flat_map(bytes).collect();
    let licensed = format!("\u{FEFF}<!--{}--><s:svg xmlns:s='x'/>", "licence ".repeat(900));
    for source in [illustrator.into(), licensed.into(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)] {
        let source: Vec<u8> = source;
        let picture = run(&source, "w=5&fmt=jpeg&blur=2");
        assert!(picture.bytes == source && picture.media_type() == "image/svg+xml");
    }
    for page in ["<!DOCTYPE html><svg/>", "<div><svg/></div>", "text <svg/>", "<svgz/>", "<!-- <svg/>"] {
        assert_eq!(attempt(page.as_bytes(), "").unwrap_err().status(), 415, "{page}");
    }
}

#[test]
fn a_png_that_must_be_turned_gets_a_palette() {
    for (colours, depth) in [(2, png::BitDepth::One), (4, png::BitDepth::Two), (256, png::BitDepth::Eight)] {
        let mut plain = Vec::new();
        let mut encoder = png::Encoder::new(&mut plain, 45, 45);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_depth(depth);
        encoder.set_palette(noise(16, 16).as_raw()[..3 * colours].to_vec());
        encoder.set_trns(vec![90]);
        let mut indices = vec![0; 45 * (45 * depth as usize).div_ceil(8)];
        fastrand::Rng::with_seed(4).fill(&mut indices);
        encoder.write_header().unwrap().write_image_data(&indices).unwrap();

        let wanted = image::imageops::rotate90(&image::load_from_memory(&plain).unwrap().into_rgba8());
        let source = with_png_chunk(&plain, b"eXIf", &exif(6));
        let result = run(&source, "").bytes;
        assert!(result.len() <= source.len() && !contains(&result, SECRET), "{colours}");
        assert_alike(&image::load_from_memory(&result).unwrap().into_rgba8(), &wanted, 0, "turned");
    }
}
