//! The keys of an entry that hosts have borrowed from each other. Each is recognised in any file.

/// The keys that give a URL, the preferred one first.
pub const URL: [&str; 3] = ["httpUrl", "serverUrl", "url"];

/// The keys that name the transport.
pub const TYPE: [&str; 3] = ["type", "transport", "transportType"];

/// The tables of headers whose values stand in the file.
pub const HEADERS: [&str; 2] = ["headers", "http_headers"];

/// With the URL, the keys that only a remote entry has.
pub const REMOTE: [&str; 12] = [
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "oauth",
    "oauth_resource",
    "oauthClientId",
    "oauthClientSecret",
    "oauthResource",
    "oauthScopes",
    "auth",
    "authProviderType",
];

/// The tables of OAuth settings.
pub const OAUTH_TABLES: [&str; 2] = ["oauth", "auth"];
pub const CLIENT_ID: &[&str] =
    &["/oauth/clientId", "/oauth/client_id", "/auth/CLIENT_ID", "/oauthClientId"];
pub const CLIENT_SECRET: &[&str] =
    &["/oauth/clientSecret", "/oauth/client_secret", "/auth/CLIENT_SECRET", "/oauthClientSecret"];
pub const SCOPES: &[&str] = &[
    "/oauth/scopes",
    "/oauth/scope",
    "/oauth/oauthScopes",
    "/auth/scopes",
    "/scopes",
    "/oauthScopes",
];
pub const CALLBACK_PORT: &[&str] = &["/oauth/callbackPort", "/oauth/callback_port"];
pub const REDIRECT_URI: &[&str] = &["/oauth/redirectUri", "/oauth/callback_url"];
pub const ISSUER: &[&str] = &["/oauth/issuer"];

/// Settings of a connection, outside the OAuth tables, that a policy cannot take over.
pub const NOT_CARRIED: &[&str] = &["/oauth_resource", "/oauthResource", "/requestOptions"];

/// A setting with which wrapping would break a server.
pub struct Obstacle {
    pub pointers: &'static [&'static str],
    /// The text of the one value that does no harm.
    pub harmless: Option<&'static str>,
    pub reason: &'static str,
}

pub const OBSTACLES: &[Obstacle] = &[
    Obstacle {
        pointers: &["/headersHelper", "/http_headers_helper"],
        harmless: None,
        reason: "the host computes its headers",
    },
    Obstacle {
        pointers: &["/authProviderType"],
        harmless: Some("dynamic_discovery"),
        reason: "it signs in with the host's own credentials",
    },
    Obstacle {
        pointers: &["/auth"],
        harmless: Some("oauth"),
        reason: "it signs in with the host's own credentials",
    },
    Obstacle {
        pointers: &["/sandboxEnabled"],
        harmless: Some("false"),
        reason: "the host's sandbox would keep the guard from its files",
    },
    Obstacle {
        pointers: &["/dev/debug", "/dev/debug/type"],
        harmless: Some("false"),
        reason: "the host attaches a debugger to its command",
    },
    Obstacle {
        pointers: &["/environment_id", "/experimental_environment"],
        harmless: Some("local"),
        reason: "it runs on another machine",
    },
    Obstacle {
        pointers: &["/remote"],
        harmless: Some("false"),
        reason: "it runs on another machine when the project is there",
    },
    Obstacle {
        pointers: &["/remoteConfigured"],
        harmless: Some("false"),
        reason: "the host's organisation writes this entry",
    },
];
