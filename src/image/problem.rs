//! Why a request gets no picture, where that is no passing [`Failure`](crate::origin::Failure) of the origin.

/// A reason, in words for the client.
pub struct Problem {
    pub status: u16,
    pub text: String,
    /// Whether it is stored in place of the result for a while.
    pub is_remembered: bool,
}

impl Problem {
    pub fn new(status: u16, text: impl Into<String>) -> Self {
        Self { status, text: text.into(), is_remembered: status < 500 }
    }

    /// For an origin's 404, 410, 403 or a source of more than `max_bytes`, which is a 413.
    pub fn of_source(status: u16, max_bytes: u64) -> Self {
        match status {
            403 => Self::forbidden(),
            413 => Self::too_large(max_bytes),
            _ => Self::missing(status),
        }
    }

    pub fn missing(status: u16) -> Self {
        Self::new(status, "There is no such image.")
    }

    pub fn forbidden() -> Self {
        Self::new(403, "Access to the source image is denied.")
    }

    pub fn too_large(max_bytes: u64) -> Self {
        Self::new(413, format!("The source image is larger than {max_bytes} bytes."))
    }

    pub fn unreadable() -> Self {
        Self::new(500, "The source image could not be read.")
    }

    pub fn fleeting(self) -> Self {
        Self { is_remembered: false, ..self }
    }
}
