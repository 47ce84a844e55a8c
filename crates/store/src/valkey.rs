//! Valkey, Redis and Dragonfly.

use std::sync::Mutex;
use std::time::Duration;

use redis::io::tcp::TcpSettings;
use redis::{
    Client, Cmd, Connection, FromRedisValue, IntoConnectionInfo, RedisError, RedisResult, TlsCertificates,
    cmd,
};
use url::Url;

use crate::store::{Answer, Engine, Failure, Objects, locked};
use crate::{Address, Extras};

const TIMEOUT: Duration = Duration::from_millis(500);

/// Starts every key.
pub const PREFIX: &str = "coldgate:";
const PURGES: &str = "coldgate:purges";

pub struct Valkey {
    client: Client,
    timeout: Duration,
    idle: Mutex<Vec<Connection>>,
}

pub fn address(url: Url, extras: Extras<'_>) -> Result<Address, String> {
    let is_tls = url.scheme().ends_with("ss") || url.scheme() == "valkeys";
    let info = url.into_connection_info().map_err(|error| error.to_string())?;
    let mut settings = info.redis_settings().clone().set_skip_set_lib_name();
    if let Some(text) = &extras.credentials {
        settings = match text.split_whitespace().collect::<Vec<_>>()[..] {
            [password] => settings.set_password(password),
            [user, password] => settings.set_username(user).set_password(password),
            _ => return Err("the credentials must be a password, or a user and a password".into()),
        };
    }
    let label = format!("redis{}://{}/{}", if is_tls { "s" } else { "" }, info.addr(), settings.db());
    let info = info.set_redis_settings(settings).set_tcp_settings(TcpSettings::default().set_nodelay(true));
    let client = match extras.ca {
        None => Client::open(info),
        root_cert => Client::build_with_tls(info, TlsCertificates { client_tls: None, root_cert }),
    };
    let (client, timeout) = (client.map_err(|error| error.to_string())?, extras.timeout.unwrap_or(TIMEOUT));
    let engine = Engine::Valkey(Valkey { client, timeout, idle: Mutex::default() });
    Ok(Address { engine, label, timeout, warning: None })
}

impl From<RedisError> for Failure {
    fn from(error: RedisError) -> Self {
        let reason = if error.is_timeout() { "it timed out".into() } else { error.to_string() };
        Self { reason, is_refusal: error.code().is_some() }
    }
}

impl Valkey {
    pub fn connect(&self) -> RedisResult<Connection> {
        let connection = self.client.get_connection_with_timeout(self.timeout)?;
        connection.set_read_timeout(Some(self.timeout))?;
        connection.set_write_timeout(Some(self.timeout))?;
        Ok(connection)
    }

    /// `work` must be safe to repeat. A connection that has failed is never used again: its answer may yet come,
    /// or its server may have become a replica.
    pub fn run<T>(&self, work: impl Fn(&mut Connection) -> RedisResult<T>) -> Answer<T> {
        let on = |mut connection| work(&mut connection).inspect(|_| locked(&self.idle).push(connection));
        let kept = locked(&self.idle).pop();
        let result = match kept.map(on) {
            // The server has restarted, or closes idle connections.
            Some(Err(error)) if error.is_io_error() && !error.is_timeout() => self.connect().and_then(on),
            None => self.connect().and_then(on),
            Some(result) => result,
        };
        Ok(result.inspect_err(|_| locked(&self.idle).clear())?)
    }

    fn ask<T: FromRedisValue>(&self, command: &Cmd) -> Answer<T> {
        self.run(|connection| command.query(connection))
    }
}

impl Objects for Valkey {
    fn get(&self, name: &str) -> Answer<Option<Vec<u8>>> {
        self.ask(cmd("GET").arg([PREFIX, name].concat()))
    }

    fn put(&self, name: &str, bytes: &[u8], seconds: u64) -> Answer<()> {
        self.ask(cmd("SET").arg([PREFIX, name].concat()).arg(bytes).arg("EX").arg(seconds.clamp(1, 1 << 31)))
    }

    fn remove_under(&self, starts: &[String]) -> Answer<()> {
        let Some(first) = starts.first() else { return Ok(()) };
        // One scan serves them all, since it visits every key whatever its pattern.
        let common =
            (0..=first.len()).rfind(|&length| starts.iter().all(|start| start.starts_with(&first[..length])));
        let (pattern, mut cursor) = (format!("{PREFIX}{}*", &first[..common.unwrap_or(0)]), 0_u64);
        loop {
            let mut keys: Vec<String>;
            (cursor, keys) =
                self.ask(cmd("SCAN").arg(cursor).arg("MATCH").arg(&pattern).arg("COUNT").arg(1000))?;
            keys.retain(|key| starts.iter().any(|start| key[PREFIX.len()..].starts_with(start)));
            if !keys.is_empty() {
                self.ask::<()>(cmd("UNLINK").arg(keys))?;
            }
            if cursor == 0 {
                return Ok(());
            }
        }
    }

    fn purge_ids(&self) -> Answer<Vec<String>> {
        self.ask(cmd("HKEYS").arg(PURGES))
    }

    fn get_purge(&self, id: &str) -> Answer<Option<Vec<u8>>> {
        self.ask(cmd("HGET").arg(PURGES).arg(id))
    }

    fn put_purge(&self, id: &str, bytes: &[u8]) -> Answer<()> {
        self.ask(cmd("HSET").arg(PURGES).arg(id).arg(bytes))
    }

    fn remove_purges(&self, ids: &[String]) -> Answer<()> {
        self.ask(cmd("HDEL").arg(PURGES).arg(ids))
    }
}
