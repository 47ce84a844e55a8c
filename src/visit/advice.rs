//! Telling the operator, once, why a gated location stores nothing.

use super::storage::cache_control;
use crate::config::Plan;
use crate::nginx::{Answer, Exchange, Obstacle};

pub fn note_stored(plan: &Plan) {
    plan.gate.iter().for_each(|rule| rule.note_stored());
}

pub fn note_uncached(plan: &Plan, exchange: &Exchange, answer: Answer<'_>) {
    report(plan, exchange, answer, |module| format!("it has no \"{module}_cache\""));
}

pub fn note_unstored(plan: &Plan, exchange: &Exchange, answer: Answer<'_>, obstacle: Option<Obstacle>) {
    report(plan, exchange, answer, |module| explain(exchange, answer, obstacle, module));
}

fn report(plan: &Plan, exchange: &Exchange, answer: Answer<'_>, reason: impl FnOnce(&str) -> String) {
    if let Some(rule) = plan.gate.as_ref().filter(|_| matches!(answer.status, 200 | 206)) {
        rule.note_unstored(exchange.request(), || reason(&exchange.settings().module()));
    }
}

/// Why an answer is not stored, in the operator's terms. With no obstacle, the cause is its credentials.
fn explain(exchange: &Exchange, answer: Answer<'_>, obstacle: Option<Obstacle>, module: &str) -> String {
    let sent = |header| answer.headers.get(header).is_some() && !exchange.settings().ignores(header);
    let said = cache_control(answer);
    match obstacle {
        None => "requests carry Authorization and the origin does not say \"public\" \
                 (see \"limit_cold_share_authorized\")"
            .into(),
        Some(Obstacle::Unbuffered) => {
            format!("buffering is off (\"{module}_buffering\" or X-Accel-Buffering)")
        }
        Some(Obstacle::NoCacheCondition) => format!("\"{module}_no_cache\" applies"),
        Some(Obstacle::NoLifetime) => {
            format!(
                "the origin sends no Cache-Control or Expires, and \"{module}_cache_valid\" gives no lifetime"
            )
        }
        Some(Obstacle::Forbidden) if sent("Set-Cookie") => "the origin sends Set-Cookie".into(),
        Some(Obstacle::Forbidden)
            if said.is_personal() || said.no_cache || said.s_maxage.or(said.max_age) == Some(0) =>
        {
            format!("the origin sends \"Cache-Control: {said}\"")
        }
        Some(Obstacle::Forbidden) => "the origin's Expires, X-Accel-Expires or Vary forbids it".into(),
    }
}
