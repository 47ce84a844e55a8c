//! Decodes a WebP, with libwebp.

use std::ffi::c_int;
use std::marker::PhantomData;
use std::{mem, slice};

use libwebp_sys::*;

use super::Owned;
use crate::geometry::Size;
use crate::plane::Plane;
use crate::stop::Pace;
use crate::{Error, Stop};

/// What the start of a file says.
#[derive(Clone, Copy)]
pub struct Features {
    pub size: Size,
    pub has_alpha: bool,
    pub is_animated: bool,
    pub is_lossy: bool,
}

pub fn features(file: &[u8]) -> Result<Features, Error> {
    // SAFETY: the struct is integers alone, and libwebp reads no more than `file`.
    let features = unsafe {
        let mut features: WebPBitstreamFeatures = mem::zeroed();
        check(WebPGetFeatures(file.as_ptr(), file.len(), &mut features))?;
        features
    };
    Ok(Features {
        size: Size::new(features.width as u32, features.height as u32),
        has_alpha: features.has_alpha != 0,
        is_animated: features.has_animation != 0,
        is_lossy: features.format == 1,
    })
}

/// A still of this `size` as limited-range Y, Cb and Cr, with halved chroma, averaged down to the size `wanted`.
pub fn planes(file: &[u8], size: Size, wanted: Size, stop: Stop<'_>) -> Result<Vec<Plane>, Error> {
    let half = Size::new(wanted.width.div_ceil(2), wanted.height.div_ceil(2));
    let mut planes = [wanted, half, half].map(|size| Plane::filled(size, 0));
    let [y, u, v] = &mut planes;
    let mut config =
        WebPDecoderConfig::new().map_err(|()| Error::encoder("libwebp does not match its bindings"))?;
    config.options.use_scaling = (wanted != size).into();
    (config.options.scaled_width, config.options.scaled_height) =
        (wanted.width as c_int, wanted.height as c_int);
    (config.output.colorspace, config.output.is_external_memory) = (WEBP_CSP_MODE::MODE_YUV, 1);
    config.output.u.YUVA = WebPYUVABuffer {
        y_stride: wanted.width as c_int,
        u_stride: half.width as c_int,
        v_stride: half.width as c_int,
        a_stride: 0,
        y_size: y.samples.len(),
        u_size: u.samples.len(),
        v_size: v.samples.len(),
        a_size: 0,
        y: y.samples.as_mut_ptr(),
        u: u.samples.as_mut_ptr(),
        v: v.samples.as_mut_ptr(),
        a: std::ptr::null_mut(),
    };
    // SAFETY: libwebp checks the picture against the lengths given, and the planes and `config` outlive
    // the decoder.
    let decoder = unsafe { Owned::new(WebPIDecode(std::ptr::null(), 0, &raw mut config), WebPIDelete)? };
    feed(decoder, file, size, stop)?;
    Ok(planes.into())
}

/// A still as RGB or RGBA.
pub fn packed(file: &[u8], size: Size, with_alpha: bool, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
    let (mode, channels) =
        if with_alpha { (WEBP_CSP_MODE::MODE_RGBA, 4) } else { (WEBP_CSP_MODE::MODE_RGB, 3) };
    let mut pixels = vec![0; size.pixels() as usize * channels];
    let stride = size.width as c_int * channels as c_int;
    // SAFETY: libwebp checks the picture against the length given, and the pixels outlive the decoder.
    let decoder =
        unsafe { Owned::new(WebPINewRGB(mode, pixels.as_mut_ptr(), pixels.len(), stride), WebPIDelete)? };
    feed(decoder, file, size, stop)?;
    Ok(pixels)
}

/// Shows the decoder ever more of the file, so that it can be stopped in between.
fn feed(decoder: Owned<WebPIDecoder>, file: &[u8], size: Size, stop: Stop<'_>) -> Result<(), Error> {
    let step = file.len().div_ceil((size.pixels() as usize).div_ceil(Pace::PIXELS).max(1));
    let mut length = 0;
    loop {
        length = file.len().min(length + step);
        // SAFETY: `file` has this many bytes, and outlives the decoder.
        match unsafe { WebPIUpdate(decoder.as_ptr(), file.as_ptr(), length) } {
            VP8StatusCode::VP8_STATUS_SUSPENDED if length < file.len() => stop.check()?,
            status => return check(status),
        }
    }
}

fn check(status: VP8StatusCode) -> Result<(), Error> {
    if status == VP8StatusCode::VP8_STATUS_OK { Ok(()) } else { Err(Error::Broken(format!("{status:?}"))) }
}

/// Draws the frames of an animation on its canvas, one after another.
pub struct Player<'a> {
    decoder: Owned<WebPAnimDecoder>,
    canvas_bytes: usize,
    /// When the last frame ends, in milliseconds.
    clock: c_int,
    source: PhantomData<&'a [u8]>,
}

impl<'a> Player<'a> {
    pub fn new(file: &'a [u8]) -> Result<Self, Error> {
        let data = WebPData { bytes: file.as_ptr(), size: file.len() };
        let mut info = WebPAnimInfo::default();
        // SAFETY: `file` outlives the decoder. Without options it makes RGBA, on this thread.
        let decoder = unsafe {
            let decoder = Owned::new(WebPAnimDecoderNew(&data, std::ptr::null()), WebPAnimDecoderDelete)
                .map_err(|_| Error::broken("the animation's chunks are not valid"))?;
            WebPAnimDecoderGetInfo(decoder.as_ptr(), &mut info);
            decoder
        };
        let canvas_bytes = 4 * Size::new(info.canvas_width, info.canvas_height).pixels() as usize;
        Ok(Self { decoder, canvas_bytes, clock: 0, source: PhantomData })
    }

    /// The canvas as RGBA with the next frame on it, and that frame's duration in milliseconds.
    pub fn advance(&mut self) -> Result<(&[u8], u32), Error> {
        let (mut canvas, start) = (std::ptr::null_mut(), self.clock);
        // SAFETY: on success `canvas` points at the decoder's own, which stays until the next call.
        unsafe {
            if WebPAnimDecoderGetNext(self.decoder.as_ptr(), &mut canvas, &mut self.clock) == 0 {
                return Err(Error::broken("a frame cannot be decoded"));
            }
            Ok((slice::from_raw_parts(canvas, self.canvas_bytes), self.clock.wrapping_sub(start) as u32))
        }
    }
}
