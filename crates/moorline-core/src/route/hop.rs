//! URLs that a server asks the client to go on to.

use url::Url;

use crate::secret::display_url;
use crate::text::excerpt;
use crate::{Error, Result};

/// The most redirects that one request follows.
pub const MAX_REDIRECTS: usize = 5;

/// Where a redirect from `from` leads, if it stays within the origin or goes up to https on the host.
pub fn redirect(from: &Url, location: &str) -> Result<Url> {
    let to = resolve(from, location, "redirects to")?;
    if to.origin() == from.origin() || is_upgrade(from, &to) {
        return Ok(to);
    }
    // A server behind a TLS terminator that adds a slash writes its own scheme into the redirect.
    let mut secure = to.clone();
    let advice = if is_upgrade(&to, from)
        && secure.set_scheme("https").is_ok()
        && secure.set_port(from.port()).is_ok()
    {
        format!("Use {} as the URL, which needs no redirect.", shown(&secure))
    } else {
        "If the server has moved, change its URL in the policy.".to_owned()
    };
    Err(outside(from, "redirects to", &to, &advice))
}

/// Where the `endpoint` event of the HTTP+SSE stream at `stream` leads, if it stays within the origin.
pub fn endpoint(stream: &Url, data: &str) -> Result<Url> {
    let to = resolve(stream, data, "asks for messages at")?;
    if to.origin() == stream.origin() {
        return Ok(to);
    }
    Err(outside(
        stream,
        "asks for messages at",
        &to,
        "The server must announce a path, or a URL of its own origin.",
    ))
}

/// Whether a request to `to` may carry the credentials that are meant for `origin`: within the
/// origin, and from http up to https on the standard ports, which is the same service.
pub fn carries_credentials(origin: &Url, to: &Url) -> bool {
    let same_host_and_port = origin.host() == to.host() && origin.port() == to.port();
    same_host_and_port && (origin.scheme() == to.scheme() || is_upgrade(origin, to))
}

/// Whether `path` is `parent` or lies below it. A slash at the end of either does not count.
pub fn is_at_or_below(path: &str, parent: &str) -> bool {
    let rest = path.strip_prefix(parent.trim_end_matches('/'));
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn is_upgrade(from: &Url, to: &Url) -> bool {
    from.scheme() == "http" && to.scheme() == "https" && from.host() == to.host()
}

fn resolve(base: &Url, reference: &str, verb: &str) -> Result<Url> {
    let refuse = |what: &str| {
        Error::TransportSpoofing(format!("{} {verb} {what}. Nothing was sent there.", shown(base)))
    };
    let mut url = base
        .join(reference)
        .map_err(|error| refuse(&format!("something that is not a URL ({error})")))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err(refuse(&format!("a `{}:` URL", excerpt(url.scheme(), 20))));
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err(refuse("a URL with a user-info part"));
    }
    url.set_fragment(None);
    Ok(url)
}

fn outside(from: &Url, verb: &str, to: &Url, advice: &str) -> Error {
    let (from, to) = (shown(from), shown(to));
    Error::TransportSpoofing(format!(
        "{from} {verb} {to}, which is outside its origin. Nothing was sent there. {advice}"
    ))
}

fn shown(url: &Url) -> String {
    excerpt(&display_url(url), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn redirects_stay_in_the_origin_or_go_up_to_https() {
        assert_eq!(redirect(&url("https://a.test/mcp"), "/mcp/"), Ok(url("https://a.test/mcp/")));
        assert_eq!(
            redirect(&url("https://a.test/mcp"), "https://A.test:443/x#y"),
            Ok(url("https://a.test/x"))
        );
        assert_eq!(
            redirect(&url("http://a.test/mcp"), "https://a.test/mcp"),
            Ok(url("https://a.test/mcp"))
        );
        for location in [
            "https://b.test/",
            "//b.test/",
            "/\\b.test/",
            "https://a.test:444/",
            "https://a.test.b.test/",
            "https://u@a.test/",
            "blob:https://a.test/x",
            "file:///etc/passwd",
            "https://[",
        ] {
            assert!(
                redirect(&url("https://a.test/mcp"), location).unwrap_err().is_refusal(),
                "{location}"
            );
        }
    }

    #[test]
    fn a_downgrade_suggests_the_url_with_the_slash_and_shows_no_query() {
        let error =
            redirect(&url("https://a.test/mcp?key=secret"), "http://a.test/mcp/?key=secret")
                .unwrap_err();
        assert!(error.message().contains("Use https://a.test/mcp/ as"), "{error}");
        assert!(!error.message().contains("secret"));
    }

    #[test]
    fn an_endpoint_resolves_as_any_url_and_stays_in_the_origin() {
        let stream = url("http://a.test/team/sse");
        assert_eq!(endpoint(&stream, "/messages/?id=1"), Ok(url("http://a.test/messages/?id=1")));
        assert_eq!(endpoint(&stream, "messages?id=1"), Ok(url("http://a.test/team/messages?id=1")));
        assert!(endpoint(&stream, "https://a.test/messages").unwrap_err().is_refusal());
        assert!(endpoint(&stream, "//b.test/messages").unwrap_err().is_refusal());
    }

    #[test]
    fn credentials_stay_with_their_service() {
        let carries = |from, to| carries_credentials(&url(from), &url(to));
        assert!(carries("https://a.test/x", "https://a.test:443/y"));
        assert!(carries("http://a.test/", "https://a.test/"));
        assert!(!carries("http://a.test:8080/", "https://a.test:8443/"));
        assert!(!carries("https://a.test/", "http://a.test/"));
        assert!(!carries("https://a.test/", "https://b.test/"));
    }
}
