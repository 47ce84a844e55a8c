//! Puts a PNG's rows in the form that is compressed: the number of a predictor, then each byte's error from it.
//!
//! The `png` crate does this too, but only on the way to a deflate whose strategy cannot be chosen.

use multiversion::multiversion;

pub struct Filter {
    pixel_bytes: usize,
    predicts: bool,
    /// Each starts with a pixel of zeros, which stands left of the picture.
    row: Vec<u8>,
    above: Vec<u8>,
    /// One for each predictor.
    lines: [Vec<u8>; 5],
}

impl Filter {
    pub fn new(pixel_bytes: usize, predicts: bool) -> Self {
        let lines = [0, 1, 2, 3, 4].map(|predictor| vec![predictor]);
        Self { pixel_bytes, predicts, row: vec![], above: vec![], lines }
    }

    /// The line for the row below the last one, with the predictor that errs least.
    pub fn line(&mut self, row: &[u8]) -> &[u8] {
        let [plain, predicted @ ..] = &mut self.lines;
        if !self.predicts {
            plain.truncate(1);
            plain.extend_from_slice(row);
            return plain;
        }
        std::mem::swap(&mut self.row, &mut self.above);
        for padded in [&mut self.row, &mut self.above] {
            padded.resize(self.pixel_bytes + row.len(), 0);
        }
        self.row[self.pixel_bytes..].copy_from_slice(row);
        predicted.iter_mut().for_each(|line| line.resize(1 + row.len(), 0));
        predict(&self.row, &self.above, predicted.each_mut().map(|line| &mut line[1..]));
        predicted.iter().rev().min_by_key(|line| error(&line[1..])).expect("there are four")
    }
}

#[multiversion(targets = "simd")]
fn predict(row: &[u8], above: &[u8], [sub, up, average, paeth]: [&mut [u8]; 4]) {
    #[inline(always)]
    fn each(errors: &mut [u8], row: &[u8], above: &[u8], predictor: impl Fn(u8, u8, u8) -> u8) {
        let pixel = row.len() - errors.len();
        let around = row.iter().zip(&above[pixel..]).zip(above);
        for ((error, byte), ((&left, &up), &corner)) in errors.iter_mut().zip(&row[pixel..]).zip(around) {
            *error = byte.wrapping_sub(predictor(left, up, corner));
        }
    }
    each(sub, row, above, |left, _, _| left);
    each(up, row, above, |_, up, _| up);
    each(average, row, above, |left, up, _| left.midpoint(up));
    each(paeth, row, above, |left, up, corner| {
        let (across, down) = (i16::from(up) - i16::from(corner), i16::from(left) - i16::from(corner));
        let [to_left, to_up, to_corner] = [across.abs(), down.abs(), (across + down).abs()];
        let other = if to_up <= to_corner { up } else { corner };
        if to_left <= to_up.min(to_corner) { left } else { other }
    });
}

#[multiversion(targets = "simd")]
fn error(errors: &[u8]) -> u32 {
    errors.iter().map(|&error| u32::from((error as i8).unsigned_abs())).sum()
}
