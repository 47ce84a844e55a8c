//! Encodes planes as a lossy WebP, and joins such stills into an animation.

use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::slice;

use libwebp_sys::*;

use super::Owned;
use crate::geometry::Size;
use crate::raster::Raster;
use crate::stop::Pace;
use crate::{Effort, Error, Stop};

/// Both are a little above libwebp's defaults, which suit its slower methods.
const FILTER_STRENGTH: c_int = 70;
const NOISE_SHAPING: c_int = 54;

/// What the format's fields can hold.
const MAX_PLAYS: u32 = 0xFFFF;
const MAX_MILLISECONDS: u32 = 0xFF_FFFF;

/// Takes limited-range YCbCr with halved chroma.
pub fn encode(
    mut raster: Raster,
    quality: u8,
    effort: Effort,
    icc: Option<&[u8]>,
    stop: Stop<'_>,
) -> Result<Vec<u8>, Error> {
    let mismatch = |()| Error::encoder("libwebp does not match its bindings");
    let mut config = WebPConfig::new().map_err(mismatch)?;
    let size = raster.size();
    // Method 3 weighs bytes against error: it saves about 5% on method 2, and takes twice as long.
    config.method = if effort == Effort::Small { 3 } else { 2 };
    // It also looks a little better at the same number.
    config.quality = f32::from(quality) - if effort == Effort::Small && quality < 100 { 1.0 } else { 0.0 };
    (config.filter_strength, config.sns_strength) = (FILTER_STRENGTH, NOISE_SHAPING);
    // Any filter has alpha coded twice, with it and without, and the lossless coder has predictors of its own.
    config.alpha_filtering = (effort == Effort::Small).into();
    // Invisible pixels already have the colours that keep edges clean.
    config.exact = 1;

    let [y, u, v] = &mut raster.planes[..] else { unreachable!("YCbCr has three planes") };
    assert!(
        u.size == v.size
            && u.size.width >= size.width.div_ceil(2)
            && u.size.height >= size.height.div_ceil(2)
    );
    let mut bytes = Vec::new();
    let mut picture = WebPPicture::new().map_err(mismatch)?;
    (picture.width, picture.height) = (size.width as c_int, size.height as c_int);
    (picture.y, picture.u, picture.v) =
        (y.samples.as_mut_ptr(), u.samples.as_mut_ptr(), v.samples.as_mut_ptr());
    (picture.y_stride, picture.uv_stride) = (picture.width, u.size.width as c_int);
    if let Some(alpha) = &mut raster.alpha {
        assert_eq!(alpha.size, size);
        picture.colorspace = WebPEncCSP::WEBP_YUV420A;
        (picture.a, picture.a_stride) = (alpha.samples.as_mut_ptr(), picture.width);
    }
    picture.writer = Some(append);
    picture.custom_ptr = (&raw mut bytes).cast();
    // The hook is called up to a hundred times, however small the picture.
    if size.pixels() > Pace::PIXELS as u64 {
        picture.progress_hook = Some(goes_on);
        picture.user_data = (&raw const stop).cast_mut().cast();
    }

    // SAFETY: the planes have the sizes that `picture` states, and they, `bytes` and `stop` outlive the
    // call. `WebPPictureFree` frees only what libwebp itself allocated.
    let encoded = unsafe {
        let encoded = WebPEncode(&config, &mut picture);
        WebPPictureFree(&mut picture);
        encoded
    };
    match icc {
        _ if picture.error_code == WebPEncodingError::VP8_ENC_ERROR_USER_ABORT => Err(Error::Stopped),
        _ if encoded == 0 => Err(Error::Encoder(format!("{:?}", picture.error_code))),
        Some(icc) => with_profile(&bytes, icc),
        None => Ok(bytes),
    }
}

unsafe extern "C" fn append(data: *const u8, length: usize, picture: *const WebPPicture) -> c_int {
    if length > 0 {
        // SAFETY: libwebp passes `length` bytes and the picture, whose `custom_ptr` is the `Vec`.
        unsafe {
            (*(*picture).custom_ptr.cast::<Vec<u8>>()).extend_from_slice(slice::from_raw_parts(data, length))
        };
    }
    1
}

