//! coldgate: an nginx module that gates cold cache keys and transforms images.
//!
//! Start at [`visit`], which is the life of a request. `docs/architecture.md` has the overview.

mod config;
mod gate;
mod image;
mod nginx;
mod origin;
mod reply;
mod variables;
mod visit;
mod worker;
