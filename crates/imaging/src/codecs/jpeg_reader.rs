//! Decodes a JPEG to the planes that it stores, with no upsampling or colour conversion.

use std::marker::PhantomData;
use std::{iter, mem, ptr, slice};

use mozjpeg_sys::*;

use super::jpeg_errors::{Errors, Failure, guarded};
use crate::Error;
use crate::decode::{Decoded, Scale};
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::{Model, Raster};

const APP1: u8 = 0xE1;
const APP2: u8 = 0xE2;

/// The most samples that libjpeg ever makes of one side of a block.
const MAX_BLOCK_SIDE: usize = 16;

/// A JPEG whose header has been read.
pub struct Reader<'a> {
    jpeg: Box<jpeg_decompress_struct>,
    source: PhantomData<&'a [u8]>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a [u8]) -> Result<Self, Error> {
        // SAFETY: libjpeg expects a zeroed struct, and zero is valid for each of its fields.
        let mut reader = Self { jpeg: Box::new(unsafe { mem::zeroed() }), source: PhantomData };
        let jpeg = &mut *reader.jpeg;
        jpeg.common.err = Errors::allocate();
        // SAFETY: the calls are in libjpeg's order, and `source` outlives the reader.
        guarded(|| unsafe {
            jpeg_create_decompress(jpeg);
            jpeg_mem_src(jpeg, source.as_ptr(), source.len() as c_ulong);
            jpeg_save_markers(jpeg, APP1.into(), 0xFFFF);
            jpeg_save_markers(jpeg, APP2.into(), 0xFFFF);
            jpeg_read_header(jpeg, 1);
        })
        .map_err(refusal)?;
        Ok(reader)
    }

    pub fn size(&self) -> Size {
        Size::new(self.jpeg.image_width, self.jpeg.image_height)
    }

    /// The segments that hold EXIF and XMP.
    pub fn app1_segments(&self) -> impl Iterator<Item = &[u8]> {
        // SAFETY: the list and its data belong to the decompressor, which `self` keeps unchanged.
        unsafe {
            iter::successors(self.jpeg.marker_list.as_ref(), |segment| segment.next.as_ref())
                .filter(|segment| segment.marker == APP1)
                .map(|segment| slice::from_raw_parts(segment.data, segment.data_length as usize))
        }
    }

    pub fn icc_profile(&mut self) -> Result<Option<Vec<u8>>, Error> {
        let (mut data, mut length) = (ptr::null_mut(), 0);
        // SAFETY: the header has been read. On success `data` is `length` bytes from `malloc`.
        guarded(|| unsafe {
            (jpeg_read_icc_profile(&mut self.jpeg, &mut data, &mut length) != 0).then(|| {
                let profile = slice::from_raw_parts(data, length as usize).to_vec();
                libc::free(data.cast());
                profile
            })
        })
        .map_err(refusal)
    }

    /// Decodes the picture at `eighths`/8 of its size, from 1 to 8.
    pub fn read_planes(mut self, eighths: u32) -> Result<Decoded, Error> {
        assert!((1..=8).contains(&eighths));
        let jpeg = &mut *self.jpeg;
        let model = match jpeg.jpeg_color_space {
            JCS_GRAYSCALE => Model::Grey,
            JCS_YCbCr => Model::YCbCr,
            JCS_RGB => Model::Rgb,
            JCS_CMYK => Model::Cmyk,
            JCS_YCCK => Model::Ycck,
            _ => return Err(Error::Unsupported("a JPEG with unknown channels")),
        };
        (jpeg.scale_num, jpeg.scale_denom, jpeg.raw_data_out) = (eighths, 8, 1);

        // SAFETY: the header has been read, so `comp_info` has `num_components` entries. Each call
        // for raw data writes one row of blocks of each component, and every `Band` has room for
        // that at the largest block size.
        let bands = guarded(|| unsafe {
            let single_scan = jpeg_has_multiple_scans(jpeg) == 0;
            let errors = Errors::of(&mut jpeg.common);
            (errors.decoding, errors.single_scan) = (true, single_scan);
            jpeg_start_decompress(jpeg);

            let components = slice::from_raw_parts(jpeg.comp_info, jpeg.num_components as usize);
            let mut bands: Vec<Band> =
                components.iter().map(|component| Band::new(jpeg, component)).collect();
            while jpeg.output_scanline < jpeg.output_height {
                let mut rows: Vec<Vec<*mut u8>> = bands.iter_mut().map(Band::row_pointers).collect();
                let mut planes: Vec<_> = rows.iter_mut().map(|rows| rows.as_mut_ptr()).collect();
                let lines =
                    jpeg_read_raw_data(jpeg, planes.as_mut_ptr(), jpeg.max_v_samp_factor as u32 * eighths);
                assert!(lines > 0, "a source in memory never suspends");
                bands.iter_mut().for_each(Band::keep);
            }
            bands
        })
        .map_err(refusal)?;

        let (planes, scales) = bands.into_iter().map(|band| (band.plane, band.scale)).unzip();
        Ok(Decoded { raster: Raster { model, planes, alpha: None }, scales })
    }
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: `new` set the manager before anything could fail.
        unsafe { Errors::free(&mut self.jpeg.common) }
    }
}

