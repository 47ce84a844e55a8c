//! From a file and a query string to pixels. The tests draw their own pictures.

mod alpha;
mod colour;
mod filters;
mod formats;
mod framing;
mod orientation;
mod refusals;
mod support;
mod tones;
mod watermark;
