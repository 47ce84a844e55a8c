//! Liveness and readiness.

use serde_json::json;

use crate::Reply;
use crate::reply::asks_for;

/// The answer of `cold_health`. That there is one shows that the event loop turns.
///
/// Neither overload nor a failing origin fails it: taking this replica out would only load the others. With `?ready`
/// a cache that cannot be written does, since that fault is this replica's own.
pub fn health(query: &[u8], cache_unwritable: bool, open_breakers: u32) -> Reply {
    let problems = [("cache_unwritable", cache_unwritable), ("breaker_open", open_breakers > 0)];
    let problems: Vec<&str> =
        problems.into_iter().filter_map(|(name, holds)| holds.then_some(name)).collect();
    let state = if problems.is_empty() { "ok" } else { "degraded" };
    let reply = Reply::json(
        &json!({ "status": state, "live": true, "ready": !cache_unwritable, "problems": problems }),
    );
    let fails = cache_unwritable && asks_for(query, &["ready", "ready=1", "ready=true"]);
    Reply { status: if fails { 503 } else { 200 }, ..reply }
}
