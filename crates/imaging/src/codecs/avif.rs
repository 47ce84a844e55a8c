//! Encodes planes as an AVIF, with libavif and libaom.

use std::ffi::{CStr, CString};
use std::{ptr, slice};

use libavif_sys::*;

use super::{Owned, avif_tuning};
use crate::raster::{Chroma, Raster};
use crate::{Effort, Error};

/// Errors in alpha show as halos, so it is never coded more coarsely than this.
const MIN_ALPHA_QUALITY: u8 = 80;

/// At 100 libavif asks for lossless coding, which is several times as large.
const MAX_ALPHA_QUALITY: u8 = 99;

/// Takes full-range YCbCr.
pub fn encode(raster: &Raster, quality: u8, effort: Effort, icc: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    let size = raster.size();
    let (layout, step) = match raster.chroma() {
        Chroma::Full => (AVIF_PIXEL_FORMAT_YUV444, 1),
        Chroma::Half => (AVIF_PIXEL_FORMAT_YUV420, 2),
    };
    let [y, u, v] = &raster.planes[..] else { unreachable!("YCbCr has three planes") };
    assert!(u.size == v.size && u.size.width * step >= size.width && u.size.height * step >= size.height);
    assert!(raster.alpha.as_ref().is_none_or(|alpha| alpha.size == size));

    // SAFETY: both objects are fresh from libavif. The planes have the sizes that the image states
    // and outlive it; it is not marked as their owner, so libavif only reads them. On success
    // `output` holds libavif's own allocation, which is copied and then freed.
    unsafe {
        let owned_image = Owned::new(avifImageCreate(size.width, size.height, 8, layout), avifImageDestroy)?;
        let image = &mut *owned_image.as_ptr();
        image.yuvPlanes = [y, u, v].map(|plane| plane.samples.as_ptr().cast_mut());
        image.yuvRowBytes = [y, u, v].map(|plane| plane.size.width);
        if let Some(alpha) = &raster.alpha {
            (image.alphaPlane, image.alphaRowBytes) = (alpha.samples.as_ptr().cast_mut(), size.width);
        }
        (image.yuvRange, image.matrixCoefficients) = (AVIF_RANGE_FULL, AVIF_MATRIX_COEFFICIENTS_BT601 as _);
        if let Some(icc) = icc {
            check(avifImageSetProfileICC(image, icc.as_ptr(), icc.len()))?;
        } else {
            image.colorPrimaries = AVIF_COLOR_PRIMARIES_BT709 as _;
            image.transferCharacteristics = AVIF_TRANSFER_CHARACTERISTICS_SRGB as _;
        }

        let owned_encoder = Owned::new(avifEncoderCreate(), avifEncoderDestroy)?;
        let encoder = &mut *owned_encoder.as_ptr();
        (encoder.maxThreads, encoder.speed) = (1, avif_tuning::SPEED);
        encoder.qualityAlpha = quality.clamp(MIN_ALPHA_QUALITY, MAX_ALPHA_QUALITY).into();
        // libavif copies the strings, and keeps their order. The tuning resets others, so it goes first.
        check(avifEncoderSetCodecSpecificOption(encoder, c"color:tune".as_ptr(), c"iq".as_ptr()))?;
        for (name, value) in avif_tuning::settings(raster, quality, effort) {
            let value = CString::new(value.to_string()).map_err(Error::encoder)?;
            check(avifEncoderSetCodecSpecificOption(encoder, name.as_ptr(), value.as_ptr()))?;
        }

        let mut output = avifRWData { data: ptr::null_mut(), size: 0 };
        let written = check(avifEncoderWrite(encoder, image, &mut output));
        let bytes = written.map(|()| slice::from_raw_parts(output.data, output.size).to_vec());
        avifRWDataFree(&mut output);
        bytes
    }
}

fn check(result: avifResult) -> Result<(), Error> {
    if result == AVIF_RESULT_OK {
        return Ok(());
    }
    // SAFETY: libavif returns a static string for any value.
    Err(Error::encoder(unsafe { CStr::from_ptr(avifResultToString(result)) }.to_string_lossy()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::geometry::Size;
    use crate::plane::Plane;
    use crate::raster::Model;

    /// The RGBA pixels that libavif makes of a file of this size.
    fn decode(file: &[u8], size: Size) -> Vec<u8> {
        let mut pixels = vec![0; size.pixels() as usize * 4];
        // SAFETY: the objects are fresh from libavif, and `pixels` has the size that was checked.
        unsafe {
            let decoder = Owned::new(avifDecoderCreate(), avifDecoderDestroy).unwrap();
            let image = Owned::new(avifImageCreateEmpty(), avifImageDestroy).unwrap();
            check(avifDecoderReadMemory(decoder.as_ptr(), image.as_ptr(), file.as_ptr(), file.len()))
                .unwrap();
            let mut rgb: avifRGBImage = std::mem::zeroed();
            avifRGBImageSetDefaults(&mut rgb, image.as_ptr());
            assert_eq!((Size::new(rgb.width, rgb.height), rgb.depth), (size, 8));
            (rgb.pixels, rgb.rowBytes) = (pixels.as_mut_ptr(), size.width * 4);
            check(avifImageYUVToRGB(image.as_ptr(), &mut rgb)).unwrap();
        }
        pixels
    }

    #[test]
    fn colour_and_alpha_decode_as_they_went_in() {
        let rgba = [230, 120, 20, 99];
        for size in [Size::new(1, 1), Size::new(1, 40), Size::new(67, 33)] {
            for chroma in [Chroma::Full, Chroma::Half] {
                let mut planes = rgba.map(|value| Plane::filled(size, value)).to_vec();
                let mut raster = Raster { model: Model::Rgb, alpha: planes.pop(), planes };
                raster.make_ycbcr(chroma);
                let pixels = decode(&encode(&raster, 80, Effort::Fast, None).unwrap(), size);
                let worst =
                    pixels.iter().zip(rgba.iter().cycle()).map(|(got, &wanted)| got.abs_diff(wanted)).max();
                assert!(worst <= Some(4), "{size:?} {chroma:?}: off by {worst:?}");
            }
        }
    }
}
