//! From a file and a query string to pixels. The tests draw their own pictures.

mod alpha;
mod colour;
mod formats;
mod orientation;
mod refusals;
mod support;
