//! The URLs of OAuth. The server supplies all but the redirect URI.

use url::Url;

use super::Pinned;
use crate::address::{Class, classify};
use crate::secret::display_url;
use crate::text::{excerpt, quote};
use crate::{Error, Result};

/// Reads the server's `what`, such as its authorization endpoint. That one goes to a program that
/// opens browsers, which may be a script, so anything that a shell would act on is refused.
pub fn oauth_url(what: &str, text: &str) -> Result<Url> {
    let (base, _query) = text.split_once('?').unwrap_or((text, ""));
    let refuse = |why: &str| {
        Error::TransportSpoofing(format!(
            "the {what} {} is refused: {why}. Nothing was sent there.",
            quote(base)
        ))
    };
    let url = Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let url = url.ok_or_else(|| refuse("it is not an https URL"))?;
    if !url.username().is_empty() || url.password().is_some() || url.fragment().is_some() {
        return Err(refuse("it has a user-info part or a fragment"));
    }
    if base.contains('&')
        || text.contains(|c: char| {
            c.is_whitespace() || c.is_control() || "$`\"'\\|;<>(){}^".contains(c)
        })
    {
        return Err(refuse("it holds shell syntax"));
    }
    Ok(url)
}

/// Reads a client's redirect URI, at which the guard itself must be able to listen.
pub fn redirect_uri(text: &str) -> std::result::Result<Url, String> {
    let is_local = |url: &Url| {
        url.scheme() == "http" && matches!(url.host_str(), Some("localhost" | "127.0.0.1"))
    };
    let url = Url::parse(text).ok().filter(|url| is_local(url) && url.query().is_none());
    url.ok_or("write an http URL on localhost or 127.0.0.1, with no query".to_owned())
}

/// Checks that codes and tokens may travel to `url`, whose host has these addresses if it resolves
/// here: over https, or within this machine.
pub fn oauth_channel(url: &Url, pinned: Option<&Pinned>) -> Result<()> {
    let local = |pinned: &Pinned| {
        pinned.addresses().iter().all(|address| classify(*address) == Ok(Class::Loopback))
    };
    if url.scheme() == "https" || pinned.is_some_and(local) {
        return Ok(());
    }
    Err(Error::TransportSpoofing(format!(
        "OAuth needs https except on loopback, and {} is plain http to another machine. Nothing was sent there.",
        excerpt(&display_url(url), 300)
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ordinary_endpoints_pass() {
        for url in
            ["https://a.test/oauth2/v2.0/authorize?p=b2c_1&x=a%20b", "http://[::1]:8080/authorize"]
        {
            assert_eq!(oauth_url("endpoint", url).unwrap().as_str(), url);
        }
    }

    #[test]
    fn other_schemes_and_shell_syntax_are_refused() {
        for url in [
            "file:///etc/passwd",
            "javascript:alert",
            "a:$(calc)",
            "-flag",
            "https://me@a.test/",
            "https://a.test/$(id)",
            "https://a.test/?x=`id`",
            "https://a.test/a;id",
            "https://a.test/a&id",
            "https://a$(id).test/",
            "https://a.test/a\nid",
        ] {
            assert!(oauth_url("endpoint", url).unwrap_err().is_refusal(), "{url}");
        }
    }

    #[test]
    fn plain_http_is_for_loopback_alone() {
        let check = |url: &str, address: &str| {
            let pinned = address
                .parse()
                .ok()
                .map(|address| Pinned::server("h", &[address], None, None).unwrap());
            oauth_channel(&url.parse().unwrap(), pinned.as_ref())
        };
        assert!(check("https://a.test/", "unresolved").is_ok());
        assert!(check("http://a.test/", "127.0.0.1").is_ok());
        assert!(check("http://localhost/", "10.0.0.1").unwrap_err().is_refusal());
        assert!(check("http://a.test/", "unresolved").unwrap_err().is_refusal());
    }
}
