//! The kinds of AVIF, made by libavif from RGB.

#![allow(unsafe_code)]

use image::{DynamicImage, RgbaImage, imageops};
use libavif_sys::*;

use crate::colour::{IN_P3, IN_SRGB};
use crate::support::*;

pub struct Avif<'a> {
    pub depth: u32,
    pub layout: avifPixelFormat,
    /// Sets fields of the image, before its pixels are converted.
    pub set_up: &'a dyn Fn(&mut avifImage),
    pub exif: &'a [u8],
}

impl Default for Avif<'_> {
    fn default() -> Self {
        Self { depth: 8, layout: AVIF_PIXEL_FORMAT_YUV420, set_up: &|_| (), exif: &[] }
    }
}

impl Avif<'_> {
    pub fn encode(&self, image: &RgbaImage) -> Vec<u8> {
        self.encode_all(std::slice::from_ref(image), 1, 1)
    }

    pub fn encode_all(&self, frames: &[RgbaImage], milliseconds: u64, plays: i32) -> Vec<u8> {
        self.write(frames, |encoder, images| {
            (encoder.timescale, encoder.repetitionCount) = (1000, plays - 1);
            let flags = if images.len() == 1 { AVIF_ADD_IMAGE_FLAG_SINGLE } else { 0 };
            for &image in images {
                // SAFETY: the encoder and the images are live.
                ok(unsafe { avifEncoderAddImage(encoder, image, milliseconds, flags as _) });
            }
        })
    }

    /// The left and the right half as two tiles.
    pub fn encode_grid(&self, image: &RgbaImage) -> Vec<u8> {
        let (half, height) = (image.width() / 2, image.height());
        let tiles = [0, half].map(|left| imageops::crop_imm(image, left, 0, half, height).to_image());
        self.write(&tiles, |encoder, tiles| {
            // SAFETY: the encoder and both tiles are live.
            ok(unsafe {
                avifEncoderAddImageGrid(encoder, 2, 1, tiles.as_ptr(), AVIF_ADD_IMAGE_FLAG_SINGLE as _)
            });
        })
    }

    fn write(
        &self,
        pictures: &[RgbaImage],
        add: impl FnOnce(&mut avifEncoder, &[*const avifImage]),
    ) -> Vec<u8> {
        // SAFETY: each object is fresh from libavif and freed once, and each picture has the size that is stated.
        unsafe {
            let convert = |picture: &RgbaImage| {
                let image = avifImageCreate(picture.width(), picture.height(), self.depth, self.layout);
                if !self.exif.is_empty() {
                    ok(avifImageSetMetadataExif(image, self.exif.as_ptr(), self.exif.len()));
                    ok(avifImageSetMetadataXMP(image, self.exif.as_ptr(), self.exif.len()));
                }
                (self.set_up)(&mut *image);
                let mut rgb = std::mem::zeroed();
                avifRGBImageSetDefaults(&mut rgb, image);
                (rgb.depth, rgb.pixels, rgb.rowBytes) = (8, picture.as_ptr().cast_mut(), 4 * picture.width());
                rgb.ignoreAlpha = picture.pixels().all(|pixel| pixel[3] == 255).into();
                ok(avifImageRGBToYUV(image, &rgb));
                image.cast_const()
            };
            let images: Vec<_> = pictures.iter().map(convert).collect();
            let encoder = avifEncoderCreate();
            ((*encoder).speed, (*encoder).quality, (*encoder).qualityAlpha) = (9, 95, 100);
            add(&mut *encoder, &images);
            let mut output = std::mem::zeroed();
            ok(avifEncoderFinish(encoder, &mut output));
            let bytes = std::slice::from_raw_parts(output.data, output.size).to_vec();
            avifRWDataFree(&mut output);
            avifEncoderDestroy(encoder);
            images.into_iter().for_each(|image| avifImageDestroy(image.cast_mut()));
            bytes
        }
    }
}

fn ok(result: avifResult) {
    assert_eq!(result, AVIF_RESULT_OK);
}

