//! Opening a session: the policy, the origin check and the pinned files, and only then the server.

mod managed;

use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use managed::load_managed_policies;
use moorline_core::guard::{Decision, Event, Guard, Settings};
use moorline_core::lock::Subject;
use moorline_core::origin::{self, Approved, ApprovedCommand, Identity, Location, Surroundings};
use moorline_core::policy::{Action, Check, Policy, RemoteKind, Verdict};
use moorline_core::secret::Secrets;
use moorline_core::text;
use tokio::task::JoinHandle;

use crate::disk::RealDisk;
use crate::driver::{Driver, Setup, WatchedPolicy};
use crate::launch::Site;
use crate::net::Context;
use crate::store::{self, Auditor, HeldStore, LockFile, SessionFiles};
use crate::task::blocking;
use crate::transport::{self, LocalIo, Port, Upstream};
use crate::{Error, Options, Result, Target, package, stderr};

pub(crate) async fn open(target: Target, options: Options) -> Result<Arc<Driver>> {
    let local_io = options.local_io.clone();
    let (mut session, approved) = blocking(move || Pending::admit(target, options)).await?;
    let (site, context) = (session.site(), session.context());
    let (auditor, watched) = (session.auditor.clone(), std::mem::take(&mut session.watched));
    let driver = session.into_driver(match &approved {
        Approved::Command(_) => None,
        Approved::Url(url) => Some(url.binding().kind),
    })?;
    let port = Port::new(&driver);
    let task = match approved {
        Approved::Command(command) => {
            start_command(&command, &site, context, port, &local_io).await
        }
        Approved::Url(url) => transport::open_remote(*url, context, port).await,
    };
    let task = task.inspect_err(|error| auditor.refusal(&site.entry, error))?;
    driver.start(watched, Some(task));
    Ok(driver)
}

async fn start_command(
    command: &ApprovedCommand,
    site: &Site,
    context: Context,
    port: Port,
    local_io: &LocalIo,
) -> Result<JoinHandle<()>> {
    let launch = package::prepare(command, site, &context).await?;
    transport::open_stdio(command, launch, site, context, port, local_io).await
}

pub(crate) async fn detached(
    origin: Option<Target>,
    options: Options,
) -> Result<(Arc<Driver>, Upstream)> {
    let session = blocking(move || {
        let policy = store::load_policy(&options.policy_path)?;
        match origin {
            Some(target) => {
                let (identity, approved) = admit(&policy, target, &options)?;
                Pending::new(&policy, identity, Some(&approved), options)
            }
            None => Pending::new(&policy, admit_connected(&policy, &options)?, None, options),
        }
    });
    let driver = session.await?.into_driver(None)?;
    driver.start(Vec::new(), None);
    let upstream = Upstream::new(Port::new(&driver));
    Ok((driver, upstream))
}

/// Decides whether `target` may be opened, and logs a refusal.
pub(crate) fn admit(
    policy: &Arc<Policy>,
    target: Target,
    options: &Options,
) -> Result<(Identity, Approved)> {
    let surroundings = surroundings(options);
    let admit_by_all = || {
        let (mut identity, mut approved) =
            origin::admit(policy, target.clone(), options.server.as_deref(), &surroundings)?;
        for managed in load_managed_policies()? {
            origin::admit_under(&managed, &target, &mut identity, &mut approved, &surroundings)?;
        }
        Ok((identity, approved))
    };
    admit_by_all().inspect_err(|error| log_refusal(error, target.describe(), policy, options))
}

/// The same for a session that somebody else has connected.
fn admit_connected(policy: &Arc<Policy>, options: &Options) -> Result<Identity> {
    let mut identity = Identity::connected(policy, options.server.as_deref())?;
    for managed in load_managed_policies()? {
        origin::admit_connected_under(&managed, &mut identity, &surroundings(options))
            .inspect_err(|error| log_refusal(error, None, policy, options))?;
    }
    Ok(identity)
}

fn log_refusal(error: &Error, origin: Option<String>, policy: &Policy, options: &Options) {
    let auditor = Auditor::new(&state_dir(options), origin, policy, options);
    auditor.refusal(options.server.as_deref().unwrap_or_default(), error);
}

fn surroundings(options: &Options) -> Surroundings<'static> {
    let (env, current_dir) = match &options.process {
        Some(process) => process.clone(),
        None => (std::env::vars_os().collect(), std::env::current_dir().unwrap_or_default()),
    };
    Surroundings { env, current_dir, disk: &RealDisk, platform: crate::os::PLATFORM }
}

/// The policies whose edits the session takes. Call this before they are read.
fn watched_policies(options: &Options) -> Vec<WatchedPolicy> {
    if !options.reloads_policy {
        return Vec::new();
    }
    let own = WatchedPolicy::new(&options.policy_path, false, store::load_policy);
    let managed =
        managed::paths().into_iter().map(|path| WatchedPolicy::new(&path, true, managed::load));
    managed.chain([own]).collect()
}

fn state_dir(options: &Options) -> PathBuf {
    options.state_dir.clone().unwrap_or_else(store::state_dir)
}

/// A session whose server has not been started.
pub(crate) struct Pending {
    identity: Identity,
    secrets: Secrets,
    location: Location,
    watched: Vec<WatchedPolicy>,
    lock: LockFile,
    held: HeldStore,
    auditor: Arc<Auditor>,
    options: Options,
}

