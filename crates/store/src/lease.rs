//! One replica at a time makes a result, and the others are told when it has.
//!
//! A lease's key holds a word and its owner's token: `held`, and afterwards for a while `stored` or `unshared`.
//! A lease only saves work. Losing one, as when Valkey restarts, costs a second transform and nothing else.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::thread;
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, Sender};
use redis::{FromRedisValue, RedisResult, Script, ToRedisArgs};

use crate::store::Engine;
use crate::valkey::{PREFIX, Valkey};
use crate::{Name, Operation, Store};

/// It must outlast the wait for a slot, between a look and a try.
const STORED_FOR: Duration = Duration::from_secs(120);

/// For this long, requests for a result that could not be shared do not wait for each other.
const UNSHARED_FOR: Duration = Duration::from_secs(5);

/// A connection that only listens would never learn that its server has gone.
const PING_EVERY: Duration = Duration::from_secs(10);
const RECONNECT_AFTER: Duration = Duration::from_secs(1);

/// Whoever finds it held is entered among those to tell, in the same step, so that no news is missed.
static LOOK: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local value = redis.call('GET', KEYS[1]) or ''
        if value:sub(1, 5) == 'held ' then
            redis.call('SADD', KEYS[2], ARGV[1])
            redis.call('EXPIRE', KEYS[2], 120)
        end
        return {value, redis.call('PTTL', KEYS[1])}",
    )
});

/// Sets it if it is free, its owner's already, or as it was when last looked at. This also renews it.
static TAKE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "local value = redis.call('GET', KEYS[1])
        if value and value ~= ARGV[1] and value ~= ARGV[2] then return 0 end
        redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[3])
        return 1",
    )
});

static RELEASE: LazyLock<Script> = LazyLock::new(|| {
    Script::new(
        "if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
        redis.call('DEL', KEYS[1])
        if ARGV[2] ~= '' then redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
        for _, inbox in ipairs(redis.call('SMEMBERS', KEYS[2])) do redis.call('PUBLISH', inbox, ARGV[4]) end
        return redis.call('DEL', KEYS[2])",
    )
});

/// The leases of one process on one server. [`Self::keep`] and [`Self::listen`] each need a thread.
pub struct Leases {
    store: Arc<Store>,
    ttl: Duration,
    changes: (Sender<Change>, Receiver<Change>),
}

/// What a look at a lease shows.
#[derive(Debug, PartialEq, Eq)]
pub enum Sight {
    /// Another has it, for this long unless it is renewed.
    Held(Duration),
    /// It may be tried for.
    Free(Mark),
    /// There is no point in one: the last result could not be shared, or the server does not answer.
    Needless,
}

/// What a free lease's key held. If that changes before the try, the result may have been stored meanwhile.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark(String);

/// How the work under a lease ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The others will find the result.
    Stored,
    /// They should each make their own.
    Unshared,
    /// One of them should take over.
    Abandoned,
}

/// A lease that is renewed until it is dropped. Dropping it does not block.
pub struct Lease {
    name: Name,
    token: String,
    /// What the others will be told.
    pub outcome: Outcome,
    changes: Sender<Change>,
}

enum Change {
    Taken(Name, String),
    Ended(Name, String, Outcome),
    Flush(Sender<()>),
}

pub(crate) fn token() -> String {
    let mut bytes = [0; 16];
    getrandom::getrandom(&mut bytes).expect("the kernel gives random bytes");
    hex::encode(bytes)
}

/// The channel on which this process hears its news.
static INBOX: LazyLock<String> = LazyLock::new(|| format!("{PREFIX}inbox/{}", token()));

impl Leases {
    /// `None` unless the store is Valkey.
    pub fn new(store: Arc<Store>, ttl: Duration) -> Option<Self> {
        let is_valkey = matches!(store.address.engine, Engine::Valkey(_));
        is_valkey.then(|| Self { store, ttl, changes: crossbeam_channel::unbounded() })
    }

    /// Their server.
    pub fn store(&self) -> &Arc<Store> {
        &self.store
    }

