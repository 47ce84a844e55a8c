//! Decodes a JPEG to the planes that it stores, with no upsampling or colour conversion.

use std::marker::PhantomData;
use std::{iter, mem, ptr, slice};

use mozjpeg_sys::*;

use super::jpeg_errors::{Errors, Failure, guarded};
use crate::decode::{Decoded, Scale};
use crate::geometry::Size;
use crate::plane::Plane;
use crate::raster::{Model, Raster};
use crate::stop::Pace;
use crate::{Error, Stop};

const APP1: u8 = 0xE1;
const APP2: u8 = 0xE2;

/// The most samples that libjpeg ever makes of one side of a block.
const MAX_BLOCK_SIDE: usize = 16;

/// A JPEG whose header has been read.
pub struct Reader<'a> {
    jpeg: Box<jpeg_decompress_struct>,
    pub has_several_scans: bool,
    pub is_arithmetic: bool,
    source: PhantomData<&'a [u8]>,
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a [u8]) -> Result<Self, Error> {
        // SAFETY: libjpeg expects a zeroed struct, and zero is valid for each of its fields.
        let jpeg = Box::new(unsafe { mem::zeroed() });
        let mut reader = Self { jpeg, has_several_scans: false, is_arithmetic: false, source: PhantomData };
        let jpeg = &mut *reader.jpeg;
        jpeg.common.err = Errors::allocate();
        // SAFETY: the calls are in libjpeg's order, and `source` outlives the reader.
        (reader.has_several_scans, reader.is_arithmetic) = guarded(|| unsafe {
            jpeg_create_decompress(jpeg);
            jpeg_mem_src(jpeg, source.as_ptr(), source.len() as c_ulong);
            jpeg_save_markers(jpeg, APP1.into(), 0xFFFF);
            jpeg_save_markers(jpeg, APP2.into(), 0xFFFF);
            jpeg_read_header(jpeg, 1);
            (jpeg_has_multiple_scans(jpeg) != 0, Errors::of(&mut jpeg.common).is_arithmetic())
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

    /// The samples in all planes at `eighths`/8 of the picture's size.
    pub fn samples(&self, eighths: u32) -> u64 {
        self.components()
            .iter()
            .map(|component| Shape::new(&self.jpeg, component, eighths).size.pixels())
            .sum()
    }

    /// Decodes the picture at `eighths`/8 of its size, from 1 to 8.
    pub fn read_planes(&mut self, eighths: u32, stop: Stop<'_>) -> Result<Decoded, Error> {
        assert!((1..=8).contains(&eighths));
        let model = match self.jpeg.jpeg_color_space {
            JCS_GRAYSCALE => Model::Grey,
            JCS_YCbCr => Model::YCbCr,
            JCS_RGB => Model::Rgb,
            JCS_CMYK => Model::Cmyk,
            JCS_YCCK => Model::Ycck,
            _ => return Err(Error::Unsupported("a JPEG with unknown channels")),
        };
        (self.jpeg.scale_num, self.jpeg.scale_denom, self.jpeg.raw_data_out) = (eighths, 8, 1);
        let mut pace = Pace::new(stop);
        self.start(&mut pace)?;
        let mut bands: Vec<Band> =
            self.components().iter().map(|component| Band::new(&self.jpeg, component, eighths)).collect();

        let jpeg = &mut *self.jpeg;
        while jpeg.output_scanline < jpeg.output_height {
            let mut rows: Vec<Vec<*mut u8>> = bands.iter_mut().map(Band::row_pointers).collect();
            let mut planes: Vec<_> = rows.iter_mut().map(|rows| rows.as_mut_ptr()).collect();
            let wanted = jpeg.max_v_samp_factor as u32 * eighths;
            // SAFETY: this writes one row of blocks of each component, and every `Band` has room for
            // that at the largest block size.
            let lines = guarded(|| unsafe { jpeg_read_raw_data(jpeg, planes.as_mut_ptr(), wanted) })
                .map_err(refusal)?;
            assert!(lines > 0, "a source in memory never suspends");
            bands.iter_mut().for_each(Band::keep);
            pace.advance(pixels_in_block_row(jpeg))?;
        }
        let (planes, scales) = bands.into_iter().map(|band| (band.plane, band.scale)).unzip();
        Ok(Decoded { raster: Raster { model, planes, alpha: None }, scales })
    }

    /// The same as packed pixels, each with a sample of every component, in the file's own model.
    pub fn read_packed(&mut self, eighths: u32, stop: Stop<'_>) -> Result<Vec<u8>, Error> {
        (self.jpeg.scale_num, self.jpeg.scale_denom) = (eighths, 8);
        self.jpeg.out_color_space = self.jpeg.jpeg_color_space;
        let mut pace = Pace::new(stop);
        self.start(&mut pace)?;
        let jpeg = &mut *self.jpeg;
        let stride = jpeg.output_width as usize * jpeg.output_components as usize;
        let mut pixels = vec![0; stride * jpeg.output_height as usize];
        for row in pixels.chunks_exact_mut(stride) {
            // SAFETY: decompression has started, and `row` has room for one line.
            guarded(|| unsafe { jpeg_read_scanlines(jpeg, &mut row.as_mut_ptr(), 1) }).map_err(refusal)?;
            pace.advance(jpeg.output_width as usize)?;
        }
        Ok(pixels)
    }

    /// Starts decompression. Several scans must all be read before the first row can be made.
    fn start(&mut self, pace: &mut Pace<'_>) -> Result<(), Error> {
        let (jpeg, has_several_scans) = (&mut *self.jpeg, self.has_several_scans);
        // In this mode libjpeg leaves the reading of scans to its caller, who can then stop.
        jpeg.buffered_image = has_several_scans.into();
        // SAFETY: the header has been read, `new` set the manager, and the calls are in libjpeg's order.
        guarded(|| unsafe {
            let errors = Errors::of(&mut jpeg.common);
            (errors.decoding, errors.single_scan) = (true, !has_several_scans);
            jpeg_start_decompress(jpeg);
            if has_several_scans {
                while jpeg_input_complete(jpeg) == 0 {
                    jpeg_consume_input(jpeg);
                    pace.advance(pixels_in_block_row(jpeg))?;
                }
                let last_scan = jpeg.input_scan_number;
                jpeg_start_output(jpeg, last_scan);
            }
            Ok(())
        })
        .map_err(refusal)?
    }

    fn components(&self) -> &[jpeg_component_info] {
        // SAFETY: the header has been read, so `comp_info` has `num_components` entries.
        unsafe { slice::from_raw_parts(self.jpeg.comp_info, self.jpeg.num_components as usize) }
    }
}

fn pixels_in_block_row(jpeg: &jpeg_decompress_struct) -> usize {
    jpeg.image_width as usize * jpeg.max_v_samp_factor as usize * DCTSIZE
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

/// What one component comes out as.
struct Shape {
    /// The side of a block.
    block: u32,
    size: Size,
    scale: Scale,
}

impl Shape {
    fn new(jpeg: &jpeg_decompress_struct, component: &jpeg_component_info, eighths: u32) -> Self {
        let (across, down) = (component.h_samp_factor as u32, component.v_samp_factor as u32);
        let (most_across, most_down) = (jpeg.max_h_samp_factor as u32, jpeg.max_v_samp_factor as u32);

        // libjpeg scales a subsampled component down less, while that brings it nearer to luma in
        // both directions. The bindings hide the field that says so.
        let divides = |most: u32, samples: u32| (most * eighths).is_multiple_of(samples);
        let mut block = eighths;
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
        Self { block, size, scale }
    }
}

impl Band {
    fn new(jpeg: &jpeg_decompress_struct, component: &jpeg_component_info, eighths: u32) -> Self {
        let Shape { block, size, scale } = Shape::new(jpeg, component, eighths);
        let (across, down) = (component.h_samp_factor as u32, component.v_samp_factor as u32);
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
