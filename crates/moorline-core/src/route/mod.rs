//! Where the traffic of an approved URL may go: addresses, redirects and proxies.

mod exchange;
mod hop;
mod oauth;
mod pin;
mod proxy;

pub use exchange::{reply_ids, session_is_gone};
pub use hop::{MAX_REDIRECTS, carries_credentials, endpoint, redirect};
pub use oauth::{oauth_channel, oauth_url, redirect_uri};
pub use pin::{Earlier, Pinned};
pub use proxy::{Proxies, Proxy};
