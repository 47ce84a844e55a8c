//! Liveness and readiness.

use serde_json::json;

use crate::reply::asks_for;
use crate::{Reply, Stores};

/// The answer of `cold_health`. That there is one shows that the event loop turns.
///
/// Neither overload nor a failing origin or store fails it: taking this replica out would only load the others. With
/// `?ready` a fault of this replica's own does: a cache that cannot be written, or that may hold what has been purged.
pub fn health(query: &[u8], cache_unwritable: bool, open_breakers: u32, stores: &Stores) -> Reply {
    let problems = [
        ("cache_unwritable", cache_unwritable),
        ("catching_up", stores.is_catching_up),
        ("breaker_open", open_breakers > 0),
    ];
    let problems = problems.into_iter().filter(|(_, holds)| *holds).map(|(name, _)| name.into());
    let problems: Vec<String> = problems.chain(stores.problems()).collect();
    let (state, is_ready) =
        (if problems.is_empty() { "ok" } else { "degraded" }, !cache_unwritable && !stores.is_catching_up);
    let reply =
        Reply::json(&json!({ "status": state, "live": true, "ready": is_ready, "problems": problems }));
    let fails = !is_ready && asks_for(query, &["ready", "ready=1", "ready=true"]);
    Reply { status: if fails { 503 } else { 200 }, ..reply }
}
