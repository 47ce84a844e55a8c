//! What nginx's own modules have been told in a location, and their content handlers.

use std::ffi::{CStr, c_void};

use super::pool::allocated;
use super::sys::*;
use super::{Conf, cache_zone, module, script};

type HandlerFn = unsafe extern "C" fn(*mut ngx_http_request_t) -> ngx_int_t;

/// The content handler of one of the upstream modules: all it does is set up `r->upstream` and start it.
#[derive(Clone, Copy)]
pub struct Handler(pub(super) HandlerFn);

/// A `server` or `location` block of the configuration that holds this.
#[derive(Clone, Copy)]
pub struct Block {
    pub(super) server: *mut *mut c_void,
    pub(super) location: *mut *mut c_void,
}

impl Block {
    /// Whether both are in one `server`.
    pub fn shares_server_with(self, other: Self) -> bool {
        self.server == other.server
    }
}

/// A location's `proxy_cache` and `proxy_cache_key`, or their kin.
pub struct Caching {
    /// The [`CacheStore::id`](super::CacheStore::id). `None` if a variable names the cache.
    pub cache: Option<u64>,
    /// As it is written.
    pub key: Option<String>,
    /// Its `proxy_pass`, if that has variables.
    pub pass: Option<String>,
}

/// The upstream modules that this nginx has.
pub struct Upstreams {
    /// The handler behind `proxy_pass`.
    pub proxy: Option<Handler>,
    all: Vec<Upstream>,
}

struct Upstream {
    handler: Handler,
    module: *mut ngx_module_t,
    /// Where its configuration holds its `*_cache_key`.
    key_offset: Option<usize>,
    /// Where it holds a `proxy_pass` with variables.
    pass_offset: Option<usize>,
}

impl Upstreams {
    /// Finds them. Their handlers and configurations are private, so their directives are tried out.
    pub fn discover(conf: &Conf) -> Self {
        let find = |name: &str| {
            let pass = Neighbour::with(conf, &format!("{name}_pass"))?;
            let (lengths, handler) = pass.try_out(conf);
            let key = Neighbour::with(conf, &format!("{name}_cache_key"));
            Some(Upstream {
                handler: Handler(handler?),
                module: pass.module,
                key_offset: key.and_then(|key| key.try_out(conf).0),
                // The script for its length comes first, and then that for its value.
                pass_offset: lengths.filter(|_| name == "proxy").map(|offset| offset + size_of::<usize>()),
            })
        };
        let [proxy, others @ ..] = ["proxy", "fastcgi", "uwsgi", "scgi", "grpc"].map(find);
        Self {
            proxy: proxy.as_ref().map(|proxy| proxy.handler),
            all: proxy.into_iter().chain(others.into_iter().flatten()).collect(),
        }
    }

    fn find(&self, handler: HandlerFn) -> Option<&Upstream> {
        self.all.iter().find(|known| std::ptr::fn_addr_eq(known.handler.0, handler))
    }

    /// Whether `handler` is the one behind `proxy_pass`.
    pub fn is_proxy(&self, handler: Handler) -> bool {
        self.proxy.is_some_and(|proxy| std::ptr::fn_addr_eq(proxy.0, handler.0))
    }
}

/// Another module's directive.
struct Neighbour {
    module: *mut ngx_module_t,
    command: *mut ngx_command_t,
}

impl Neighbour {
    fn with(conf: &Conf, directive: &str) -> Option<Self> {
        // SAFETY: the cycle lists `modules_n` modules, whose commands end with a nameless one.
        unsafe {
            let cycle = (*conf.raw).cycle;
            let modules = std::slice::from_raw_parts((*cycle).modules, (*cycle).modules_n).iter().copied();
            let is_http = |module: &*mut ngx_module_t| {
                CStr::from_ptr((**module).name).to_bytes().starts_with(b"ngx_http_")
            };
            modules.filter(is_http).filter(|&module| !(*module).commands.is_null()).find_map(|module| {
                let mut commands =
                    (0..).map(|at| (*module).commands.add(at)).take_while(|&c| (*c).name.len > 0);
                let command = commands.find(|&command| (*command).name.as_bytes() == directive.as_bytes())?;
                Some(Self { module, command })
            })
        }
    }

