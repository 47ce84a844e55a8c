//! Ending a transform early.

use crate::Error;

/// Asked, every few milliseconds of a transform's work, whether to give up. Asking may cost a system call.
#[derive(Clone, Copy)]
pub struct Stop<'a>(pub &'a dyn Fn() -> bool);

impl Stop<'_> {
    /// Lets a transform run to its end.
    pub const NEVER: Stop<'static> = Stop(&|| false);

    pub(crate) fn check(self) -> Result<(), Error> {
        if (self.0)() { Err(Error::Stopped) } else { Ok(()) }
    }
}
