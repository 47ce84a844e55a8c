//! Finding `proxy_cache_key` and its kin in their modules' private configurations.

use super::Conf;
use super::neighbours::Neighbour;
use super::pool::allocated;
use super::sys::*;

/// The offset of the complex value that `directive` sets. It is run on a new configuration, which is then
/// searched for its argument.
pub(super) fn offset(conf: &Conf, directive: &Neighbour) -> Option<usize> {
    let text = conf.pool().text(b"key");
    // SAFETY: the pool is new, and only what has been allocated from its first block is read.
    unsafe {
        let pool = allocated(ngx_create_pool(16 * 1024, (*conf.raw).log));
        let found = directive.new_conf(conf, pool).and_then(|scratch| {
            directive.set(conf, text, scratch);
            let (start, end) = (scratch.cast::<u8>(), (*pool).d.last);
            let len = (pool.cast()..end).contains(&start).then(|| end.addr() - start.addr())?;
            let offsets = 0..=len.checked_sub(size_of::<ngx_http_complex_value_t>())?;
            offsets.step_by(align_of::<ngx_http_complex_value_t>()).find(|&offset| {
                (*start.add(offset).cast::<ngx_http_complex_value_t>()).value.data == text.data
            })
        });
        ngx_destroy_pool(pool);
        found
    }
}
