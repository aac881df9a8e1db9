//! Matching a URL against its binding.

use url::Url;

use crate::policy::RemoteBinding;

/// A URL that passed the policy, with all that is needed to dial it. Only the check can make one.
#[derive(Clone)]
pub struct ApprovedUrl {
    pub(super) entry: String,
    pub(super) url: Url,
    pub(super) binding: RemoteBinding,
    pub(super) headers: Vec<(String, String)>,
    pub(super) pin_dns: bool,
}

impl ApprovedUrl {
    /// The name of the policy entry, for messages and stored tokens.
    pub fn entry(&self) -> &str {
        &self.entry
    }

    /// The URL. Its query may hold a secret: show it through [`display_url`].
    pub fn url(&self) -> &Url {
        &self.url
    }

    /// The entry's transport settings, or the defaults for a server that has no entry.
    pub fn binding(&self) -> &RemoteBinding {
        &self.binding
    }

    /// The caller's headers and the policy's, expanded and valid. Their values are secrets.
    pub fn headers(&self) -> &[(String, String)] {
        &self.headers
    }

    /// Whether the first DNS answer holds for the session.
    pub fn pin_dns(&self) -> bool {
        self.pin_dns
    }
}

/// `url` without the parts that may hold a secret: user-info, query and fragment.
pub fn display_url(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}
