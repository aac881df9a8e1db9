//! Where OAuth's metadata is published, and whether what it says may be believed.

use url::Url;

use super::hop::is_at_or_below;
use crate::text::{excerpt, quote};
use crate::{Error, Result};

const PROTECTED_RESOURCE: &str = "/.well-known/oauth-protected-resource";
const AUTHORIZATION_SERVER: &str = "/.well-known/oauth-authorization-server";
const OPENID: &str = "/.well-known/openid-configuration";

/// Where the resource metadata of `server` may be, in the order to try (RFC 9728, section 3).
pub fn resource_metadata_urls(server: &Url) -> Vec<Url> {
    let path = server.path().trim_end_matches('/');
    let mut paths = vec![format!("{PROTECTED_RESOURCE}{path}")];
    if !path.is_empty() {
        // The SDKs disagree on whether a slash at the end stays.
        if path != server.path() {
            paths.push(format!("{PROTECTED_RESOURCE}{}", server.path()));
        }
        paths.push(PROTECTED_RESOURCE.to_owned());
    }
    paths.iter().map(|path| with_path(server, path)).collect()
}

/// Where the metadata of `issuer` may be, in the order to try (RFC 8414, section 5).
pub fn issuer_metadata_urls(issuer: &Url) -> Vec<Url> {
    if described_by(issuer).is_some() {
        return vec![issuer.clone()];
    }
    let path = issuer.path().trim_end_matches('/');
    let mut paths = vec![format!("{AUTHORIZATION_SERVER}{path}"), format!("{OPENID}{path}")];
    if !path.is_empty() {
        paths.extend([format!("{path}{OPENID}"), AUTHORIZATION_SERVER.to_owned()]);
    }
    paths.iter().map(|path| with_path(issuer, path)).collect()
}

/// The resource or issuer that the metadata at `url` is about, if `url` is a well-known one.
pub fn described_by(url: &Url) -> Option<Url> {
    let mut well_known = [PROTECTED_RESOURCE, AUTHORIZATION_SERVER, OPENID].into_iter();
    let (before, after) = well_known.find_map(|segment| url.path().split_once(segment))?;
    Some(with_path(url, &format!("{before}{after}")))
}

/// The URL with this path, and no query, at the origin of `url`.
pub fn with_path(url: &Url, path: &str) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    url.set_path(path);
    url
}

/// Whether `server` is `resource` or lies below it.
pub fn resource_covers(resource: &Url, server: &Url) -> bool {
    resource.origin() == server.origin() && is_at_or_below(server.path(), resource.path())
}

/// Whether two identifiers name one issuer. A slash at the end, the case of the host and a default
/// port do not count.
pub fn same_issuer(this: &str, that: &str) -> bool {
    let normal = |text: &str| Url::parse(text).map_or(text.to_owned(), String::from);
    normal(this).trim_end_matches('/') == normal(that).trim_end_matches('/')
}

/// Whether the `iss` of a login's answer is `issuer`, to the letter (RFC 9207). An issuer that serves
/// many tenants may have a `{placeholder}` for a segment of its path.
pub fn is_answer_from(issuer: &str, iss: &str) -> bool {
    let is_placeholder = |segment: &str| segment.starts_with('{') && segment.ends_with('}');
    let (expected, found): (Vec<_>, Vec<_>) =
        (issuer.split('/').collect(), iss.split('/').collect());
    // The first three pieces are the scheme, nothing, and the host.
    expected.len() == found.len()
        && expected.iter().zip(found).enumerate().all(|(index, (expected, found))| {
            *expected == found || (index >= 3 && is_placeholder(expected))
        })
}

/// What follows from the issuer that a metadata document claims.
#[derive(Debug, PartialEq, Eq)]
pub enum IssuerVerdict {
    /// The document is used.
    Accept,
    /// The policy trusts the issuer that is claimed, but this document comes from another origin,
    /// which could give that issuer endpoints of its own. The issuer's own document is used.
    AskClaimedIssuer,
}

/// Judges metadata that was published for the issuer `named` and says that it is of `claimed`.
/// `trusted` is the policy's `oauth.issuer`.
pub fn check_issuer(named: &Url, claimed: &str, trusted: Option<&str>) -> Result<IssuerVerdict> {
    let is_trusted = |issuer: &str| trusted.is_some_and(|trusted| same_issuer(trusted, issuer));
    let same_origin = Url::parse(claimed).is_ok_and(|claimed| claimed.origin() == named.origin());
    let matches = same_issuer(named.as_str(), claimed);
    let is_either_trusted = is_trusted(named.as_str()) || is_trusted(claimed);
    if (matches && trusted.is_none()) || (same_origin && is_either_trusted) {
        return Ok(IssuerVerdict::Accept);
    }
    if is_trusted(claimed) {
        return Ok(IssuerVerdict::AskClaimedIssuer);
    }
    let shown = quote(named.as_str().trim_end_matches('/'));
    let problem = match trusted {
        Some(trusted) if matches => {
            format!("the server names the issuer {shown}, and the policy {}", quote(trusted))
        }
        _ => format!("the metadata of the issuer {shown} says that it is {}", quote(claimed)),
    };
    let way_through = if same_origin { named.as_str().trim_end_matches('/') } else { claimed };
    Err(Error::TransportSpoofing(format!(
        "the login is refused: {problem}. If that is right, set `oauth.issuer` in the entry's transport: \
         `oauth: {{issuer: {}}}`.",
        serde_json::Value::from(excerpt(way_through, 300))
    )))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mismatch_passes_only_with_the_policys_word() {
        let check = |claimed, trusted| {
            check_issuer(&"https://id.test/t7".parse().unwrap(), claimed, trusted).ok()
        };
        let accept = Some(IssuerVerdict::Accept);
        assert_eq!(check("https://ID.test/t7/", None), accept);
        assert_eq!(check("https://id.test/t7", Some("https://id.test/t8")), None);
        assert_eq!(check("https://id.test", None), None);
        assert_eq!(check("https://id.test", Some("https://id.test")), accept);
        assert_eq!(check("https://id.test/{tenantid}", Some("https://id.test/t7")), accept);
        assert_eq!(check("https://other.test", Some("https://id.test/t7")), None);
        assert_eq!(
            check("https://other.test", Some("https://other.test")),
            Some(IssuerVerdict::AskClaimedIssuer)
        );
    }

    #[test]
    fn a_placeholder_stands_for_one_segment_of_the_path() {
        assert!(is_answer_from("https://id.test/{tenantid}/v2.0", "https://id.test/7/v2.0"));
        assert!(!is_answer_from("https://id.test/{tenantid}/v2.0", "https://id.test/7/8/v2.0"));
        assert!(!is_answer_from("https://{host}/v2.0", "https://id.test/v2.0"));
        assert!(!is_answer_from("https://id.test", "https://id.test/"));
    }
}
