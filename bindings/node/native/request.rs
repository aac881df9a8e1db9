//! What to open, as the TypeScript half describes it.

use std::collections::HashMap;
use std::time::Duration;

use moorline::internal::Upstream;
use moorline::{Command, Connection, Options, Remote, Result, Target};
use napi::Either;
use napi_derive::napi;

#[napi(object, object_to_js = false)]
pub struct Process {
    pub command: String,
    pub args: Vec<String>,
    pub env: HashMap<String, String>,
    pub cwd: Option<String>,
}

#[napi(object, object_to_js = false)]
pub struct Endpoint {
    pub url: String,
    pub sse: bool,
    pub headers: HashMap<String, String>,
    pub pin_dns: bool,
}

#[napi(object, object_to_js = false)]
pub struct Request {
    pub origin: Option<Either<Process, Endpoint>>,
    /// Whether the caller has the transport. `origin` then only says where that leads.
    pub detached: bool,
    pub policy_path: String,
    pub integrity: Option<String>,
    pub server: Option<String>,
    pub lock_path: Option<String>,
    pub locked: Option<bool>,
    pub agent_id: Option<String>,
    pub state_dir: Option<String>,
    pub max_message: Option<u32>,
    pub handshake_timeout_ms: u32,
    /// A worker thread has an environment of its own, which only JavaScript can see.
    pub process_env: HashMap<String, String>,
    pub process_cwd: String,
}

impl Request {
    pub(crate) async fn open(self) -> Result<(Connection, Option<Upstream>)> {
        let env = self.process_env.into_iter().map(|(name, value)| (name.into(), value.into()));
        let mut options = Options::new(self.policy_path)
            .as_process(env.collect(), self.process_cwd.into())
            .handshake_timeout(Duration::from_secs(
                self.handshake_timeout_ms.div_ceil(1000).into(),
            ));
        options =
            with(options, self.integrity.map(|text| text.parse()).transpose()?, Options::integrity);
        options = with(options, self.server, Options::server);
        options = with(options, self.lock_path, Options::lock_path);
        options = with(options, self.locked, Options::locked);
        options = with(options, self.agent_id, Options::agent_id);
        options = with(options, self.state_dir, Options::state_dir);
        options = with(options, self.max_message.map(|bytes| bytes as usize), Options::max_message);

        let (connection, upstream) = match self.origin.map(target) {
            Some(target) if !self.detached => {
                return Ok((Connection::open(target, options).await?, None));
            }
            Some(target) => Connection::detached_at(target, options).await?,
            None => Connection::detached(options).await?,
        };
        Ok((connection, Some(upstream)))
    }
}

fn with<B, T>(builder: B, value: Option<T>, set: fn(B, T) -> B) -> B {
    value.into_iter().fold(builder, set)
}

fn target(origin: Either<Process, Endpoint>) -> Target {
    match origin {
        Either::A(Process { command, args, env, cwd }) => {
            let command = with(Command::new(command).args(args).env_clear(), cwd, Command::cwd);
            Target::Stdio(
                env.into_iter().fold(command, |command, (name, value)| command.env(name, value)),
            )
        }
        Either::B(Endpoint { url, sse, headers, pin_dns }) => {
            let remote = Remote::new(url).pin_dns(pin_dns);
            let remote = headers
                .into_iter()
                .fold(remote, |remote, (name, value)| remote.header(name, value));
            if sse { Target::Sse(remote) } else { Target::Http(remote) }
        }
    }
}
