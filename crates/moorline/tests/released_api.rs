//! A program written against the API of release 0.1.0, which has to keep compiling unchanged.
//!
//! It names every documented item, with the types that `moorline` re-exports from `moorline-core`:
//! cargo-semver-checks does not follow a re-export into another crate.
#![cfg(test)]

use std::fmt::Debug;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::time::Duration;

use moorline::rmcp::service::{RoleClient, RunningService};
use moorline::{
    Command, Connection, Error, Integrity, Options, Remote, Result, Session, Target, mcp_guard,
    secure_http_session, secure_sse_session, secure_stdio_session,
};

fn shared<T: Clone + Send + Sync + Unpin + 'static>(value: T) -> T {
    value
}

fn plain<T: Clone + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>(value: T) -> T {
    value
}

fn comparable<T: Debug + Eq>(value: T) -> T {
    value
}

/// Awaits a future that has to be `Send`, and whose output has to be `T`.
async fn output<T>(future: impl Future<Output = T> + Send) -> T {
    future.await
}

fn command() -> Command {
    let command = Command::new(String::from("server")).args(["a"]).args(vec![String::from("b")]);
    plain(command.cwd(".").cwd(PathBuf::from(".")).env("A", String::from("b")).env_clear())
}

fn remote() -> Remote {
    plain(Remote::new("https://a.test/mcp").header("A", String::from("b")).pin_dns(false))
}

/// Their policy does not exist, so nothing is started or dialled.
fn options(folder: &Path) -> Options {
    let limits: (usize, Duration) = (Options::MAX_MESSAGE, Options::HANDSHAKE_TIMEOUT);
    let options = Options::new(folder.join("missing.yaml"))
        .integrity(Integrity::Strict)
        .server("name")
        .lock_path(folder.join("missing.lock"))
        .locked(true)
        .agent_id("agent")
        .max_message(limits.0)
        .handshake_timeout(limits.1)
        .state_dir(folder);
    shared(options)
}

#[test]
fn errors_keep_their_variants_and_names() {
    let variants: [fn(String) -> Error; 7] = [
        Error::Configuration,
        Error::PolicyValidation,
        Error::TransportSpoofing,
        Error::ServerIdentity,
        Error::DnsResolution,
        Error::PinnedConnection,
        Error::Connection,
    ];
    let names = "Configuration PolicyValidation TransportSpoofing ServerIdentity DNSResolution \
        PinnedConnection ServerConnection";
    for (variant, name) in variants.into_iter().zip(names.split(' ')) {
        let error = comparable(plain(variant("why".to_owned())));
        let (stated, message): (&'static str, &str) = (error.name(), error.message());
        assert_eq!((stated, message), (format!("{name}Error").as_str(), "why"));
        let is_refusal = matches!(error, Error::TransportSpoofing(_) | Error::ServerIdentity(_));
        assert_eq!(error.is_refusal(), is_refusal);
        let boxed: Box<dyn std::error::Error + Send + Sync> = error.into();
        assert_eq!(boxed.to_string(), format!("{name}Error: why"));
    }
}

#[test]
fn integrity_has_exactly_two_modes() {
    for mode in [Integrity::default(), Integrity::Strict] {
        let name = match comparable(plain(mode)) {
            Integrity::Snapshot => "snapshot",
            Integrity::Strict => "strict",
        };
        let parsed: Result<Integrity> = name.parse();
        assert_eq!(parsed, Ok(mode));
    }
    assert_eq!((Integrity::default() as u8, Integrity::Strict as u8), (0, 1));
}

#[tokio::test]
async fn each_way_to_open_a_session_reports_a_missing_policy() {
    let folder = tempfile::tempdir().unwrap();
    let (options, policy) = (|| options(folder.path()), folder.path().join("missing.yaml"));
    let url = "https://a.test/mcp";
    let streams = || tokio::io::duplex(64).0;

    let sessions: [Result<RunningService<RoleClient, ()>>; 5] = [
        output::<Result<Session>>(secure_stdio_session(command(), options())).await,
        output(secure_sse_session(remote(), &policy)).await,
        output(secure_http_session(url, policy.to_str().unwrap())).await,
        output(secure_http_session(url.to_owned(), policy.clone())).await,
        output(mcp_guard(streams(), options())).await,
    ];
    for session in sessions {
        assert!(matches!(session, Err(Error::Configuration(_))));
    }

    let mut connections = vec![output(Connection::over(streams(), options())).await];
    for target in [
        Target::Stdio(command()),
        Target::Sse(remote()),
        Target::Http(url.into()),
        Target::Url(url.to_owned().into()),
        Target::Entry,
    ] {
        connections.push(output(Connection::open(plain(target), options())).await);
    }
    for connection in connections {
        assert!(matches!(connection, Err(Error::Configuration(_))));
    }
}

#[tokio::test]
async fn a_closed_connection_gives_nothing_and_takes_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.yaml");
    std::fs::write(&policy, "version: '2.0'\n").unwrap();
    let (stream, _server) = tokio::io::duplex(64);
    let options = Options::new(policy).state_dir(folder.path());
    let connection: Connection = shared(Connection::over(stream, options).await.unwrap());

    output::<()>(connection.close()).await;
    assert_eq!(output::<Result<Option<bytes::Bytes>>>(connection.receive()).await, Ok(None));
    assert!(output::<Result<()>>(connection.send(String::from("{}"))).await.is_err());
    assert_eq!(connection.failure(), None::<Error>, "{connection:?}");
    assert!(output::<Result<Session<()>>>(connection.serve(())).await.is_err());
}
