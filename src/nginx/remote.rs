//! Fetching from addresses that the module has chosen, whatever `proxy_pass` and `upstream` blocks say.

use std::net::IpAddr;

use super::pool::Pool;
use super::sys::*;
use super::tries::Balancer;
use super::{Conf, Exchange};

/// A server that is not the operator's.
pub struct Server<'a> {
    /// What its certificate must be for.
    pub name: &'a str,
    pub port: u16,
    pub tls: Option<Tls>,
}

/// Settings for TLS connections that verify the server and show no certificate of their own.
#[derive(Clone, Copy)]
pub struct Tls(#[cfg_attr(not(ngx_http_ssl), allow(dead_code))] *mut ngx_ssl_t);

impl Exchange {
    /// Fetches from `server`, trying its addresses in turn.
    pub fn fetch_from(&self, server: &Server<'_>, addresses: &[IpAddr]) {
        // SAFETY: the upstream is idle, and the settings are the exchange's own.
        unsafe {
            bits(self.upstream).set_ssl(server.tls.is_some().into());
            (*self.upstream).schema = literal(if server.tls.is_some() { "https://" } else { "http://" });
            #[cfg(ngx_http_ssl)]
            if let Some(Tls(context)) = server.tls {
                let conf = self.conf.get();
                ((*conf).ssl, (*conf).ssl_verify, (*conf).ssl_server_name) = (context, 1, 1);
                ((*conf).ssl_name, (*conf).ssl_certificate) = (std::ptr::null_mut(), std::ptr::null_mut());
                (*conf).ssl_session_reuse = 0;
            }
        }
        self.connect(server.name.as_bytes(), server.port, addresses);
    }

    /// As `fetch`, with the addresses of a name in `*_pass` found already.
    pub fn fetch_at(&self, addresses: &[IpAddr]) {
        let destination = self.destination();
        self.connect(destination.host, destination.port, addresses);
    }

    fn connect(&self, host: &[u8], port: u16, addresses: &[IpAddr]) {
        assert!(!addresses.is_empty());
        let pool = self.request().pool();
        let resolved = pool.zeroed::<ngx_http_upstream_resolved_t>(1);
        // SAFETY: all that is written is new in the request's pool.
        unsafe {
            ((*resolved).host, (*resolved).port) = (pool.text(host), port);
            ((*resolved).addrs, (*resolved).naddrs) = (pool.zeroed(addresses.len()), addresses.len());
            for (at, &ip) in addresses.iter().enumerate() {
                let address = (*resolved).addrs.add(at);
                ((*address).sockaddr, (*address).socklen) = socket_address(pool, ip);
            }
        }
        self.tries.balancer.set(Balancer::Addresses(resolved));
        self.fetch_again();
    }
}

/// With no port: nginx adds that.
fn socket_address(pool: Pool, ip: IpAddr) -> (*mut sockaddr, socklen_t) {
    let address = pool.zeroed::<libc::sockaddr_in6>(1);
    // SAFETY: it is new, and long enough for either family.
    let len = unsafe {
        match ip {
            IpAddr::V4(ip) => {
                let address = address.cast::<libc::sockaddr_in>();
                (*address).sin_family = libc::AF_INET as _;
                (*address).sin_addr.s_addr = u32::from_ne_bytes(ip.octets());
                size_of::<libc::sockaddr_in>()
            }
            IpAddr::V6(ip) => {
                ((*address).sin6_family, (*address).sin6_addr.s6_addr) = (libc::AF_INET6 as _, ip.octets());
                size_of::<libc::sockaddr_in6>()
            }
        }
    };
    (address.cast(), len as _)
}

impl Tls {
    /// Trusts the certificates in that file or, with no name, the system's. `Ok(None)` if this nginx has no TLS.
    #[cfg(ngx_http_ssl)]
    pub fn new(conf: &Conf, trusted: &[u8]) -> Result<Option<Self>, String> {
        /// Longer than any public chain. nginx's default of 1 is shorter than many.
        const DEPTH: ngx_int_t = 10;
        let context = conf.pool().zeroed::<ngx_ssl_t>(1);
        // SAFETY: this is how the proxy module makes its own, and it is freed with the cycle's pool.
        let is_made = unsafe {
            (*context).log = (*conf.raw).log;
            let cleanup = super::pool::allocated(ngx_pool_cleanup_add((*conf.raw).pool, 0));
            (*cleanup).handler = Some(ngx_ssl_cleanup_ctx);
            (*cleanup).data = context.cast();
            ngx_ssl_create(context, (NGX_SSL_TLSv1_2 | NGX_SSL_TLSv1_3) as _, std::ptr::null_mut()) == OK
                && ngx_ssl_trusted_certificate(conf.raw, context, &mut conf.pool().text(trusted), DEPTH) == OK
                && (!trusted.is_empty() || SSL_CTX_set_default_verify_paths((*context).ctx) == 1)
        };
        is_made.then_some(Some(Self(context))).ok_or("cannot load the trusted certificates".into())
    }

    #[cfg(not(ngx_http_ssl))]
    pub fn new(_: &Conf, _: &[u8]) -> Result<Option<Self>, String> {
        Ok(None)
    }
}
