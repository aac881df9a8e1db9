//! Logging in and out on request, outside any session.

use std::path::Path;

use moorline_core::origin::Approved;
use moorline_core::policy::{Binding, Entry};

use crate::net::Client;
use crate::oauth::{self, Authorizer};
use crate::open::Pending;
use crate::task::blocking;
use crate::{Error, Options, Result, Target};

/// Logs in to `target` in the user's browser. Returns the issuer, or `None` if the server has no
/// use for a login.
pub async fn log_in(target: Target, options: Options) -> Result<Option<String>> {
    let (session, approved) = blocking(move || Pending::admit(target, options)).await?;
    let Approved::Url(approved) = approved else {
        return Err(Error::Configuration(
            "the server is a command, and only one with a URL has a login.".to_owned(),
        ));
    };
    let context = session.context();
    let audit = context.audit.clone();
    let login = async {
        let client = Client::open(*approved, context).await?;
        Authorizer::open(client).await?.log_in().await
    };
    login.await.inspect_err(|error| {
        if error.is_refusal() {
            audit(moorline_core::policy::Action::Block, error.message());
        }
    })
}

/// Deletes the tokens of `entry`. Returns whether it had any.
pub fn log_out(entry: &Entry, state_dir: &Path) -> Result<bool> {
    let url = match &entry.transport {
        Some(Binding::Remote(binding)) => binding.url.as_ref(),
        _ => None,
    };
    oauth::forget(state_dir, &entry.name, url)
}
