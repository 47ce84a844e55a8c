//! Reading the configuration.

use std::ffi::{CStr, OsStr, c_char, c_void};
use std::fmt::Display;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ngx::core::NGX_CONF_ERROR;

use super::Request;
use super::captures::Captures;
use super::log::{self, Level};
use super::pool::Pool;
use super::sys::*;

/// Where a directive may stand.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Context {
    Http = NGX_HTTP_MAIN_CONF,
    Location = NGX_HTTP_LOC_CONF,
    Anywhere = NGX_HTTP_MAIN_CONF | NGX_HTTP_SRV_CONF | NGX_HTTP_LOC_CONF,
}

/// How many arguments a directive takes.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Arguments {
    None = NGX_CONF_NOARGS,
    One = NGX_CONF_TAKE1,
    Many = NGX_CONF_1MORE,
}

/// A directive. `set` gets its arguments, and an error from it fails `nginx -t`.
pub struct Directive {
    pub name: &'static CStr,
    pub context: Context,
    pub arguments: Arguments,
    pub set: fn(&Conf, &[&str]) -> Result<(), String>,
}

impl Directive {
    pub(super) const fn command(&'static self) -> ngx_command_t {
        ngx_command_t {
            name: ngx_str_t { len: self.name.count_bytes(), data: self.name.as_ptr().cast_mut().cast() },
            type_: (self.context as u32 | self.arguments as u32) as _,
            set: Some(set),
            conf: 0,
            offset: 0,
            post: std::ptr::from_ref(self).cast_mut().cast(),
        }
    }
}

unsafe extern "C" fn set(cf: *mut ngx_conf_t, command: *mut ngx_command_t, _: *mut c_void) -> *mut c_char {
    // SAFETY: nginx passes the configuration being read, with the directive's words, and a command made by
    // `Directive::command`.
    let (conf, directive, words) = unsafe {
        (Conf::new(cf), &*(*command).post.cast::<Directive>(), (*(*cf).args).as_slice::<ngx_str_t>())
    };
    conf.attempt(|| {
        let words: Result<Vec<&str>, _> = words[1..].iter().map(ngx_str_t::to_str).collect();
        let result = words
            .map_err(|_| "text that is not UTF-8".into())
            .and_then(|words| (directive.set)(&conf, &words));
        result.map_err(|problem| format!("{problem} in {:?} directive in {}", directive.name, conf.place()))
    })
}

/// The configuration being read, at one block of `http`.
pub struct Conf {
    pub(super) raw: *mut ngx_conf_t,
}

impl Conf {
    /// # Safety
    /// nginx must be reading or merging the `http` block with `raw`, for as long as the result is used.
    pub(super) unsafe fn new(raw: *mut ngx_conf_t) -> Self {
        Self { raw }
    }

    pub(super) fn pool(&self) -> Pool {
        // SAFETY: the pool lives as long as the cycle.
        unsafe { Pool::new((*self.raw).pool) }
    }

    pub(super) fn block(&self) -> *mut ngx_http_conf_ctx_t {
        // SAFETY: within `http`, that is what `ctx` is.
        unsafe { (*self.raw).ctx.cast() }
    }

    /// Runs a step, and gives nginx its outcome.
    pub(super) fn attempt(&self, step: impl FnOnce() -> Result<(), String>) -> *mut c_char {
        match log::guard(step) {
            Some(Ok(())) => return std::ptr::null_mut(),
            Some(Err(problem)) => self.log(Level::Emerg, problem),
            None => {}
        }
        NGX_CONF_ERROR.cast()
    }

    /// Writes a message that `nginx -t` shows.
    pub fn log(&self, level: Level, message: impl Display) {
        // SAFETY: the configuration has a log.
        unsafe { log::write_to((*self.raw).log, level, message) }
    }

    /// The file and line being read.
    pub fn place(&self) -> String {
        // SAFETY: `http` can only stand in a file.
        unsafe { format!("{}:{}", (*(*self.raw).conf_file).file.name, (*(*self.raw).conf_file).line) }
    }

    /// A time such as `500ms` or `1m30s`, in milliseconds.
    pub fn millis(&self, word: &str) -> Option<u64> {
        // SAFETY: nginx only reads the string.
        unsafe { ngx_parse_time(&mut self.pool().text(word.as_bytes()), 0) }.try_into().ok()
    }

    /// A size such as `512k` or `1g`.
    pub fn size(&self, word: &str) -> Option<u64> {
        // SAFETY: nginx only reads the string.
        unsafe { ngx_parse_offset(&mut self.pool().text(word.as_bytes())) }.try_into().ok()
    }

    /// Reads a file, which may be named relative to the configuration's directory.
    pub fn read(&self, name: &str) -> Result<Vec<u8>, String> {
        // SAFETY: the prefix is in the cycle's pool.
        let directory = unsafe { bytes((*(*self.raw).cycle).conf_prefix) };
        let path = Path::new(OsStr::from_bytes(directory)).join(name);
        std::fs::read(&path).map_err(|error| format!("cannot read {path:?} ({error})"))
    }

    /// Text with variables.
    pub fn template(&self, word: &str) -> Option<Template> {
        let compiled = self.pool().zeroed(1);
        // SAFETY: zeroes are the default options. The text and the result are in the cycle's pool.
        unsafe {
            let mut text = self.pool().text(word.as_bytes());
            let mut compiler: ngx_http_compile_complex_value_t = std::mem::zeroed();
            (compiler.cf, compiler.value, compiler.complex_value) = (self.raw, &raw mut text, compiled);
            (ngx_http_compile_complex_value(&mut compiler) == OK).then_some(Template(compiled))
        }
    }
}

/// A time such as `30d` or `1y`, in seconds.
pub fn seconds(word: &str) -> Option<u64> {
    let mut text = ngx_str_t { len: word.len(), data: word.as_ptr().cast_mut() };
    // SAFETY: nginx only reads the string, and looks at its first byte whatever its length.
    (!word.is_empty()).then(|| unsafe { ngx_parse_time(&mut text, 1) })?.try_into().ok()
}

/// Text with variables, compiled.
#[derive(Clone, Copy)]
pub struct Template(*mut ngx_http_complex_value_t);

impl Template {
    /// Its value for a request. A `map` in it does not disturb `$1` for the directives that come after.
    pub fn evaluate<'r>(&self, request: Request<'r>) -> &'r [u8] {
        let (mut value, captures) = (ngx_str_t::empty(), Captures::of(request));
        // SAFETY: a template is kept in the configuration of the cycle that serves the request. The value is
        // in that or in the request's pool.
        unsafe {
            assert_eq!(ngx_http_complex_value(request.raw, self.0, &mut value), OK, "out of memory");
            captures.give_to(request);
            bytes(value)
        }
    }
}
