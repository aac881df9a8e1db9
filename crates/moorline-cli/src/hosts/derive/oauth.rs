//! The `oauth` key, from the OAuth settings of a host's entry.

use moorline_core::route::redirect_uri;
use moorline_core::text::quote;
use serde_json::{Value, json};
use url::Url;

use super::transport::object;
use crate::hosts::catalog::keys;
use crate::hosts::settings::places::{Owner, places};
use crate::hosts::settings::variables::Expander;
use crate::hosts::settings::{Server, Settings, text};
use crate::hosts::syntax::Object;

fn expanded(server: &Server, pointers: &[&str]) -> Option<String> {
    Some(Expander::of(server).value(&server.text(pointers)?).text)
}

pub fn bind(server: &Server, client_secret: Option<String>) -> Object {
    let scopes = keys::SCOPES.iter().find_map(|pointer| server.get(pointer));
    let scopes = scopes.map(|scopes| match scopes {
        Value::Array(items) => Vec::from_iter(items.iter().filter_map(Value::as_str)),
        text => text.as_str().unwrap_or_default().split_whitespace().collect(),
    });
    object(json!({
        "client_id": expanded(server, keys::CLIENT_ID),
        "client_secret": client_secret,
        "scopes": scopes,
        "issuer": expanded(server, keys::ISSUER),
        "redirect_uri": hosts_redirect_uri(server).filter(|uri| redirect_uri(uri).is_ok()),
    }))
}

/// The redirect URI that the host would use, where that matters: the user has chosen it, or a client is
/// registered with it.
fn hosts_redirect_uri(server: &Server) -> Option<String> {
    let host = server.place.host;
    let setting = |key: Option<&str>| {
        let (key, files) = (key?, places(host, host.user_files, Owner::User));
        let mut files = [&server.place].into_iter().chain(&files).flat_map(Settings::read);
        files.find_map(|file| text(file.root.get(key)?))
    };
    let chosen =
        expanded(server, keys::REDIRECT_URI).or_else(|| setting(host.redirect.uri_setting));
    let port =
        expanded(server, keys::CALLBACK_PORT).or_else(|| setting(host.redirect.port_setting));
    if chosen.is_some() || port.is_none() && server.text(keys::CLIENT_ID).is_none() {
        return chosen;
    }
    let mut uri = Url::parse(host.redirect.uri).ok()?;
    if let Some(port) = port.and_then(|port| port.parse().ok()) {
        uri.set_port(Some(port)).ok()?;
    }
    Some(uri.into())
}

/// A warning for each setting of the connection that the guard will not apply.
pub fn warnings(server: &Server) -> Vec<String> {
    let carried = [
        keys::CLIENT_ID,
        keys::CLIENT_SECRET,
        keys::SCOPES,
        keys::CALLBACK_PORT,
        keys::REDIRECT_URI,
        keys::ISSUER,
        &["/oauth/enabled"],
    ]
    .concat();
    let mut pointers: Vec<_> =
        keys::NOT_CARRIED.iter().map(|pointer| pointer.to_string()).collect();
    for table in keys::OAUTH_TABLES {
        let members =
            server.get(&format!("/{table}")).and_then(Value::as_object).into_iter().flatten();
        pointers.extend(members.map(|(key, _)| format!("/{table}/{key}")));
    }
    pointers
        .retain(|pointer| server.get(pointer).is_some() && !carried.contains(&pointer.as_str()));
    let key = |pointer: &String| quote(&pointer.trim_start_matches('/').replace('/', "."));
    let mut warnings: Vec<_> = pointers
        .iter()
        .map(|pointer| format!("the guard does not apply its {}.", key(pointer)))
        .collect();
    if hosts_redirect_uri(server).is_some_and(|uri| redirect_uri(&uri).is_err()) {
        warnings.push(
            "the guard cannot use its redirect URI, which is not plain http on this machine."
                .into(),
        );
    }
    warnings
}
