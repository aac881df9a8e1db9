//! A session's thread, which carries messages between its ports and a [`Connection`].

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use moorline::internal::{Upstream, flush_stderr};
use moorline::{Command, Connection, Error, Options, Remote, Target};
use pyo3::prelude::*;

use crate::port::{self, Far, Port};

/// As much as a main thread has, which is what the command runs the engine on.
const STACK: usize = 8 << 20;

/// A command or a URL.
#[pyclass(frozen, module = "_moorline.native")]
pub struct Origin(Target);

#[pymethods]
impl Origin {
    #[staticmethod]
    fn stdio(
        command: String,
        args: Vec<String>,
        env: BTreeMap<String, String>,
        cwd: Option<PathBuf>,
    ) -> Self {
        let command = Command::new(command).args(args).env_clear();
        let command =
            env.into_iter().fold(command, |command, (name, value)| command.env(name, value));
        Self(Target::Stdio(cwd.into_iter().fold(command, Command::cwd)))
    }

    #[staticmethod]
    fn remote(url: String, headers: BTreeMap<String, String>, pin_dns: bool, sse: bool) -> Self {
        let remote = Remote::new(url).pin_dns(pin_dns);
        let remote =
            headers.into_iter().fold(remote, |remote, (name, value)| remote.header(name, value));
        Self(if sse { Target::Sse(remote) } else { Target::Http(remote) })
    }
}

#[derive(FromPyObject)]
pub struct Settings {
    policy_path: PathBuf,
    integrity: String,
    agent_id: Option<String>,
    server: Option<String>,
    lock_path: Option<PathBuf>,
    locked: bool,
}

impl Settings {
    fn options(self) -> Result<Options, Error> {
        let integrity = self.integrity.parse()?;
        let options = Options::new(self.policy_path).integrity(integrity).locked(self.locked);
        let options = self.agent_id.into_iter().fold(options, Options::agent_id);
        let options = self.server.into_iter().fold(options, Options::server);
        Ok(self.lock_path.into_iter().fold(options, Options::lock_path))
    }
}

/// Why a session ended, once it has.
#[pyclass(frozen, module = "_moorline.native")]
pub struct Failure(Arc<OnceLock<Error>>);

#[pymethods]
impl Failure {
    fn get(&self) -> Option<(&'static str, &str)> {
        self.0.get().map(|error| (error.name(), error.message()))
    }
}

/// Starts a session, and gives its ports: life, client and server. It ends when the first gets a
/// message or is dropped.
#[pyfunction]
pub fn start(
    settings: Settings,
    origin: Option<PyRef<'_, Origin>>,
    detached: bool,
) -> PyResult<(Failure, Port, Port, Port)> {
    let target = origin.map(|origin| origin.0.clone());
    let opening = async move {
        let options = settings.options()?;
        let (connection, upstream) = match target {
            Some(target) if !detached => {
                return Ok((Connection::open(target, options).await?, None));
            }
            Some(target) => Connection::detached_at(target, options).await?,
            None => Connection::detached(options).await?,
        };
        Ok((connection, Some(upstream)))
    };
    let ((life, mut far_life), (client, far_client), (server, far_server)) =
        (port::pair()?, port::pair()?, port::pair()?);
    let failure = Arc::new(OnceLock::new());
    let shared = Failure(failure.clone());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    std::thread::Builder::new().name("moorline".into()).stack_size(STACK).spawn(move || {
        runtime.block_on(run(opening, &mut far_life, far_client, far_server, &failure));
        // A thread may be blocked in the resolver for long.
        runtime.shutdown_background();
        flush_stderr();
    })?;
    Ok((shared, life, client, server))
}

async fn run(
    opening: impl Future<Output = Result<(Connection, Option<Upstream>), Error>>,
    life: &mut Far,
    mut client: Far,
    mut server: Far,
    failure: &OnceLock<Error>,
) {
    let (connection, upstream) = tokio::select! {
        opened = opening => match opened {
            Ok(opened) => opened,
            Err(error) => return drop(failure.set(error)),
        },
        _ = life.from_python.recv() => return,
    };
    life.to_python.send(Bytes::new()).await;

    let from_client = async {
        while let Some(message) = client.from_python.recv().await {
            let _ = connection.send(message).await;
        }
    };
    let to_client = async {
        loop {
            let message = connection.receive().await;
            // Python must know the failure before it reads the replies that report it.
            if let Some(error) = connection.failure() {
                let _ = failure.set(error);
            }
            let Ok(Some(message)) = message else { break };
            client.to_python.send(message).await;
        }
    };
    let as_server = async {
        if let Some(upstream) = &upstream {
            let to_server = async {
                while let Some(message) = upstream.receive().await {
                    server.to_python.send(message).await;
                }
            };
            let from_server = async {
                while let Some(message) = server.from_python.recv().await {
                    upstream.send(message).await;
                }
            };
            tokio::join!(to_server, from_server);
        }
        std::future::pending().await
    };
    tokio::select! {
        biased;
        () = from_client => {}
        () = to_client => {}
        () = as_server => {}
        _ = life.from_python.recv() => {}
    }
    // The guard gets a turn to pass on what the client sent last, such as a cancellation.
    tokio::task::yield_now().await;
    connection.close().await;
}
