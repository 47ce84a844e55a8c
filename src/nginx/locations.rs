//! The locations of a running server, with or without the module's directives, and what a probe makes of them.

use super::sys::*;
use super::{Block, Request};

impl Block {
    /// The locations within it that a path can choose, at any depth.
    pub fn locations(self) -> Vec<Self> {
        let (mut nodes, mut cores) = (vec![self.core().static_locations], Vec::new());
        // SAFETY: the tree and the array are the running configuration's, and the array ends with a null.
        let inner: Vec<Self> = unsafe {
            while let Some(node) = nodes.pop() {
                if !node.is_null() {
                    nodes.extend([(*node).left, (*node).right, (*node).tree]);
                    cores.extend([(*node).exact, (*node).inclusive]);
                }
            }
            let mut regex = self.core().regex_locations;
            while !regex.is_null() && !(*regex).is_null() {
                cores.push(*regex);
                regex = regex.add(1);
            }
            let cores = cores.into_iter().filter(|core| !core.is_null());
            cores.map(|core| Self { location: (*core).loc_conf, ..self }).collect()
        };
        inner.into_iter().flat_map(|block| [block].into_iter().chain(block.locations())).collect()
    }

    /// Whether its name is a regular expression.
    pub fn is_regex(self) -> bool {
        !self.core().regex.is_null()
    }

    /// Whether it says `location =`.
    pub fn is_exact(self) -> bool {
        // SAFETY: the block is the running configuration's.
        unsafe { bits(self.core()).exact_match() != 0 }
    }
}

impl Request<'_> {
    /// The value of a variable, if the configuration uses it anywhere.
    pub fn evaluate(self, name: &str) -> Option<String> {
        // SAFETY: the request is live, and the array lists the indexed variables. A value's text is in its pool.
        unsafe {
            let all = (*self.core_main_conf()).variables.as_slice::<ngx_http_variable_t>();
            let index = all.iter().position(|it| it.name.as_bytes().eq_ignore_ascii_case(name.as_bytes()))?;
            let value = ngx_http_get_flushed_variable(self.raw, index);
            (!value.is_null() && bits(value).not_found() == 0).then(|| {
                String::from_utf8_lossy(bytes(ngx_str_t { len: bits(value).len() as _, data: (*value).data }))
                    .into()
            })
        }
    }
}
