//! The URLs and header names that a policy, or a caller, may give for a remote server.

use url::Url;

/// Parses and normalises a server's URL. The error is the fix, and quotes nothing of the URL.
pub fn parse_url(text: &str) -> Result<Url, String> {
    let mut url = Url::parse(text)
        .map_err(|error| format!("{error}; write one such as https://example.com/mcp"))?;
    if !matches!(url.scheme(), "http" | "https") {
        return Err("it must start with http:// or https://".to_owned());
    }
    if !url.username().is_empty() || url.password().is_some() {
        return Err("a user-info part (NAME@) can disguise the host; put credentials in `headers`"
            .to_owned());
    }
    url.set_fragment(None);
    Ok(url)
}

/// Whether a policy or a caller may send the header. The error is the fix.
pub fn check_header_name(name: &str) -> Result<(), String> {
    let name = name.to_ascii_lowercase();
    if !crate::message::is_token(&name) {
        return Err("a header's name has letters, digits and -".to_owned());
    }
    let framing = ["host", "content-length", "transfer-encoding", "connection", "upgrade"];
    if framing.contains(&name.as_str()) || ["mcp-method", "mcp-name"].contains(&name.as_str()) {
        return Err("Moorline sets this header itself; remove it".to_owned());
    }
    Ok(())
}
