//! Reading back what nginx has compiled a `rewrite`, or a `proxy_pass` with variables, into.

use std::ffi::{CStr, c_void};

use super::sys::*;
use super::{Block, Conf};

const WORD: usize = size_of::<usize>();

/// A `rewrite` that is no redirect.
pub struct Rewrite {
    pub regex: String,
    /// The new path, with each variable as `${}` and each capture as `${1}`.
    pub path: String,
    /// Whether it says `break`.
    pub stays: bool,
}

impl Block {
    /// The `server` block that it is in.
    pub fn whole_server(self) -> Self {
        // SAFETY: the block is the running configuration's.
        unsafe {
            let core: *mut ngx_http_core_srv_conf_t = *slot(self.server, &raw const ngx_http_core_module);
            Self { location: (*(*core).ctx).loc_conf, ..self }
        }
    }

    fn core(&self) -> &ngx_http_core_loc_conf_t {
        // SAFETY: every block has one, which lasts as long as the configuration.
        unsafe { &**slot(self.location, &raw const ngx_http_core_module) }
    }

    /// That of its location. An `if` has the same.
    pub fn name(self) -> String {
        // SAFETY: the name is in the cycle's pool.
        String::from_utf8_lossy(unsafe { bytes(self.core().name) }).into()
    }

    /// Its `root` or `alias`, as it is written.
    pub fn root(self) -> String {
        // SAFETY: the text is in the cycle's pool.
        String::from_utf8_lossy(unsafe { bytes(self.core().root) }).into()
    }

    /// Its own, and those in its `if` blocks.
    pub fn rewrites(self) -> Vec<Rewrite> {
        // SAFETY: the running cycle lists `modules_n` modules. The rewrite module's configuration starts with its
        // codes, which are aligned to words and start with their function. A replacement's codes follow its regex's.
        unsafe {
            let modules = std::slice::from_raw_parts((*ngx_cycle).modules, (*ngx_cycle).modules_n);
            let module = modules.iter().find(|&&it| CStr::from_ptr((*it).name) == c"ngx_http_rewrite_module");
            let codes = module.map_or(&[][..], |&it| words(**slot::<*const ngx_array_t>(self.location, it)));
            let starts = (0..codes.len())
                .filter(|&at| codes[at] == ngx_http_script_regex_start_code as *const () as usize);
            let read = |at: usize| {
                let rest = codes.get(at + size_of::<ngx_http_script_regex_code_t>() / WORD..)?;
                let code = &*codes.as_ptr().add(at).cast::<ngx_http_script_regex_code_t>();
                (code.test() == 0 && code.redirect() == 0).then(|| Rewrite {
                    regex: String::from_utf8_lossy(bytes(code.name)).into(),
                    path: text(rest, |_| String::new()),
                    stays: code.break_cycle() != 0,
                })
            };
            starts.filter_map(read).collect()
        }
    }
}

/// A `*_pass` with each variable as `${name}`, if it has any.
///
/// # Safety
/// `own` must be the configuration of the module that `offset` is from.
pub(super) unsafe fn pass(conf: &Conf, own: *const c_void, offset: usize) -> Option<String> {
    // SAFETY: the caller's promise, and the configuration is being read.
    unsafe {
        let main: *mut ngx_http_core_main_conf_t =
            *slot((*conf.block()).main_conf, &raw const ngx_http_core_module);
        let codes = Some(words(*own.byte_add(offset).cast())).filter(|codes| !codes.is_empty())?;
        let variables = (*main).variables.as_slice::<ngx_http_variable_t>();
        Some(text(codes, |index| variables.get(index).map(|it| it.name.to_string()).unwrap_or_default()))
    }
}

/// # Safety
/// `codes` must be null, or a compiled script that outlives the result.
unsafe fn words<'c>(codes: *const ngx_array_t) -> &'c [usize] {
    // SAFETY: the caller's promise. A script is an array of bytes, aligned to words.
    unsafe { codes.as_ref().map_or(&[], |it| std::slice::from_raw_parts(it.elts.cast(), it.nelts / WORD)) }
}

/// What the codes copy, up to the first that does something else.
fn text(mut codes: &[usize], name: impl Fn(usize) -> String) -> String {
    let mut text = Vec::new();
    while let [code, number, ref rest @ ..] = *codes {
        codes = rest;
        if code == ngx_http_script_copy_code as *const () as usize {
            text.extend(rest.iter().flat_map(|word| word.to_ne_bytes()).take(number));
            codes = rest.get(number.div_ceil(WORD)..).unwrap_or_default();
        } else if code == ngx_http_script_copy_var_code as *const () as usize {
            text.extend(format!("${{{}}}", name(number)).bytes());
        } else if code == ngx_http_script_copy_capture_code as *const () as usize {
            text.extend(format!("${{{}}}", number / 2).bytes());
        } else {
            break;
        }
    }
    String::from_utf8_lossy(&text).into()
}