#[test]
fn reads_every_depth_layout_range_and_matrix() {
    let image = gradient(131, 71);
    let layouts = [AVIF_PIXEL_FORMAT_YUV444, AVIF_PIXEL_FORMAT_YUV422, AVIF_PIXEL_FORMAT_YUV420];
    for (depth, layout) in [8, 10, 12].into_iter().zip(layouts).chain([(8, AVIF_PIXEL_FORMAT_YUV420)]) {
        for (matrix, range) in
            [(6, AVIF_RANGE_LIMITED), (1, AVIF_RANGE_LIMITED), (9, AVIF_RANGE_FULL), (8, AVIF_RANGE_FULL)]
        {
            let set_up =
                &|image: &mut avifImage| (image.matrixCoefficients, image.yuvRange) = (matrix, range);
            let source = Avif { depth, layout, set_up, ..Avif::default() }.encode(&image);
            assert_alike(&pixels(&source, "fmt=png"), &image, 7, &format!("{depth} bits, matrix {matrix}"));
        }
    }
    let grey = DynamicImage::from(DynamicImage::from(image).to_luma8()).into_rgba8();
    let source = Avif { layout: AVIF_PIXEL_FORMAT_YUV400, ..Avif::default() }.encode(&grey);
    assert_alike(&pixels(&source, "fmt=png"), &grey, 3, "grey");
}

#[test]
fn reads_alpha_and_grids() {
    let mut image = gradient(128, 150);
    image.pixels_mut().for_each(|pixel| pixel[3] = 160);
    for premultiplied in [0, 1] {
        let avif = Avif { set_up: &|image| image.alphaPremultiplied = premultiplied, ..Avif::default() };
        assert_alike(&pixels(&avif.encode(&image), "fmt=png"), &image, 9, "alpha");
        assert_alike(&pixels(&avif.encode_grid(&image), "fmt=png"), &image, 9, "grid");
    }
}

#[test]
fn crops_then_turns_then_mirrors() {
    let stored = gradient(96, 64);
    for (turns, axis, margin) in
        [(0, None, 4), (1, None, 5), (2, Some(0), 0), (3, Some(1), 4), (1, Some(0), 5)]
    {
        let set_up = &|image: &mut avifImage| {
            let mirror = if axis.is_some() { AVIF_TRANSFORM_IMIR } else { 0 };
            image.transformFlags = (AVIF_TRANSFORM_CLAP | AVIF_TRANSFORM_IROT | mirror) as _;
            (image.irot.angle, image.imir.axis) = (turns, axis.unwrap_or(0));
            // With no offset, the aperture is centred.
            let clap = &mut image.clap;
            (clap.widthN, clap.heightN) = (96 - 2 * margin, 64 - 2 * margin);
            (clap.widthD, clap.heightD, clap.horizOffD, clap.vertOffD) = (1, 1, 1, 1);
        };
        let cropped =
            imageops::crop_imm(&stored, margin, margin, 96 - 2 * margin, 64 - 2 * margin).to_image();
        let turned = (0..turns).fold(cropped, |image, _| imageops::rotate270(&image));
        let wanted = match axis {
            Some(0) => imageops::flip_vertical(&turned),
            Some(_) => imageops::flip_horizontal(&turned),
            None => turned,
        };
        let source = Avif { set_up, ..Avif::default() }.encode(&stored);
        assert_alike(&pixels(&source, "fmt=png"), &wanted, 7, &format!("{turns} turns, {axis:?}"));
    }
}

#[test]
fn code_points_give_the_colour_of_an_avif_and_a_png() {
    let grey = |level| [level, level, level, 255];
    for (primaries, transfer, stored, wanted) in [
        (12, 13, IN_P3, IN_SRGB),
        // By the matrix of ITU-R BT.2087.
        (9, 13, [171, 111, 63, 255], [200, 100, 50, 255]),
        (1, 8, grey(128), grey(188)),
        // A signal of 38% is 26 cd/m² in both. The brightest highlight is white.
        (9, 16, grey(97), grey(100)),
        (9, 18, grey(97), grey(100)),
        (9, 16, WHITE, WHITE),
    ] {
        let set_up = &|image: &mut avifImage| {
            (image.colorPrimaries, image.transferCharacteristics) = (primaries, transfer)
        };
        let avif = Avif { depth: 10, set_up, ..Avif::default() }.encode(&flat(8, 8, stored));
        let png = with_png_chunk(&png(flat(8, 8, stored)), b"cICP", &[primaries as u8, transfer as u8, 0, 1]);
        for source in [avif, png] {
            // A GIF has no profile, so it is sRGB.
            assert_near(&pixels(&source, "fmt=gif")[(4, 4)], wanted, 4, &format!("{primaries}/{transfer}"));
        }
    }
}
