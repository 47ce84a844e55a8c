//! Decodes an AVIF, with libavif and dav1d on x86-64, or libaom elsewhere.

use std::ffi::CStr;
use std::marker::PhantomData;
use std::ops::Range;
use std::{mem, slice};

use libavif_sys::*;

use super::Owned;
use crate::Error;
use crate::geometry::Size;

/// How much larger than the declared picture an AV1 frame may be, a side. A grid's tiles overhang it.
const MAX_OVERHANG: u32 = 512;

/// Parsing takes memory for each frame that is declared.
const MAX_DECLARED_FRAMES: u32 = 100_000;

/// An AVIF whose boxes have been read.
pub struct Reader<'a> {
    decoder: Owned<avifDecoder>,
    source: PhantomData<&'a [u8]>,
}

/// What is known of the picture. The range is certain only once a frame has been decoded.
pub struct Facts {
    pub coded: Size,
    /// The part of `coded` that is shown.
    pub shown: Size,
    pub left: u32,
    pub top: u32,
    /// Anticlockwise.
    pub quarter_turns: u8,
    /// 0 exchanges top and bottom, 1 left and right.
    pub mirror_axis: Option<u8>,
    pub depth: u32,
    /// How many times chroma is halved, across and down. A grey picture has none.
    pub chroma_shift: Option<[u32; 2]>,
    pub is_limited: bool,
    pub has_alpha: bool,
    pub primaries: u16,
    pub transfer: u16,
    pub matrix: u16,
    pub frames: u32,
    /// 0 is for ever.
    pub plays: u32,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a [u8]) -> Result<Self, Error> {
        // SAFETY: the decoder is fresh from libavif, and `source` outlives it.
        let reader = unsafe {
            let reader =
                Self { decoder: Owned::new(avifDecoderCreate(), avifDecoderDestroy)?, source: PhantomData };
            let decoder = reader.decoder.as_ptr();
            ((*decoder).maxThreads, (*decoder).ignoreExif, (*decoder).ignoreXMP) = (1, 1, 1);
            ((*decoder).imageDimensionLimit, (*decoder).imageCountLimit) = (0, MAX_DECLARED_FRAMES);
            // Older encoders left out boxes that are now required.
            (*decoder).strictFlags = AVIF_STRICT_DISABLED as _;
            reader.check(avifDecoderSetIOMemory(decoder, source.as_ptr(), source.len()))?;
            reader.check(avifDecoderParse(decoder))?;
            reader
        };
        // The AV1 stream and a grid state sizes of their own, which the caller's limits have not seen.
        let image = reader.image();
        let most = Size::new(image.width + MAX_OVERHANG, image.height + MAX_OVERHANG).pixels();
        // SAFETY: nothing else refers to the decoder. The reset reads a grid again, under the new limit.
        reader.check(unsafe {
            let decoder = reader.decoder.as_ptr();
            (*decoder).imageSizeLimit = most.min(AVIF_DEFAULT_IMAGE_SIZE_LIMIT.into()) as u32;
            avifDecoderReset(decoder)
        })?;
        Ok(reader)
    }

    pub fn facts(&self) -> Facts {
        let (decoder, image) = (self.decoder(), self.image());
        let has = |flag: avifTransformFlag| image.transformFlags & flag as avifTransformFlags != 0;
        let whole = avifCropRect { x: 0, y: 0, width: image.width, height: image.height };
        let mut crop = whole;
        // SAFETY: all pointers are to live values, and zero is an empty message.
        let is_cropped = has(AVIF_TRANSFORM_CLAP)
            && unsafe {
                avifCropRectFromCleanApertureBox(
                    &mut crop,
                    &image.clap,
                    image.width,
                    image.height,
                    &mut mem::zeroed(),
                )
            } != 0;
        let crop = if is_cropped { crop } else { whole };
        Facts {
            coded: Size::new(image.width, image.height),
            shown: Size::new(crop.width, crop.height),
            left: crop.x,
            top: crop.y,
            quarter_turns: if has(AVIF_TRANSFORM_IROT) { image.irot.angle } else { 0 },
            mirror_axis: has(AVIF_TRANSFORM_IMIR).then_some(image.imir.axis),
            depth: image.depth,
            chroma_shift: match image.yuvFormat {
                AVIF_PIXEL_FORMAT_YUV444 => Some([0, 0]),
                AVIF_PIXEL_FORMAT_YUV422 => Some([1, 0]),
                AVIF_PIXEL_FORMAT_YUV420 => Some([1, 1]),
                _ => None,
            },
            is_limited: image.yuvRange == AVIF_RANGE_LIMITED,
            has_alpha: decoder.alphaPresent != 0,
            primaries: image.colorPrimaries,
            transfer: image.transferCharacteristics,
            matrix: image.matrixCoefficients,
            frames: decoder.imageCount as u32,
            plays: u32::try_from(decoder.repetitionCount).map_or(0, |repetitions| repetitions + 1),
        }
    }

    pub fn icc_profile(&self) -> Option<Vec<u8>> {
        let icc = &self.image().icc;
        // SAFETY: the image owns this many bytes.
        (icc.size > 0).then(|| unsafe { slice::from_raw_parts(icc.data, icc.size) }.to_vec())
    }

    /// Decodes the next frame, and gives its duration in milliseconds.
    pub fn advance(&mut self) -> Result<u32, Error> {
        let declared = (self.image().width, self.image().height);
        // SAFETY: the file has been parsed, and no rows of the last frame are borrowed.
        self.check(unsafe { avifDecoderNextImage(self.decoder.as_ptr()) })?;
        if (self.image().width, self.image().height) != declared {
            return Err(Error::broken("a frame does not have the declared size"));
        }
        // Rounding both ends keeps the sum of the durations right.
        let avifImageTiming { pts, duration, .. } = self.decoder().imageTiming;
        Ok((((pts + duration) * 1000.0).round() - (pts * 1000.0).round()) as u32)
    }

    /// The rows of Y, Cb or Cr in the current frame. Above 8 bits, a sample takes two bytes.
    pub fn rows(&self, plane: usize) -> impl Iterator<Item = &[u8]> {
        let image = self.image();
        let (start, stride) = (image.yuvPlanes[plane], image.yuvRowBytes[plane] as usize);
        assert!(!start.is_null());
        // SAFETY: these only read the image.
        let (width, height) =
            unsafe { (avifImagePlaneWidth(image, plane as _), avifImagePlaneHeight(image, plane as _)) };
        let length = width as usize * if image.depth > 8 { 2 } else { 1 };
        // SAFETY: the plane has the size that libavif states, and stays until the next `advance`.
        (0..height as usize).map(move |y| unsafe { slice::from_raw_parts(start.add(y * stride), length) })
    }

    /// Whole `rows` of the current frame as RGB, or RGBA with straight alpha. The first must be even.
    ///
    /// Halved chroma is interpolated if `smooth`, and otherwise repeated, which is quicker.
    pub fn rgb<T: bytemuck::Pod>(
        &self,
        rows: Range<u32>,
        with_alpha: bool,
        smooth: bool,
    ) -> Result<Vec<T>, Error> {
        let area = avifCropRect { x: 0, y: rows.start, width: self.image().width, height: rows.len() as u32 };
        let (format, channels) =
            if with_alpha { (AVIF_RGB_FORMAT_RGBA, 4) } else { (AVIF_RGB_FORMAT_RGB, 3) };
        let stride = area.width as usize * channels;
        let mut pixels = vec![T::zeroed(); stride * rows.len()];
        // SAFETY: the view only borrows the frame's planes, libavif checks that `area` lies within
        // them, and `pixels` has the size and depth that `rgb` states.
        unsafe {
            let view = Owned::new(avifImageCreateEmpty(), avifImageDestroy)?;
            self.check(avifImageSetViewRect(view.as_ptr(), self.image(), &area))?;
            let mut rgb: avifRGBImage = mem::zeroed();
            avifRGBImageSetDefaults(&mut rgb, view.as_ptr());
            (rgb.format, rgb.depth) = (format, 8 * size_of::<T>() as u32);
            rgb.chromaUpsampling =
                if smooth { AVIF_CHROMA_UPSAMPLING_BILINEAR } else { AVIF_CHROMA_UPSAMPLING_NEAREST };
            (rgb.pixels, rgb.rowBytes) = (pixels.as_mut_ptr().cast(), (stride * size_of::<T>()) as u32);
            self.check(avifImageYUVToRGB(view.as_ptr(), &mut rgb))?;
        }
        Ok(pixels)
    }

    fn decoder(&self) -> &avifDecoder {
        // SAFETY: the reader owns it, and after `new` changes it only through `&mut self`.
        unsafe { &*self.decoder.as_ptr() }
    }

    fn image(&self) -> &avifImage {
        // SAFETY: a decoder that has parsed a file owns an image.
        unsafe { &*self.decoder().image }
    }

    fn check(&self, result: avifResult) -> Result<(), Error> {
        if result == AVIF_RESULT_OK {
            return Ok(());
        }
        // SAFETY: libavif returns a static string for any value, and keeps its message terminated.
        let [summary, detail] = [unsafe { avifResultToString(result) }, self.decoder().diag.error.as_ptr()]
            // SAFETY: as above.
            .map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        Err(Error::Broken(format!("{summary}: {detail}")))
    }
}
