//! A safe face over each nginx mechanism that the module uses. All of its `unsafe` is in this folder.
//!
//! Three rules make the faces sound, and the `SAFETY` comments lean on them:
//!
//! 1. **One thread.** No type here that leads to nginx is `Send` but [`SharedBytes`] and [`CacheStore`], so all
//!    else in nginx is only called from the event loop.
//! 2. **Borrowed for a callback.** A [`Request`] or [`Exchange`] is only lent to code that nginx, or an event
//!    holding a reference count, is running for it. Its pool outlives that call, and so does all in the pool.
//! 3. **No `&mut`.** nginx calls back into the module while the module calls nginx, so nginx's structs are
//!    reached through raw pointers, a field at a time, and the module's own state is in cells.
//!
//! Running out of memory is a panic, which [`log::guard`] turns into an error at the edge to C.

#![allow(unsafe_code)]

pub mod allocator;
mod answer;
mod cache;
mod cache_file;
mod cache_zone;
mod captures;
mod conf;
mod deferred;
mod detached;
mod event;
mod exchange;
mod file;
mod filter;
mod headers;
mod inherit;
mod locations;
pub mod log;
pub mod memory_file;
mod module;
mod neighbours;
mod pool;
mod probe;
pub mod process;
mod remote;
mod request;
mod resolver;
mod route;
mod script;
mod settings;
mod shared;
mod source;
mod stored;
mod sys;
mod tries;
pub mod unmet;
mod variable;
pub mod volume;
pub mod wakeup;
mod writing;

pub use answer::{Answer, End};
pub use cache::{Cache, CacheStatus, Obstacle};
pub use cache_file::CacheFile;
pub use cache_zone::{CacheStore, release_orphan};
pub use conf::{Arguments, Conf, Context, Directive, Template, seconds};
pub use event::Event;
pub use exchange::{Exchange, Flow, Hooks};
pub use file::MappedFile;
pub use headers::Headers;
pub use module::main_conf;
pub use neighbours::{Block, Caching, Guards, Handler, Neighbours, Upstreams};
pub use probe::{Probe, Question};
pub use remote::{Server, Tls};
pub use request::{Code, Request, Url};
pub use resolver::Resolution;
pub use route::Found;
pub use script::Rewrite;
pub use shared::{SharedBytes, SharedFlag, SharedFlags, SharedWords, SharedZone};
pub use source::{ProxyPass, USER_AGENT};
pub use stored::Extent;
pub use tries::Setback;
pub use variable::Variable;
