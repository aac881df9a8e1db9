//! The wording of network errors.

use std::error::Error as StdError;
use std::io;

use moorline_core::Error;
use moorline_core::secret::display_url;
use moorline_core::text::excerpt;
use rustls::AlertDescription;
use url::Url;

/// The innermost cause of `error`, which is the one that says something.
pub(super) fn root_cause(error: &(dyn StdError + 'static)) -> String {
    excerpt(&innermost(error).to_string(), 300)
}

fn innermost<'a>(mut error: &'a (dyn StdError + 'static)) -> &'a (dyn StdError + 'static) {
    while let Some(cause) = error.source() {
        error = cause;
    }
    error
}

/// The error for a connection that failed after it was made.
pub(super) fn broken(url: &Url, error: &(dyn StdError + 'static)) -> Error {
    let wrapped = innermost(error).downcast_ref().and_then(io::Error::get_ref);
    let cause = match wrapped.and_then(|cause| cause.downcast_ref()) {
        // Under TLS 1.3 this alert comes after the handshake.
        Some(rustls::Error::AlertReceived(AlertDescription::CertificateRequired)) => {
            "the server requires a client certificate. Give the entry `client_cert` and `client_key`"
                .to_owned()
        }
        _ => root_cause(error),
    };
    Error::Connection(format!("the connection to {} broke: {cause}.", shown(url)))
}

/// `url` without what may be secret.
pub(super) fn shown(url: &Url) -> String {
    excerpt(&display_url(url), 300)
}
