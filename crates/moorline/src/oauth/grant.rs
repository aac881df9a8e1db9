//! What a login leaves in the state folder, for its owner alone to read.

use std::fmt::Display;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use moorline_core::origin::ApprovedUrl;
use moorline_core::{Error, Result};
use oauth2::TokenResponse;
use rmcp::transport::auth::StoredCredentials;
use serde::{Deserialize, Serialize};
use url::Url;

use super::location;
use crate::store::Transaction;
use crate::task::blocking;

const FORMAT: u32 = 1;
/// How long before its end a token is refreshed, unless that is more than half its life.
const MARGIN: Duration = Duration::from_secs(30);

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Grant {
    /// The client's id, the issuer and the tokens.
    pub credentials: StoredCredentials,
    /// The secret of a client that registered itself. The policy's own is never stored.
    pub client_secret: Option<String>,
    /// The `WWW-Authenticate` header that led to the issuer, which leads there again for a refresh.
    pub challenge: Option<String>,
    /// The scopes that the login asked for.
    pub scopes: Vec<String>,
    /// The scopes that the server has demanded since, which the next login adds.
    pub wanted: Vec<String>,
}

impl Grant {
    pub fn access_token(&self) -> Option<&str> {
        Some(self.credentials.token_response.as_ref()?.access_token().secret())
    }

    pub fn can_refresh(&self) -> bool {
        self.credentials
            .token_response
            .as_ref()
            .is_some_and(|tokens| tokens.refresh_token().is_some())
    }

    /// Whether the access token is near its end, or past it.
    pub fn is_due(&self) -> bool {
        self.ends_within(MARGIN)
    }

    pub fn has_expired(&self) -> bool {
        self.ends_within(Duration::ZERO)
    }

    fn ends_within(&self, margin: Duration) -> bool {
        let end = || {
            let life = self.credentials.token_response.as_ref()?.expires_in()?;
            let received = Duration::from_secs(self.credentials.token_received_at?);
            SystemTime::UNIX_EPOCH.checked_add(received.checked_add(life - margin.min(life / 2))?)
        };
        end().is_some_and(|end| end <= SystemTime::now())
    }
}

/// The file of one entry's grant for one origin. Another name or URL finds another file, so a token
/// cannot follow an edited policy to a new host.
#[derive(Clone)]
pub(super) struct GrantFile(PathBuf);

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u32,
    #[serde(default)]
    grant: T,
}

impl GrantFile {
    pub fn new(state_dir: &Path, approved: &ApprovedUrl) -> Self {
        Self(location::file(state_dir, approved))
    }

    pub fn read(&self) -> Result<Option<Grant>> {
        let bytes = match fs::read(&self.0) {
            Ok(bytes) => bytes,
            Err(error)
                if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) =>
            {
                return Ok(None);
            }
            Err(error) => return Err(unusable(&self.0, error)),
        };
        // A parser's message could quote a token.
        let damaged =
            |_| unusable(&self.0, "the file is damaged; run `moorline logout` and log in again");
        let stored: Versioned<serde_json::Value> =
            serde_json::from_slice(&bytes).map_err(damaged)?;
        if stored.version != FORMAT {
            let why = format!("its format is {}, and this Moorline reads {FORMAT}", stored.version);
            return Err(unusable(&self.0, why));
        }
        serde_json::from_value(stored.grant).map_err(damaged)
    }

    /// Waits until no other process is changing the grant, and reads it.
    pub async fn lock(&self) -> Result<(Locked, Option<Grant>)> {
        let path = self.0.clone();
        let transaction = blocking(move || {
            Transaction::begin_private(&path).map_err(|error| unusable(&path, error))
        })
        .await?;
        Ok((Locked { path: self.0.clone(), transaction }, self.read()?))
    }
}

/// The sole right to replace a grant.
pub(super) struct Locked {
    path: PathBuf,
    transaction: Transaction,
}

impl Locked {
    pub async fn write(self, grant: &Grant) -> Result<()> {
        let content = serde_json::to_vec_pretty(&Versioned { version: FORMAT, grant })
            .map_err(|error| unusable(&self.path, error))?;
        blocking(move || {
            self.transaction.commit(&content).map_err(|error| unusable(&self.path, error))
        })
        .await
    }
}

/// Deletes the grants of `entry`, which is bound to `url`. Returns whether there were any.
pub(crate) fn forget(state_dir: &Path, entry: &str, url: Option<&Url>) -> Result<bool> {
    let mut found = false;
    let files = match fs::read_dir(location::folder(state_dir, entry, url)) {
        Ok(files) => files,
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(false),
        Err(error) => return Err(unusable(state_dir, error)),
    };
    for path in files
        .flatten()
        .map(|file| file.path())
        .filter(|path| path.extension() == Some("json".as_ref()))
    {
        // The lock keeps a refresh that is under way from writing the grant back.
        let _lock = Transaction::begin_private(&path).map_err(|error| unusable(&path, error))?;
        fs::remove_file(&path).map_err(|error| unusable(&path, error))?;
        found = true;
    }
    Ok(found)
}

fn unusable(path: &Path, why: impl Display) -> Error {
    Error::Configuration(format!("cannot use the OAuth tokens in {}: {why}.", path.display()))
}
