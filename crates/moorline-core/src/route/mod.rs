//! Where the traffic of an approved URL may go: addresses, redirects and proxies.

mod exchange;
mod hop;
mod issuer;
mod oauth;
mod pin;
mod proxy;

pub use exchange::{Reply, SessionHint, readdress, replies, session_hint};
pub use hop::{MAX_REDIRECTS, carries_credentials, endpoint, is_at_or_below, redirect};
pub use issuer::{
    IssuerVerdict, check_issuer, described_by, is_answer_from, issuer_metadata_urls,
    resource_covers, resource_metadata_urls, same_issuer, with_path,
};
pub use oauth::{oauth_channel, oauth_url, redirect_uri};
pub(crate) use pin::describe as describe_addresses;
pub use pin::{Earlier, Pinned};
pub use proxy::{Proxies, Proxy};