    /// If it is held, [`Self::listen`] will hear of its release.
    pub fn look(&self, name: &Name) -> Sight {
        match self.run::<(String, i64)>(&LOOK, name, &*INBOX) {
            Some((value, left)) if value.starts_with("held ") => {
                Sight::Held(u64::try_from(left).map_or(self.ttl, Duration::from_millis))
            }
            Some((value, _)) if !value.starts_with("unshared ") => Sight::Free(Mark(value)),
            _ => Sight::Needless,
        }
    }

    /// `Some(None)` if another has come first. `None` if the server does not answer.
    pub fn take(&self, name: &Name, mark: &Mark) -> Option<Option<Lease>> {
        let token = token();
        Some(self.set(name, &token, &mark.0)?.then(|| {
            let _ = self.changes.0.send(Change::Taken(name.clone(), token.clone()));
            Lease { name: name.clone(), token, outcome: Outcome::Abandoned, changes: self.changes.0.clone() }
        }))
    }

    /// Renews and releases, for ever.
    pub fn keep(&self) {
        let mut due: BTreeMap<(Name, String), Instant> = BTreeMap::new();
        let next = || Instant::now() + self.ttl / 3;
        loop {
            let changes = &self.changes.1;
            match due.values().min().map_or_else(|| changes.recv().ok(), |&at| changes.recv_deadline(at).ok())
            {
                Some(Change::Taken(name, token)) => drop(due.insert((name, token), next())),
                Some(Change::Ended(name, token, outcome)) => {
                    self.release(&name, &token, outcome);
                    due.remove(&(name, token));
                }
                Some(Change::Flush(done)) => drop(done),
                None => {}
            }
            for ((name, token), at) in due.iter_mut().filter(|(_, at)| **at <= Instant::now()) {
                *at = next();
                self.set(name, token, "");
            }
        }
    }

    /// Waits, at most until `deadline`, for the leases that have been dropped to be released.
    pub fn flush(&self, deadline: Instant) {
        let (done, wait) = crossbeam_channel::bounded(0);
        let _ = self.changes.0.send(Change::Flush(done));
        let _ = wait.recv_deadline(deadline);
    }

    /// Tells of each release that a [`Self::look`] has asked about, for ever. News may be lost while the server is away.
    pub fn listen(&self, tell: impl Fn(Name)) {
        let listen = || -> RedisResult<()> {
            let mut connection = self.valkey().connect()?;
            let mut channel = connection.as_pubsub();
            channel.subscribe(&*INBOX)?;
            channel.set_read_timeout(Some(PING_EVERY))?;
            loop {
                match channel.get_message() {
                    Ok(message) => tell(Name(message.get_payload()?)),
                    Err(error) if error.is_timeout() => channel.ping::<()>()?,
                    Err(error) => return Err(error),
                }
            }
        };
        loop {
            // The requests that find the server gone report that.
            let _ = listen();
            thread::sleep(RECONNECT_AFTER);
        }
    }

    fn set(&self, name: &Name, token: &str, mark: &str) -> Option<bool> {
        self.run(&TAKE, name, (format!("held {token}"), mark, self.ttl.as_millis() as u64))
    }

    fn release(&self, name: &Name, token: &str, outcome: Outcome) {
        let (mark, time) = match outcome {
            Outcome::Stored => (format!("stored {token}"), STORED_FOR),
            Outcome::Unshared => (format!("unshared {token}"), UNSHARED_FOR),
            Outcome::Abandoned => (String::new(), Duration::ZERO),
        };
        self.run::<()>(&RELEASE, name, (format!("held {token}"), mark, time.as_millis() as u64, &name.0));
    }

    fn run<T: FromRedisValue>(&self, script: &Script, name: &Name, arguments: impl ToRedisArgs) -> Option<T> {
        let mut call = script.prepare_invoke();
        call.key(["lease", "waiters"].map(|kind| format!("{PREFIX}{kind}/{{{}}}", name.0)).as_slice())
            .arg(arguments);
        self.store.attempt(Operation::Lease, || self.valkey().run(|connection| call.invoke(connection)))
    }

    fn valkey(&self) -> &Valkey {
        let Engine::Valkey(valkey) = &self.store.address.engine else { unreachable!("`new` has seen to it") };
        valkey
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let _ = self.changes.send(Change::Ended(self.name.clone(), self.token.clone(), self.outcome));
    }
}
