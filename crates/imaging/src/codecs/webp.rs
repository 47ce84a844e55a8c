//! Encodes planes as a lossy WebP.

use std::ffi::c_int;
use std::slice;

use libwebp_sys::*;

use super::Owned;
use crate::Error;
use crate::raster::Raster;

/// Method 3 weighs bytes against error: it saves about 5% on method 2, and takes twice as long.
/// Up to this size, that is a few milliseconds. With alpha it gains nothing.
const MAX_PIXELS_FOR_METHOD_3: u64 = 400_000;

/// Both are a little above libwebp's defaults, which suit its slower methods.
const FILTER_STRENGTH: c_int = 70;
const NOISE_SHAPING: c_int = 54;

/// Takes limited-range YCbCr with halved chroma.
pub fn encode(mut raster: Raster, quality: u8, icc: Option<&[u8]>) -> Result<Vec<u8>, Error> {
    let mismatch = |()| Error::encoder("libwebp does not match its bindings");
    let mut config = WebPConfig::new().map_err(mismatch)?;
    let size = raster.size();
    config.quality = quality.into();
    config.method = if size.pixels() <= MAX_PIXELS_FOR_METHOD_3 && raster.alpha.is_none() { 3 } else { 2 };
    (config.filter_strength, config.sns_strength) = (FILTER_STRENGTH, NOISE_SHAPING);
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

    // SAFETY: the planes have the sizes that `picture` states, and they and `bytes` outlive the
    // call. `WebPPictureFree` frees only what libwebp itself allocated.
    let encoded = unsafe {
        let encoded = WebPEncode(&config, &mut picture);
        WebPPictureFree(&mut picture);
        encoded
    };
    match icc {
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

fn with_profile(file: &[u8], icc: &[u8]) -> Result<Vec<u8>, Error> {
    let data = |bytes: &[u8]| WebPData { bytes: bytes.as_ptr(), size: bytes.len() };
    let check = |status| match status {
        WebPMuxError::WEBP_MUX_OK => Ok(()),
        error => Err(Error::Encoder(format!("{error:?}"))),
    };
    // SAFETY: the muxer borrows `file` and `icc`, which outlive it. On success `assembled` holds
    // libwebp's own allocation, which is copied and then freed.
    unsafe {
        let mux = Owned::new(WebPMuxCreateInternal(&data(file), 0, WebPGetMuxABIVersion()), WebPMuxDelete)?;
        check(WebPMuxSetChunk(mux.as_ptr(), c"ICCP".as_ptr(), &data(icc), 0))?;
        let mut assembled = WebPData::default();
        check(WebPMuxAssemble(mux.as_ptr(), &mut assembled))?;
        let bytes = slice::from_raw_parts(assembled.bytes, assembled.size).to_vec();
        WebPDataClear(&mut assembled);
        Ok(bytes)
    }
}