    /// Runs it on a configuration that is thrown away. The argument is a variable, which declares no upstream.
    /// Returns the offset of the first word that it changes there, and the content handler that it sets.
    fn try_out(&self, conf: &Conf) -> (Option<usize>, Option<HandlerFn>) {
        // SAFETY: the configuration is being read, and the module is an HTTP module. Its configuration is the first
        // thing in a new pool's block or, under NGX_DEBUG_PALLOC, is from malloc. The core module gets its handler back.
        unsafe {
            let context = (*self.module).ctx.cast::<ngx_http_module_t>();
            let (Some(create), Some(set)) = ((*context).create_loc_conf, (*self.command).set) else {
                return (None, None);
            };
            let pool = allocated(ngx_create_pool(16 * 1024, (*conf.raw).log));
            let scratch = allocated(create(&mut ngx_conf_t { pool, ..*conf.raw }));
            let size = match (pool.cast()..(*pool).d.last).contains(&scratch.cast()) {
                true => (*pool).d.last.addr() - scratch.addr(),
                false => libc::malloc_usable_size(scratch),
            };
            let read =
                || std::slice::from_raw_parts(scratch.cast::<usize>(), size / size_of::<usize>()).to_vec();
            let core = Neighbours(conf).core();
            let (before, own) = (read(), (*core).handler.take());

            let mut words = [(*self.command).name, conf.pool().text(b"$host")];
            let mut args = ngx_array_t { elts: words.as_mut_ptr().cast(), nelts: 2, ..*(*conf.raw).args };
            set(&mut ngx_conf_t { args: &raw mut args, ..*conf.raw }, self.command, scratch);

            let changed = before.iter().zip(read()).position(|(old, new)| *old != new);
            ngx_destroy_pool(pool);
            (changed.map(|at| at * size_of::<usize>()), std::mem::replace(&mut (*core).handler, own))
        }
    }
}

/// The block being merged, as the other modules see it. nginx's own have merged it already.
pub struct Neighbours<'c>(pub &'c Conf);

