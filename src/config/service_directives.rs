//! The directives that give a location one of the module's own handlers.

use super::Placed;
use super::words::{Outcome, secret, store};
use crate::nginx::{Conf, Neighbours};
use crate::purge::Token;
use crate::service::Service;

pub const RIVAL: &str = "another content handler is in the same location";

pub fn serve(conf: &Conf, value: Service) -> Outcome {
    if Neighbours(conf).has_handler() {
        return Err(RIVAL.into());
    }
    Neighbours(conf).take_over();
    store(conf, &conf.location().service, Placed { value, place: conf.place() })
}

/// No message quotes the argument, which would put the token in the log.
pub fn purge(conf: &Conf, words: &[&str]) -> Outcome {
    let word =
        words[0].strip_prefix("token=").ok_or("no \"token=SECRET\" or \"token=file:PATH\" parameter")?;
    if word.starts_with('$') {
        return Err("the token cannot be a variable".into());
    }
    let token = Token::new(&secret(conf, word)?).ok_or("the token is empty, or is more than one line")?;
    serve(conf, Service::Purge(token))
}
