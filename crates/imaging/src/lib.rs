//! Image transforms for coldgate: URL options in, an encoded picture out.
//!
//! A [`Grammar`] reads a request in any dialect, and [`Query`] a native query string alone. They give
//! the options, and [`Accepted`] the client's formats. The canonical text of both belongs in a cache key.
//! [`transform`] does the work, and a [`Pool`] keeps it off an event loop.
//!
//! ```
//! use coldgate_imaging::{Accepted, Query, Settings};
//!
//! let settings = Settings::default();
//! let query = Query::parse(b"v=3&dpr=2&w=320&fit=cover")?;
//! let accepted = Accepted::parse([&b"image/webp,*/*"[..]], &settings.formats);
//!
//! assert_eq!(query.options.to_string(), "w=640");
//! assert_eq!(query.rest, b"v=3");
//! assert_eq!(accepted.to_string(), "webp");
//! # Ok::<(), coldgate_imaging::BadParameter>(())
//! ```

mod canonical;
mod codecs;
mod colour;
mod compose;
mod container;
mod decode;
mod edits;
mod encode;
mod error;
mod format;
mod framing;
mod geometry;
mod kernel;
pub mod ladder;
mod limits;
mod negotiate;
mod ops;
mod options;

mod plane;
mod pool;
mod raster;
mod recipe;
mod resize;
mod settings;
mod stop;
mod transform;
mod url;
mod watermark;

pub use error::Error;
pub use format::{Format, UnknownFormat};
pub use negotiate::Accepted;
pub use options::{Options, Position};

pub use pool::{Job, Pool};
pub use settings::{BadQuality, Effort, Quality, Settings};
pub use stop::Stop;
pub use transform::{Picture, Transform, transform};
pub use url::{
    Asked, BadParameter, Dialect, Grammar, Hosts, Link, Origin, Params, Query, Reading, Rejection, Remote,
    SigningKey, SourceParams, UnknownDialect, UnknownPosition,
};
pub use watermark::{Placement, Watermark};
