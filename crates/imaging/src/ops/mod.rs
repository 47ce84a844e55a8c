//! The operations on pixels. [`Recipe`](crate::recipe::Recipe) fixes their order.
//!
//! The work for a pixel is bounded whatever the parameters are. Inner loops are plain ones, which
//! `multiversion` compiles once for each set of vector instructions and chooses among at run time.

pub mod blur;
pub mod interest;
pub mod lab;
pub mod median;

pub mod rotate;
pub mod sharpen;
pub mod tone;
pub mod trim;
pub mod weighted;

use crate::{Error, Stop};

/// The samples that an operation goes through between two questions to its [`Stop`].
const PACE: usize = 1 << 19;

/// Asks `stop` at row 0, and then every few milliseconds' worth of rows of this `width`.
fn check_row(stop: Stop<'_>, row: usize, width: usize) -> Result<(), Error> {
    if row.is_multiple_of(PACE.div_ceil(width)) { stop.check() } else { Ok(()) }
}
