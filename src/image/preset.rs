//! `image_options`: a query with variables.

use coldgate_imaging::Grammar;
use percent_encoding::{AsciiSet, percent_encode};

use crate::nginx::{Conf, Request, Template};

/// What would let a client's text add options of its own.
const IN_VALUE: &AsciiSet = &AsciiSet::EMPTY.add(b'&');

pub struct Preset(Vec<Part>);

enum Part {
    /// As in `w=$width`.
    Option(Template),
    /// As in `$size`, which may stand for several.
    Options(Template),
}

impl Preset {
    pub fn parse(conf: &Conf, text: &str) -> Result<Self, String> {
        // What has no variable can be checked now, and not with every request.
        let constant: Vec<&str> = text.split('&').filter(|part| !part.contains('$')).collect();
        Grammar::check_preset(constant.join("&").as_bytes())?;
        let part = |text: &str| {
            let is_named = text.split('$').next().is_some_and(|start| start.contains('='));
            let template = conf.template(text).ok_or("a bad variable")?;
            Ok(if is_named { Part::Option(template) } else { Part::Options(template) })
        };
        text.split('&').map(part).collect::<Result<_, _>>().map(Self)
    }

    pub fn evaluate(&self, request: Request<'_>) -> Vec<u8> {
        let mut query = Vec::new();
        for part in &self.0 {
            match part {
                Part::Option(option) => {
                    query.extend(percent_encode(option.evaluate(request), IN_VALUE).flat_map(str::bytes));
                }
                Part::Options(options) => query.extend(options.evaluate(request)),
            }
            query.push(b'&');
        }
        query.pop();
        query
    }
}
