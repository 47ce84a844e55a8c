//! Ending a transform early.

use crate::Error;

/// Asked, about every millisecond of a transform's work, whether to give up. Asking may cost a system call.
#[derive(Clone, Copy)]
pub struct Stop<'a>(pub &'a dyn Fn() -> bool);

impl Stop<'_> {
    /// Lets a transform run to its end.
    pub const NEVER: Stop<'static> = Stop(&|| false);

    pub(crate) fn check(self) -> Result<(), Error> {
        if (self.0)() { Err(Error::Stopped) } else { Ok(()) }
    }
}

/// Asks a [`Stop`] on behalf of a loop whose steps are too short to ask after each.
pub(crate) struct Pace<'a> {
    stop: Stop<'a>,
    done: usize,
}

impl<'a> Pace<'a> {
    /// The quicker steps take a fifth of a millisecond for this many, and the slower codecs a few.
    pub const PIXELS: usize = 1 << 17;

    pub fn new(stop: Stop<'a>) -> Self {
        Self { stop, done: 0 }
    }

    pub fn advance(&mut self, pixels: usize) -> Result<(), Error> {
        self.done += pixels;
        if self.done < Self::PIXELS {
            return Ok(());
        }
        self.done = 0;
        self.stop.check()
    }
}