/// Receives one component a row of blocks at a time, and collects it without the blocks' padding.
struct Band {
    buffer: Vec<u8>,
    stride: usize,
    /// The rows of `buffer` that each call fills.
    rows: usize,
    plane: Plane,
    scale: Scale,
}

impl Band {
    fn new(jpeg: &jpeg_decompress_struct, component: &jpeg_component_info) -> Self {
        let (across, down) = (component.h_samp_factor as u32, component.v_samp_factor as u32);
        let (most_across, most_down) = (jpeg.max_h_samp_factor as u32, jpeg.max_v_samp_factor as u32);

        // libjpeg scales a subsampled component down less, while that brings it nearer to luma in
        // both directions. The bindings hide the field that says so.
        let divides = |most: u32, samples: u32| (most * jpeg.scale_num).is_multiple_of(samples);
        let mut block = jpeg.scale_num;
        while block < 8 && divides(most_across, across * block * 2) && divides(most_down, down * block * 2) {
            block *= 2;
        }

        let size = Size::new(
            (jpeg.image_width * across * block).div_ceil(most_across * 8),
            (jpeg.image_height * down * block).div_ceil(most_down * 8),
        );
        let scale = Scale {
            x: f64::from(across * block) / f64::from(most_across * 8),
            y: f64::from(down * block) / f64::from(most_down * 8),
        };
        let stride = component.width_in_blocks.next_multiple_of(across) as usize * MAX_BLOCK_SIDE;
        Self {
            buffer: vec![0; stride * down as usize * MAX_BLOCK_SIDE],
            stride,
            rows: (down * block) as usize,
            plane: Plane { size, samples: Vec::with_capacity(size.pixels() as usize) },
            scale,
        }
    }

    fn row_pointers(&mut self) -> Vec<*mut u8> {
        self.buffer.chunks_exact_mut(self.stride).map(<[u8]>::as_mut_ptr).collect()
    }

    fn keep(&mut self) {
        let width = self.plane.width();
        let missing = self.plane.height() - self.plane.samples.len() / width;
        for row in self.buffer.chunks_exact(self.stride).take(self.rows.min(missing)) {
            self.plane.samples.extend_from_slice(&row[..width]);
        }
    }
}

fn refusal(failure: Failure) -> Error {
    match failure.code {
        JERR_BAD_PRECISION => Error::Unsupported("a JPEG of more than 8 bits"),
        JERR_SOF_UNSUPPORTED => Error::Unsupported("a lossless or hierarchical JPEG"),
        _ => Error::Broken(failure.message),
    }
}
