//! Results are upright, cropped where the viewer expects, and free of metadata.

use image::metadata::Orientation;
use image::{DynamicImage, Rgba, RgbaImage, imageops};

use crate::support::*;

pub const SECRET: &[u8] = b"12 Secret Street";

/// EXIF with an orientation, followed by text that must not reach a result.
pub fn exif(orientation: u8) -> Vec<u8> {
    [b"II*\0\x08\0\0\0\x01\0\x12\x01\x03\0\x01\0\0\0", &[orientation, 0, 0, 0, 0, 0, 0, 0][..], SECRET]
        .concat()
}

/// The files that show `upright` when their orientation `tag` is obeyed.
fn stored(upright: &RgbaImage, tag: u8) -> [Vec<u8>; 3] {
    // Only the two quarter turns are not their own inverse.
    let inverse = [1, 2, 3, 4, 5, 8, 7, 6][usize::from(tag) - 1];
    let mut image = DynamicImage::from(upright.clone());
    image.apply_orientation(Orientation::from_exif(inverse).unwrap());
    tagged(&image.into_rgba8(), &exif(tag), &[])
}

#[test]
fn all_eight_orientations_come_out_upright() {
    let corner = imageops::crop_imm(&gradient(75, 50), 35, 0, 40, 50).to_image();
    for tag in 1..=8 {
        for source in stored(&gradient(150, 100), tag) {
            let case = format!("orientation {tag}");
            assert_alike(&pixels(&source, "fmt=png"), &gradient(150, 100), 6, &case);
            assert_alike(&pixels(&source, "w=75&fmt=jpeg&q=89"), &gradient(75, 50), 10, &case);
            assert_alike(&pixels(&source, "w=40&h=50&pos=right&fmt=png"), &corner, 6, &case);
        }
    }
}

#[test]
fn halved_chroma_stays_in_step_with_luma_along_an_odd_side() {
    // Equally bright, so that the edge is in chroma alone. It falls between two chroma samples.
    let (left, right) = ([200, 100, 100, 255], [60, 160, 160, 255]);
    for edge in [4, 28] {
        let upright = RgbaImage::from_fn(33 * 4, 64, |x, _| Rgba(if x < edge * 4 { left } else { right }));
        for tag in 1..=8 {
            let [jpeg, ..] = stored(&upright, tag);
            let result = pixels(&jpeg, "w=33&fmt=webp&q=100");
            let middle = (u16::from(result[(edge - 1, 8)][0]) + u16::from(result[(edge, 8)][0])) / 2;
            assert!(middle.abs_diff(130) <= 6, "orientation {tag}, edge {edge}: red is {middle}");
        }
    }
}

#[test]
fn no_metadata_reaches_a_result() {
    let with_text = jpeg(&gradient(32, 32), |encoder| {
        encoder.add_app_segment(1, [b"http://ns.adobe.com/xap/1.0/\0", SECRET].concat()).unwrap();
        encoder.add_app_segment(13, [b"Photoshop 3.0\0", SECRET].concat()).unwrap();
    });
    for source in stored(&gradient(32, 32), 6).into_iter().chain([with_text]) {
        assert!(contains(&source, SECRET));
        for query in ["", "fmt=jpeg", "fmt=png", "fmt=webp", "fmt=avif"] {
            let result = run(&source, query).bytes;
            assert!(!contains(&result, SECRET) && !contains(&result, b"II*\0"), "{query}");
        }
    }
}