impl Neighbours<'_> {
    fn core(&self) -> *mut ngx_http_core_loc_conf_t {
        // SAFETY: every block has one.
        unsafe { *slot((*self.0.block()).loc_conf, &raw const ngx_http_core_module) }
    }

    /// The field at the offset that a directive's command gives, or else at the start of the configuration.
    fn setting<T>(&self, directive: &str) -> Option<*const T> {
        let Neighbour { module, command } = Neighbour::with(self.0, directive)?;
        // SAFETY: the module has a configuration in every block, and the offset lies within it.
        Some(unsafe {
            (*slot::<c_void>((*self.0.block()).loc_conf, module)).byte_add((*command).offset).cast()
        })
    }

    /// The location's name, or `None` for a server.
    pub fn location(&self) -> Option<String> {
        // SAFETY: the name is in the cycle's pool.
        let name = unsafe { (*self.core()).name };
        (name.len > 0).then(|| name.to_string())
    }

    /// Whether this is an `if` or `limit_except` block, where the location's content handler may run.
    pub fn is_clause(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { bits(self.core()).noname() != 0 }
    }

    /// Whether it is `internal`.
    pub fn is_internal(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { (*self.core()).internal != 0 }
    }

    /// Whether other blocks are nested in it.
    pub fn has_inner_blocks(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { !(*self.core()).locations.is_null() }
    }

    /// Whether some directive has given it a content handler.
    pub fn has_handler(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { (*self.core()).handler.is_some() }
    }

    /// Its content handler, if that is one of `upstreams`.
    pub fn upstream_handler(&self, upstreams: &Upstreams) -> Option<Handler> {
        // SAFETY: the configuration is live.
        let own = unsafe { (*self.core()).handler }?;
        upstreams.find(own).map(|known| known.handler)
    }

    /// Makes this module's content handler the block's.
    pub fn take_over(&self) {
        // SAFETY: the configuration is live.
        unsafe { (*self.core()).handler = Some(module::content) };
    }

    /// Whether `take_over` has the last word so far.
    pub fn is_taken_over(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { (*self.core()).handler }
            .is_some_and(|own| std::ptr::fn_addr_eq(own, module::content as HandlerFn))
    }

    /// The block itself.
    pub fn block(&self) -> Block {
        // SAFETY: the configuration is live.
        unsafe { Block { server: (*self.0.block()).srv_conf, location: (*self.0.block()).loc_conf } }
    }

    /// Its server's `server_name`, with `None` for a regular expression.
    pub fn server_names(&self) -> Vec<Option<String>> {
        // SAFETY: the names last while the configuration is read.
        unsafe {
            let server: *mut ngx_http_core_srv_conf_t =
                *slot((*self.0.block()).srv_conf, &raw const ngx_http_core_module);
            let names = (*server).server_names.as_slice::<ngx_http_server_name_t>();
            names.iter().map(|name| name.regex.is_null().then(|| name.name.to_string())).collect()
        }
    }

    /// How `handler` caches here, if it does.
    pub fn caching(&self, upstreams: &Upstreams, handler: Handler) -> Option<Caching> {
        let Upstream { module, key_offset, pass_offset, .. } = upstreams.find(handler.0)?;
        // SAFETY: such a module's configuration starts with its upstream's, and has a complex value at the offset.
        unsafe {
            let own = *slot::<ngx_http_upstream_conf_t>((*self.0.block()).loc_conf, *module);
            let key = (*own.byte_add((*key_offset)?).cast::<ngx_http_complex_value_t>()).value;
            (bits(own).cache() == 1).then(|| Caching {
                cache: (*own).cache_zone.as_ref().map(|zone| cache_zone::id_of(bytes(zone.shm.name))),
                key: (!key.data.is_null()).then(|| key.to_string()),
                pass: pass_offset.and_then(|offset| script::pass(self.0, own.cast(), offset)),
            })
        }
    }

    /// Whether `proxy_cache` names a cache.
    pub fn has_proxy_cache(&self) -> bool {
        // SAFETY: the configuration is live.
        self.proxy().is_some_and(|proxy| unsafe { bits(proxy).cache() } == 1)
    }

    /// Whether `proxy_store` is on.
    pub fn has_proxy_store(&self) -> bool {
        // SAFETY: the configuration is live.
        self.proxy().is_some_and(|proxy| unsafe { bits(proxy).store() } == 1)
    }

    fn proxy(&self) -> Option<&ngx_http_upstream_conf_t> {
        // SAFETY: the proxy module's configuration starts with its upstream's.
        self.setting::<ngx_http_upstream_conf_t>("proxy_pass").map(|proxy| unsafe { &*proxy })
    }

    /// Whether `proxy_http_version` is 2.
    pub fn proxies_http2(&self) -> bool {
        let version = self.setting::<ngx_uint_t>("proxy_http_version");
        // SAFETY: the directive sets an enum slot.
        version.is_some_and(|version| unsafe { *version } >= NGX_HTTP_VERSION_20 as _)
    }

    /// A test of whether `slice` is on, for when all blocks have been merged: that module's turn is later.
    pub fn slices(&self) -> impl Fn(&Conf) -> bool + use<> {
        let size = self.setting::<usize>("slice");
        // SAFETY: the directive sets a size slot, in the pool of the configuration, which is still being read.
        move |_| size.is_some_and(|size| unsafe { *size } > 0)
    }

    /// Whether the location is chosen by a prefix, or an exact path, which is then its name.
    pub fn is_chosen_by_name(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { (*self.core()).regex.is_null() && bits(self.core()).named() == 0 }
    }

    /// Whether it is `location = /path`.
    pub fn is_exact(&self) -> bool {
        // SAFETY: the configuration is live.
        unsafe { bits(self.core()).exact_match() != 0 }
    }

    /// Whether `resolver` names a server.
    pub fn has_resolver(&self) -> bool {
        // SAFETY: the core module gives every block a resolver, if only one with no servers.
        unsafe { (*(*self.core()).resolver).connections.nelts > 0 }
    }

    /// `proxy_ssl_trusted_certificate`, or nothing.
    pub fn trusted_certificate(&self) -> Vec<u8> {
        // SAFETY: the directive sets a string slot.
        self.setting("proxy_ssl_trusted_certificate").map_or(&[][..], |file| unsafe { bytes(*file) }).to_vec()
    }

    /// What guards it.
    pub fn guards(&self) -> Guards {
        // SAFETY: the first two set complex value slots. The configuration of `auth_request` starts with its
        // URI, and that of `deny` is three arrays of rules, each of which may be null.
        unsafe {
            let text = |directive| {
                let value = self.setting::<*const ngx_http_complex_value_t>(directive)?;
                Some(bytes((*value).as_ref()?.value).to_vec())
            };
            let rules =
                self.setting::<[*const ngx_array_t; 3]>("deny").map_or([std::ptr::null(); 3], |all| *all);
            let rules = rules.into_iter().filter_map(|rules| rules.as_ref());
            let rules = rules.flat_map(|rules| {
                bytes(ngx_str_t { data: rules.elts.cast(), len: rules.nelts * rules.size })
            });
            let unless_empty = |text: Vec<u8>| Some(text).filter(|text| !text.is_empty());
            Guards {
                user_file: text("auth_basic")
                    .filter(|realm| realm != b"off")
                    .map(|_| text("auth_basic_user_file").unwrap_or_default()),
                request: self.setting("auth_request").and_then(|uri| unless_empty(bytes(*uri).to_vec())),
                addresses: unless_empty(rules.copied().collect()),
            }
        }
    }
}

/// A location's `auth_basic`, `auth_request`, and `allow` and `deny`, in a form that can be compared.
#[derive(Clone)]
pub struct Guards {
    user_file: Option<Vec<u8>>,
    request: Option<Vec<u8>>,
    addresses: Option<Vec<u8>>,
}

impl Guards {
    /// Whether they tell one user from another.
    pub fn authenticate(&self) -> bool {
        self.user_file.is_some() || self.request.is_some()
    }

    /// Whether each of `other` is among these.
    pub fn include(&self, other: &Self) -> bool {
        [
            (&self.user_file, &other.user_file),
            (&self.request, &other.request),
            (&self.addresses, &other.addresses),
        ]
        .into_iter()
        .all(|(own, other)| other.is_none() || own == other)
    }
}
