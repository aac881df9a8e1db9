//! Opening a session: the policy, the origin check and the pinned files, and only then the server.

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use moorline_core::guard::{Decision, Guard, Settings};
use moorline_core::origin::{self, Approved, ApprovedCommand, Disk, Identity, Surroundings};
use moorline_core::policy::{Action, Policy, RemoteKind, Verdict};
use moorline_core::text;
use tokio::task::JoinHandle;

use crate::driver::{self, Files};
use crate::net::Context;
use crate::store::{self, Auditor, HeldStore, LockFile};
use crate::task::blocking;
use crate::transport::{self, Link, Upstream};
use crate::{Connection, Error, Options, Result, Target, stderr};

pub(crate) async fn open(target: Target, options: Options) -> Result<Connection> {
    let (session, approved) = blocking(move || Pending::admit(target, options)).await?;
    let (link, port) = transport::queues();
    let kind = match &approved {
        Approved::Command(_) => None,
        Approved::Url(url) => Some(url.binding().kind),
    };
    let task = match approved {
        Approved::Command(command) => {
            transport::open_stdio(&command, session.options.max_message, port)
        }
        Approved::Url(url) => transport::open_remote(*url, session.context(), port).await,
    };
    let task =
        task.inspect_err(|error| session.files.auditor.refusal(session.identity.key(), error))?;
    Ok(session.start(kind, link, Some(task)))
}

pub(crate) async fn detached(
    origin: Option<Target>,
    options: Options,
) -> Result<(Connection, Upstream)> {
    let session = blocking(move || {
        let policy = store::load_policy(&options.policy_path)?;
        let identity = match origin {
            Some(target) => admit(&policy, target, &options)?.0,
            None => Identity::connected(&policy, options.server.as_deref())?,
        };
        Pending::new(&policy, identity, options)
    });
    let (link, port) = transport::queues();
    Ok((session.await?.start(None, link, None), Upstream::new(port)))
}

/// Decides whether `target` may be opened, and logs a refusal.
pub(crate) fn admit(
    policy: &Arc<Policy>,
    target: Target,
    options: &Options,
) -> Result<(Identity, Approved)> {
    let (env, current_dir) = match &options.process {
        Some(process) => process.clone(),
        None => (std::env::vars_os().collect(), std::env::current_dir().unwrap_or_default()),
    };
    let origin = target.describe();
    origin::admit(
        policy,
        target,
        options.server.as_deref(),
        &Surroundings { env, current_dir, disk: &RealDisk },
    )
    .inspect_err(|error| {
        Auditor::new(&state_dir(options), origin, options.agent_id.clone())
            .refusal(options.server.as_deref().unwrap_or_default(), error);
    })
}

fn state_dir(options: &Options) -> PathBuf {
    options.state_dir.clone().unwrap_or_else(store::state_dir)
}

/// A session whose server has not been started.
pub(crate) struct Pending {
    identity: Identity,
    files: Files,
    options: Options,
}

impl Pending {
    fn new(policy: &Policy, identity: Identity, options: Options) -> Result<Self> {
        let lock = LockFile::open(&store::lock_path(&policy.path, options.lock_path.as_deref()))?;
        let state_dir = state_dir(&options);
        let held = HeldStore::new(&state_dir, lock.path());
        let auditor = Arc::new(Auditor::new(
            &state_dir,
            identity.origin().map(str::to_owned),
            options.agent_id.clone(),
        ));
        Ok(Self { identity, files: Files { lock, held, auditor }, options })
    }

    pub(crate) fn admit(target: Target, options: Options) -> Result<(Self, Approved)> {
        let policy = store::load_policy(&options.policy_path)?;
        let (identity, approved) = admit(&policy, target, &options)?;
        let mut session = Self::new(&policy, identity, options)?;
        if let Some(warning) = session.identity.warning() {
            stderr::notice(&format!("warning: {warning}"));
            (session.context().audit)(Action::Warn, &warning);
        }
        if let Approved::Command(command) = &approved {
            let checked = session.check_files(command, &policy.path);
            checked.inspect_err(|error| {
                session.files.auditor.refusal(session.identity.key(), error)
            })?;
            command.notices().iter().for_each(|notice| stderr::notice(notice));
        }
        Ok((session, approved))
    }

    fn check_files(&mut self, command: &ApprovedCommand, policy: &Path) -> Result<()> {
        if command.pin_files().is_empty() {
            return Ok(());
        }
        let (key, locked, lock) = (self.identity.key(), self.options.locked, &mut self.files.lock);
        let own_files = [
            policy,
            lock.path(),
            &lock.path().with_added_extension("tmp"),
            &state_dir(&self.options),
        ];
        let mut digests = Vec::new();
        for (item, path) in command.pin_files() {
            let pinned = store::PinnedPath { server: key, item, path };
            digests.push((item.clone(), pinned.digest(&own_files, lock.current())?));
        }
        let mut trial = lock.current().clone();
        let mut held = trial.check_files(key, &digests, locked);
        if trial != *lock.current() {
            held = lock.update(|lock| lock.check_files(key, &digests, locked))?;
        }
        self.files.held.save(key, "files", &held);
        if held.is_empty() {
            return Ok(());
        }
        let reasons: Vec<_> = held.iter().map(|held| held.reason.as_str()).collect();
        let name = text::escape(key);
        Err(Error::TransportSpoofing(format!(
            "the server `{name}` was not started: {}. If you expect that, accept it with `moorline approve {name} {}`.",
            reasons.join("; "),
            self.options.file_options()
        )))
    }

    pub(crate) fn context(&self) -> Context {
        let (auditor, key) = (self.files.auditor.clone(), self.identity.key().to_owned());
        Context {
            max_message: self.options.max_message,
            state_dir: state_dir(&self.options),
            interactive_login: self.options.interactive_login,
            resolver: self.options.resolver.clone(),
            peer: auditor.peer.clone(),
            notice: Arc::new(stderr::notice),
            audit: Arc::new(move |action, reason| {
                let verdict =
                    Verdict { action, rule: "transport".to_owned(), reason: reason.to_owned() };
                auditor.record(&key, &Decision { event: "connect", tool: None, verdict });
            }),
        }
    }

    fn start(
        self,
        kind: Option<RemoteKind>,
        link: Link,
        task: Option<JoinHandle<()>>,
    ) -> Connection {
        let settings = Settings {
            integrity: self.options.integrity,
            locked: self.options.locked,
            http: kind == Some(RemoteKind::Http),
            remote: kind.is_some(),
            max_message: self.options.max_message,
            patience: self.options.handshake_timeout.as_secs(),
            id_prefix: format!("moorline-{:08x}-", RandomState::new().hash_one(()) as u32),
            file_options: self.options.file_options(),
        };
        let guard = Guard::new(self.identity, self.files.lock.current().clone(), settings);
        driver::spawn(guard, self.files, link, task, self.options.quiet)
    }
}

/// Answers the questions of the core from the file system.
pub struct RealDisk;

impl Disk for RealDisk {
    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn is_program(&self, path: &Path) -> bool {
        crate::os::is_program(path)
    }

    fn real_folder(&self, path: &Path) -> Option<PathBuf> {
        dunce::canonicalize(path).ok().filter(|path| path.is_dir())
    }
}