impl Pending {
    fn new(
        policy: &Policy,
        identity: Identity,
        approved: Option<&Approved>,
        options: Options,
    ) -> Result<Self> {
        let lock = LockFile::open_unchecked(&store::lock_path(
            &policy.path,
            options.lock_path.as_deref(),
        ))?;
        // No server is started whose pins cannot be read.
        lock.pins(identity.key())?;
        let state_dir = state_dir(&options);
        let held = HeldStore::new(&state_dir, lock.path());
        let auditor = Arc::new(Auditor::new(
            &state_dir,
            identity.origin().map(str::to_owned),
            policy,
            &options,
        ));
        let secrets = approved.map(Approved::secrets).cloned().unwrap_or_default();
        let location = Location::new(&identity, approved, dirs::home_dir(), Arc::new(RealDisk));
        Ok(Self { identity, secrets, location, watched: Vec::new(), lock, held, auditor, options })
    }

    pub(crate) fn admit(target: Target, options: Options) -> Result<(Self, Approved)> {
        let watched = watched_policies(&options);
        let policy = store::load_policy(&options.policy_path)?;
        let (identity, approved) = admit(&policy, target, &options)?;
        let mut session =
            Self { watched, ..Self::new(&policy, identity, Some(&approved), options)? };
        if let Some(warning) = session.identity.warning() {
            stderr::notice(&format!("warning: {warning}"));
            (session.context().audit)(Action::Warn, &warning);
        }
        if let Approved::Command(command) = &approved {
            let checked = session.check_files(command, &policy.path);
            checked.inspect_err(|error| session.auditor.refusal(session.identity.key(), error))?;
            command.notices().iter().for_each(|notice| stderr::notice(notice));
        }
        Ok((session, approved))
    }

    fn check_files(&mut self, command: &ApprovedCommand, policy: &Path) -> Result<()> {
        if command.pin_files().is_empty() {
            return Ok(());
        }
        let (key, locked, lock) = (self.identity.key(), self.options.locked, &mut self.lock);
        let own_files = [
            policy,
            lock.path(),
            &lock.path().with_added_extension("tmp"),
            &state_dir(&self.options),
        ];
        let pins = lock.pins(key)?;
        let mut digests = Vec::new();
        for (item, path) in command.pin_files() {
            digests
                .push((item.clone(), store::PinnedPath { item, path }.digest(&own_files, &pins)?));
        }
        let mut trial = pins.clone();
        let mut held = trial.check_files(&digests, locked);
        if trial != pins {
            held = lock.update(key, |pins| pins.check_files(&digests, locked))?;
        }
        for (item, _) in digests {
            self.held.forget(key, &Subject::File(item));
        }
        self.held.save(key, &held);
        if held.is_empty() {
            return Ok(());
        }
        let reasons: Vec<_> = held.iter().map(|held| held.reason.as_str()).collect();
        let name = text::escape(key);
        Err(Error::TransportSpoofing(format!(
            "the server `{name}` was not started: {}. To review it, run `moorline status`. If you expect it, accept it with `moorline approve {name} {}`.",
            reasons.join("; "),
            self.options.file_options()
        )))
    }

    pub(crate) fn site(&self) -> Site {
        let policy = &self.options.policy_path;
        Site {
            entry: self.identity.key().to_owned(),
            policy: std::path::absolute(policy).unwrap_or_else(|_| policy.clone()),
            lock: self.lock.path().to_owned(),
            state_dir: state_dir(&self.options),
            locked: self.options.locked,
            file_options: self.options.file_options(),
        }
    }

    pub(crate) fn context(&self) -> Context {
        let (auditor, key) = (self.auditor.clone(), self.identity.key().to_owned());
        Context {
            max_message: self.options.max_message,
            state_dir: state_dir(&self.options),
            interactive_login: self.options.interactive_login,
            resolver: self.options.resolver.clone(),
            peer: auditor.peer.clone(),
            notice: Arc::new(stderr::notice),
            audit: Arc::new(move |action, reason| {
                let verdict = Verdict::new(action, Check::Transport, reason);
                auditor.record(&key, &Decision::new(Event::Connect, verdict));
            }),
        }
    }

    fn into_driver(self, kind: Option<RemoteKind>) -> Result<Arc<Driver>> {
        let settings = Settings {
            integrity: self.options.integrity,
            locked: self.options.locked,
            http: kind == Some(RemoteKind::Http),
            remote: kind.is_some(),
            max_message: self.options.max_message,
            handshake_timeout: self.options.handshake_timeout.as_secs(),
            first_own_id: first_own_id(),
            file_options: self.options.file_options(),
            secrets: self.secrets,
            location: self.location,
            seed: format!("{:x}{:x}", random(), random()),
        };
        let guard = Guard::new(self.identity, self.lock.current().clone(), settings)?;
        let setup = Setup {
            files: Arc::new(SessionFiles::new(self.lock, self.held)),
            auditor: self.auditor,
            max_message: self.options.max_message,
            quiet: self.options.quiet,
        };
        Ok(Driver::new(guard, setup))
    }
}

/// A random number that no client counts up to, with room above it in a signed 32-bit integer. Some
/// servers take no other ids.
fn first_own_id() -> u64 {
    (1 << 30) + random() % (1 << 29)
}

/// The standard library keys each such hash with randomness from the system.
fn random() -> u64 {
    RandomState::new().hash_one(())
}
