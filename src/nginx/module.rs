//! What nginx loads: the module's struct and its callbacks. Only this file names the safe side.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use ngx::http::HttpModuleConfExt;

use super::log::{self, Level};
use super::sys::*;
use super::{Conf, Request, filter, process, variable, wakeup};
use crate::config::{self, DIRECTIVES, LocationConf, MainConf};
use crate::{reply, service, variables, visit, worker};

static mut COMMANDS: [ngx_command_t; DIRECTIVES.len() + 1] = {
    let mut commands = [ngx_command_t::empty(); DIRECTIVES.len() + 1];
    let mut at = 0;
    while at < DIRECTIVES.len() {
        commands[at] = DIRECTIVES[at].command();
        at += 1;
    }
    commands
};

static CONTEXT: ngx_http_module_t = ngx_http_module_t {
    preconfiguration: Some(preconfiguration),
    postconfiguration: Some(postconfiguration),
    create_main_conf: Some(create::<MainConf>),
    init_main_conf: Some(init_main_conf),
    create_srv_conf: None,
    merge_srv_conf: None,
    create_loc_conf: Some(create::<LocationConf>),
    merge_loc_conf: Some(merge_loc_conf),
};

#[unsafe(export_name = "ngx_http_coldgate_module")]
static mut MODULE: ngx_module_t = ngx_module_t {
    ctx: (&raw const CONTEXT).cast_mut().cast(),
    commands: (&raw mut COMMANDS).cast(),
    type_: NGX_HTTP_MODULE as _,
    init_process: Some(init_process),
    exit_process: Some(exit_process),
    ..ngx_module_t::default()
};

#[cfg(feature = "module-list")]
mod list {
    use std::ptr::null;

    use super::{MODULE, c_char, ngx_module_t};

    const NAME: *const c_char = c"ngx_http_coldgate_module".as_ptr();

    #[unsafe(export_name = "ngx_modules")]
    static mut MODULES: [*const ngx_module_t; 2] = [&raw const MODULE, null()];

    #[unsafe(export_name = "ngx_module_names")]
    static mut NAMES: [*const c_char; 2] = [NAME, null()];

    /// The filters must run after `expires` and `add_header`, to have the last word on what may be cached, and
    /// before any filter that rewrites a body. `config` says the same.
    #[unsafe(export_name = "ngx_module_order")]
    static mut ORDER: [*const c_char; 3] = [NAME, c"ngx_http_headers_filter_module".as_ptr(), null()];
}

pub(super) fn this() -> *mut ngx_module_t {
    &raw mut MODULE
}

/// The running configuration, if it has an `http` block.
pub fn main_conf() -> Option<&'static MainConf> {
    // SAFETY: `create` made the value, and a worker never drops it.
    unsafe { Some((*ngx_cycle).http_main_conf_unchecked(&*this())?.as_ref()) }
}

impl Conf {
    /// The module's settings for all of `http`.
    pub fn main(&self) -> &MainConf {
        // SAFETY: `create` made the value, and it is only ever shared.
        unsafe { &**slot((*self.block()).main_conf, this()) }
    }

    /// The module's settings for this block.
    pub fn location(&self) -> &LocationConf {
        // SAFETY: as in `main`.
        unsafe { &**slot((*self.block()).loc_conf, this()) }
    }
}

impl Request<'_> {
    /// The module's settings for the request's present location.
    pub fn location(self) -> &'static LocationConf {
        // SAFETY: as in `main_conf`.
        unsafe { &**slot((*self.raw).loc_conf, this()) }
    }
}

unsafe extern "C" fn create<T: Default>(cf: *mut ngx_conf_t) -> *mut c_void {
    // SAFETY: nginx is reading `http`.
    let conf = unsafe { Conf::new(cf) };
    let make = || {
        let value = Box::into_raw(Box::<T>::default());
        conf.pool().keep(value, destroy::<T>);
        value.cast()
    };
    log::guard(make).unwrap_or(null_mut())
}

/// Only for a configuration that has been refused or replaced. A worker's threads use its own to the last.
unsafe extern "C" fn destroy<T>(value: *mut c_void) {
    if !process::is_ending() {
        // SAFETY: `create` left a box's pointer there, and a pool is destroyed once.
        log::guard(|| drop(unsafe { Box::from_raw(*value.cast::<*mut T>()) }));
    }
}

unsafe extern "C" fn preconfiguration(cf: *mut ngx_conf_t) -> ngx_int_t {
    // SAFETY: nginx is reading `http`.
    log::guard(|| variables::ALL.iter().for_each(|each| unsafe { variable::define(cf, each) }))
        .map_or(ERROR, |()| OK)
}

unsafe extern "C" fn init_main_conf(cf: *mut ngx_conf_t, _: *mut c_void) -> *mut c_char {
    // SAFETY: nginx has read `http` and is about to merge it.
    let conf = unsafe { Conf::new(cf) };
    conf.attempt(|| config::prepare(&conf))
}

unsafe extern "C" fn merge_loc_conf(cf: *mut ngx_conf_t, parent: *mut c_void, _: *mut c_void) -> *mut c_char {
    // SAFETY: nginx is merging the block that `cf` points to, and `create` made its parent's value.
    let (conf, parent) = unsafe { (Conf::new(cf), &*parent.cast::<LocationConf>()) };
    conf.attempt(|| config::merge(&conf, parent))
}

unsafe extern "C" fn postconfiguration(cf: *mut ngx_conf_t) -> ngx_int_t {
    // SAFETY: nginx has merged `http`.
    let conf = unsafe { Conf::new(cf) };
    if conf.main().is_used() {
        // SAFETY: this is when nginx builds its filter chains.
        unsafe { filter::install(reply::guard_errors) };
    }
    if conf.attempt(|| config::finish(&conf)).is_null() { OK } else { ERROR }
}

unsafe extern "C" fn init_process(_: *mut ngx_cycle_t) -> ngx_int_t {
    // SAFETY: nginx sets it once, after the fork. The cache manager and loader come here too.
    let is_worker = matches!(unsafe { ngx_process } as u32, NGX_PROCESS_WORKER | NGX_PROCESS_SINGLE);
    let Some(main) = main_conf().filter(|_| is_worker) else { return OK };
    let started = log::guard(|| {
        worker::start(main)
            .and_then(|()| service::start(main))
            .and_then(|()| crate::cluster::start(main))
            .inspect_err(|error| log::write(Level::Emerg, format_args!("coldgate cannot start: {error}")))
    });
    if matches!(started, Some(Ok(()))) { OK } else { ERROR }
}

unsafe extern "C" fn exit_process(_: *mut ngx_cycle_t) {
    log::guard(worker::stop);
    wakeup::write();
}

pub(super) unsafe extern "C" fn content(r: *mut ngx_http_request_t) -> ngx_int_t {
    // SAFETY: nginx holds the request until its content handler has returned.
    let request = unsafe { Request::new(r) };
    let serve = || request.location().service().map_or_else(|| visit::begin(request), |it| it.serve(request));
    log::guard(serve).map_or(ERROR, |code| code.0)
}
