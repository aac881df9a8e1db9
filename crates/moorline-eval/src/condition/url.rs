//! `url(text)`: the parts of a URL, if every parser would find the same ones.

use std::collections::HashMap;

use cel::Value;
use percent_encoding::percent_decode_str;
use url::{Host, Url};

pub(super) const FIELDS: [&str; 4] = ["scheme", "host", "port", "path"];

/// IDNA 2003, which Python still follows, maps these to other names than IDNA 2008 does.
const IDNA_DEVIATIONS: [char; 5] = ['ß', 'ẞ', 'ς', '\u{200c}', '\u{200d}'];

/// What is wrong with the text. It follows "the URL".
type Fault = &'static str;

/// A map with the keys in [`FIELDS`].
pub(super) fn parts(text: &str) -> Result<Value, Fault> {
    if text.contains(char::is_control) || text.trim() != text {
        return Err("has a control character, or a space at one end");
    }
    let Some((_, rest)) = text.split_once("://").filter(|(scheme, _)| !scheme.contains(':')) else {
        return Err("does not start with a scheme and `://`");
    };
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    let written_path = rest.split(['?', '#']).next().unwrap_or_default();
    if authority.contains('\\') || written_path.contains('\\') {
        return Err("has a backslash, which parsers read differently");
    }
    if authority.contains('@') || looks_like_user_info(rest) {
        return Err("has user-info before an `@`, which parsers read differently");
    }
    let url = Url::parse(text).map_err(|_| "is malformed")?;
    let port = url.port_or_known_default().map_or(Value::Null, |port| Value::Int(port.into()));
    let values = [
        url.scheme().into(),
        host(&url, authority)?.into(),
        port,
        path(&url, written_path)?.into(),
    ];
    Ok(FIELDS.into_iter().zip(values).collect::<HashMap<_, Value>>().into())
}

/// A parser that ends the host only at a `/` takes `https://a.example#@b.example` for `b.example`.
/// `after_host` may still be an honest query, such as `?to=me@b.example`.
fn looks_like_user_info(after_host: &str) -> bool {
    after_host.split(['/', '=']).next().unwrap_or_default().contains('@')
}

fn host(url: &Url, authority: &str) -> Result<String, Fault> {
    if authority.is_empty() {
        return if url.scheme() == "file" { Ok(String::new()) } else { Err("has no host") };
    }
    let written = match authority.rsplit_once(':') {
        Some((host, port)) if !port.contains(']') => host,
        _ => authority,
    };
    let unclear = "has a host that parsers read differently";
    if written.contains('%') || written.contains(IDNA_DEVIATIONS) {
        return Err(unclear);
    }
    // `Url` normalises the host only for the schemes of the web.
    match Host::parse(written).map_err(|_| "is malformed")? {
        Host::Domain(name) => {
            let name = name.strip_suffix('.').unwrap_or(&name);
            let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
            let is_label = |label: &str| !label.is_empty() && label.chars().all(is_plain);
            if name.split('.').all(is_label) { Ok(name.to_owned()) } else { Err(unclear) }
        }
        // `010.0.0.1` is 8.0.0.1 to some and 10.0.0.1 to others.
        Host::Ipv4(address) if address.to_string() != written => Err(unclear),
        Host::Ipv4(address) => Ok(address.to_string()),
        Host::Ipv6(address) => Ok(match address.to_ipv4_mapped() {
            Some(address) => address.to_string(),
            None => format!("[{address}]"),
        }),
    }
}

/// `Url` has resolved `.` and `..`. Servers also merge slashes and decode what needed no encoding.
fn path(url: &Url, written: &str) -> Result<String, Fault> {
    // `/a//../b` is `/a/b` by the standard, and `/b` to a server that merges slashes first.
    if climbs(url.path()) || (written.contains("//") && climbs(written)) {
        return Err("has a `..` in its path that servers read differently");
    }
    let mut path = String::from("/");
    let mut rest = url.path();
    while let Some(next) = rest.chars().next() {
        let escape = rest.get(..3).and_then(escaped_byte);
        match escape {
            Some(byte) if byte.is_ascii_alphanumeric() || b"-._~".contains(&byte) => {
                path.push(byte.into());
            }
            Some(byte) => path.push_str(&format!("%{byte:02X}")),
            None if next == '/' && path.ends_with('/') => {}
            None => path.push(next),
        }
        let length = if escape.is_some() { 3 } else { next.len_utf8() };
        rest = rest.get(length..).unwrap_or_default();
    }
    Ok(path)
}

/// The byte that three characters such as `%2f` stand for.
fn escaped_byte(text: &str) -> Option<u8> {
    let digits = text.strip_prefix('%').filter(|digits| !digits.starts_with('+'))?;
    u8::from_str_radix(digits, 16).ok()
}

/// Whether a server finds `..` in `path` if it decodes twice, reads `\` as `/` and drops `;parameters`.
fn climbs(path: &str) -> bool {
    let once = percent_decode_str(path).decode_utf8_lossy();
    let twice = percent_decode_str(&once).decode_utf8_lossy();
    twice.split(['/', '\\']).any(|segment| segment.split([';', '\0']).next() == Some(".."))
}