unsafe extern "C" fn goes_on(_percent: c_int, picture: *const WebPPicture) -> c_int {
    // SAFETY: libwebp passes the picture or a copy of it, whose `user_data` is the `Stop`.
    let stop = unsafe { *(*picture).user_data.cast::<Stop<'_>>() };
    // A panic that reached libwebp would end the process.
    catch_unwind(AssertUnwindSafe(|| stop.check().is_ok())).unwrap_or(false).into()
}

fn with_profile(file: &[u8], icc: &[u8]) -> Result<Vec<u8>, Error> {
    // SAFETY: the muxer borrows `file` and `icc`, which outlive it.
    unsafe {
        let muxer =
            Muxer(Owned::new(WebPMuxCreateInternal(&data(file), 0, WebPGetMuxABIVersion()), WebPMuxDelete)?);
        check(WebPMuxSetChunk(muxer.0.as_ptr(), c"ICCP".as_ptr(), &data(icc), 0))?;
        muxer.assemble()
    }
}

/// Puts a file together from its chunks.
pub struct Muxer(Owned<WebPMux>);

/// Where and how a frame is shown. It stays until later ones cover it.
pub struct Placement {
    /// Both are even.
    pub left: usize,
    pub top: usize,
    pub milliseconds: u32,
    /// Whether the frames before show through its transparent pixels.
    pub blends: bool,
}

impl Muxer {
    /// `plays` is 0 for ever.
    pub fn animation(size: Size, plays: u32) -> Result<Self, Error> {
        let parameters =
            WebPMuxAnimParams { bgcolor: 0x00FF_FFFF, loop_count: plays.min(MAX_PLAYS) as c_int };
        // SAFETY: the muxer is fresh from libwebp, and copies the parameters.
        unsafe {
            let muxer = Self(Owned::new(WebPMuxNew(), WebPMuxDelete)?);
            check(WebPMuxSetCanvasSize(muxer.0.as_ptr(), size.width as c_int, size.height as c_int))?;
            check(WebPMuxSetAnimationParams(muxer.0.as_ptr(), &parameters))?;
            Ok(muxer)
        }
    }

    /// Adds a still as the next frame.
    pub fn push(&mut self, file: &[u8], placement: Placement) -> Result<(), Error> {
        let frame = WebPMuxFrameInfo {
            bitstream: data(file),
            x_offset: placement.left as c_int,
            y_offset: placement.top as c_int,
            duration: placement.milliseconds.min(MAX_MILLISECONDS) as c_int,
            id: WebPChunkId::WEBP_CHUNK_ANMF,
            dispose_method: WebPMuxAnimDispose::WEBP_MUX_DISPOSE_NONE,
            blend_method: if placement.blends {
                WebPMuxAnimBlend::WEBP_MUX_BLEND
            } else {
                WebPMuxAnimBlend::WEBP_MUX_NO_BLEND
            },
            pad: [0],
        };
        // SAFETY: the last argument makes the muxer copy `file`.
        check(unsafe { WebPMuxPushFrame(self.0.as_ptr(), &frame, 1) })
    }

    pub fn assemble(self) -> Result<Vec<u8>, Error> {
        let mut assembled = WebPData::default();
        // SAFETY: on success `assembled` holds libwebp's own allocation, which is copied and then freed.
        unsafe {
            check(WebPMuxAssemble(self.0.as_ptr(), &mut assembled))?;
            drop(self);
            let bytes = slice::from_raw_parts(assembled.bytes, assembled.size).to_vec();
            WebPDataClear(&mut assembled);
            Ok(bytes)
        }
    }
}

fn data(bytes: &[u8]) -> WebPData {
    WebPData { bytes: bytes.as_ptr(), size: bytes.len() }
}

fn check(status: WebPMuxError) -> Result<(), Error> {
    if status == WebPMuxError::WEBP_MUX_OK { Ok(()) } else { Err(Error::Encoder(format!("{status:?}"))) }
}
