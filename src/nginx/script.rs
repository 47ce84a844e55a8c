//! Reading back what nginx has compiled a `rewrite`, or a `proxy_pass` with variables, into.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_void};

use super::sys::*;
use super::{Block, Conf};

const WORD: usize = size_of::<usize>();

/// A `rewrite` that is no redirect.
pub struct Rewrite {
    pub regex: String,
    /// The new path, with each variable as `${name}` and each capture as `${1}`.
    pub path: String,
    /// Whether it says `break`.
    pub stays: bool,
    /// Whether it is inside an `if`.
    pub is_conditional: bool,
    compiled: *const ngx_http_regex_t,
    variables: &'static [ngx_http_variable_t],
}

impl Rewrite {
    /// If it matches `path`, its groups by their numbers and names.
    pub fn captures(&self, path: &str) -> Option<BTreeMap<String, String>> {
        // SAFETY: the expression is the running configuration's, and lists `nvariables` names. nginx only reads the
        // subject, and writes no more offsets than it is told of.
        let (offsets, names) = unsafe {
            let ngx_http_regex_t { regex, ncaptures, variables, nvariables, .. } = *self.compiled;
            let mut subject = ngx_str_t { len: path.len(), data: path.as_ptr().cast_mut() };
            let mut offsets = vec![-1; 3 * (ncaptures + 1)];
            let groups = ngx_regex_exec(regex, &mut subject, offsets.as_mut_ptr(), offsets.len());
            offsets.truncate(2 * usize::try_from(groups).ok()?);
            offsets.resize(2 * (ncaptures + 1), -1);
            (offsets, (0..nvariables).map(|at| *variables.add(at)).collect::<Vec<_>>())
        };
        let group = |at: usize| {
            let text = path.as_bytes().get(offsets[at] as usize..offsets[at + 1] as usize);
            String::from_utf8_lossy(text.unwrap_or_default()).into_owned()
        };
        let named = names.iter().map(|it| (name(self.variables, it.index as _), group(it.capture)));
        Some(
            (0..offsets.len() / 2)
                .map(|number| (number.to_string(), group(2 * number)))
                .chain(named)
                .collect(),
        )
    }
}

impl Block {
    /// The `server` block that it is in.
    pub fn whole_server(self) -> Self {
        // SAFETY: the block is the running configuration's.
        Self { location: unsafe { (*self.context()).loc_conf }, ..self }
    }

    fn context(self) -> *mut ngx_http_conf_ctx_t {
        // SAFETY: the block is the running configuration's.
        unsafe { (**slot::<ngx_http_core_srv_conf_t>(self.server, &raw const ngx_http_core_module)).ctx }
    }

    pub(super) fn core(&self) -> &ngx_http_core_loc_conf_t {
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
        // codes, which are aligned to words and start with their function. A replacement's codes follow its regex's,
        // and the second word of an `if` is its length in bytes.
        unsafe {
            let modules = std::slice::from_raw_parts((*ngx_cycle).modules, (*ngx_cycle).modules_n);
            let module = modules.iter().find(|&&it| CStr::from_ptr((*it).name) == c"ngx_http_rewrite_module");
            let codes = module.map_or(&[][..], |&it| words(**slot::<*const ngx_array_t>(self.location, it)));
            let main: *mut ngx_http_core_main_conf_t =
                *slot((*self.context()).main_conf, &raw const ngx_http_core_module);
            let variables = (*main).variables.as_slice();
            let all = |code: *const ()| (0..codes.len()).filter(move |&at| codes[at] == code as usize);
            let clause = |at: usize| Some(at..at + codes.get(at + 1)? / WORD);
            let clauses: Vec<_> = all(ngx_http_script_if_code as _).filter_map(clause).collect();
            let read = |at: usize| {
                let rest = codes.get(at + size_of::<ngx_http_script_regex_code_t>() / WORD..)?;
                let code = &*codes.as_ptr().add(at).cast::<ngx_http_script_regex_code_t>();
                // Padding may hold a stale function, so the end must be there too, with or without a null after it.
                let tail = rest.get(..(code.next / WORD).checked_sub(size_of_val(code) / WORD)?)?;
                let end = ngx_http_script_regex_end_code as *const () as usize;
                let is_rewrite = tail.iter().rev().skip(1).take(2).any(|&word| word == end);
                (is_rewrite && bits(code).redirect() == 0).then(|| Rewrite {
                    regex: String::from_utf8_lossy(bytes(code.name)).into(),
                    path: text(tail, variables),
                    stays: bits(code).break_cycle() != 0,
                    is_conditional: clauses.iter().any(|clause| clause.contains(&at)),
                    compiled: code.regex,
                    variables,
                })
            };
            all(ngx_http_script_regex_start_code as _).filter_map(read).collect()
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
        Some(text(codes, (*main).variables.as_slice()))
    }
}

/// # Safety
/// `codes` must be null, or a compiled script that outlives the result.
unsafe fn words<'c>(codes: *const ngx_array_t) -> &'c [usize] {
    // SAFETY: the caller's promise. A script is an array of bytes, aligned to words.
    unsafe { codes.as_ref().map_or(&[], |it| std::slice::from_raw_parts(it.elts.cast(), it.nelts / WORD)) }
}

fn name(variables: &[ngx_http_variable_t], index: usize) -> String {
    variables.get(index).map(|it| it.name.to_string()).unwrap_or_default()
}

/// What the codes copy, up to the first that does something else.
fn text(mut codes: &[usize], variables: &[ngx_http_variable_t]) -> String {
    let mut text = Vec::new();
    while let [code, number, ref rest @ ..] = *codes {
        codes = rest;
        if code == ngx_http_script_copy_code as *const () as usize {
            text.extend(rest.iter().flat_map(|word| word.to_ne_bytes()).take(number));
            codes = rest.get(number.div_ceil(WORD)..).unwrap_or_default();
        } else if code == ngx_http_script_copy_var_code as *const () as usize {
            text.extend(format!("${{{}}}", name(variables, number)).bytes());
        } else if code == ngx_http_script_copy_capture_code as *const () as usize {
            text.extend(format!("${{{}}}", number / 2).bytes());
        } else {
            break;
        }
    }
    String::from_utf8_lossy(&text).into()
}
