//! coldgate: an nginx module that gates cold cache keys and transforms images.
//!
//! Start at [`visit`], which is the life of a request. `docs/architecture.md` has the overview.

mod cluster;
mod config;
mod disk;
mod gate;
mod image;
mod meter;
mod nginx;
mod origin;
mod purge;
mod reply;
mod service;
mod variables;
mod visit;
mod worker;
