//! From a file and a query string to pixels. The tests draw their own pictures.

mod alpha;
mod animation;
mod avif;
mod avif_output;
mod bombs;
mod colour;
mod cost;
mod filters;
mod formats;
mod framing;
mod ladder;
mod orientation;
mod png_output;
mod refusals;
mod shortcuts;
mod support;
mod tiff;
mod tones;
mod unchanged;
mod watermark;
