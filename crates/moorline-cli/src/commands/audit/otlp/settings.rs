//! The collector's URL, and the variables that every OpenTelemetry exporter reads.

use std::time::Duration;

use moorline::internal::EndpointOptions;
use moorline::{Error, Result};
use percent_encoding::percent_decode_str;
use url::Url;

const LOGS_PATH: &str = "/v1/logs";
/// Longer than OpenTelemetry's ten seconds, since a request that is given up may be stored twice.
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Settings {
    /// The URL whose path ends in `/v1/logs`.
    pub url: Url,
    /// The URL as it was given, if it has another path. Some services take logs there.
    pub exact_url: Option<Url>,
    pub http: EndpointOptions,
}

impl Settings {
    pub fn read(given: &str) -> Result<Self> {
        let mut given = parse_url(given)?;
        given.set_fragment(None);
        let path = given.path().trim_end_matches('/');
        let base = path.strip_suffix(LOGS_PATH).unwrap_or(path);
        let mut url = given.clone();
        url.set_path(&format!("{base}{LOGS_PATH}"));
        let has_other_path = !base.is_empty() && base == path;

        let file = |name| variable(name).map(|(_, path)| path);
        let http = EndpointOptions {
            headers: headers()?,
            ca_file: file("CERTIFICATE"),
            client_cert: file("CLIENT_CERTIFICATE"),
            client_key: file("CLIENT_KEY"),
            timeout: timeout()?,
        };
        Ok(Self { url, exact_url: has_other_path.then_some(given), http })
    }
}

/// The error quotes nothing of the URL, which may hold a key.
fn parse_url(text: &str) -> Result<Url> {
    let fix = match Url::parse(text) {
        Ok(url) if !url.username().is_empty() || url.password().is_some() => {
            "put its credentials in OTEL_EXPORTER_OTLP_HEADERS"
        }
        Ok(url) if matches!(url.scheme(), "http" | "https") => return Ok(url),
        _ => "write one such as http://localhost:4318",
    };
    Err(Error::Configuration(format!("the URL of --otlp cannot be used: {fix}.")))
}

/// The name and value of the variable for logs, or else of that for all signals. Empty counts as unset.
fn variable(suffix: &str) -> Option<(String, String)> {
    ["OTEL_EXPORTER_OTLP_LOGS_", "OTEL_EXPORTER_OTLP_"].into_iter().find_map(|prefix| {
        let name = format!("{prefix}{suffix}");
        let value = std::env::var_os(&name)?.to_string_lossy().trim().to_owned();
        (!value.is_empty()).then_some((name, value))
    })
}

/// `name=value,name=value`, in which a value may be percent-encoded.
fn headers() -> Result<Vec<(String, String)>> {
    let Some((variable, list)) = variable("HEADERS") else { return Ok(Vec::new()) };
    let is_name = |name: &str| {
        !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    let mut headers = Vec::new();
    for (index, item) in list.split(',').enumerate().filter(|(_, item)| !item.trim().is_empty()) {
        let Some((name, value)) = item.split_once('=').filter(|(name, _)| is_name(name.trim()))
        else {
            return Err(Error::Configuration(format!(
                "item {} of {variable} is not NAME=VALUE. Write a list such as \
                 Authorization=Bearer%20TOKEN,X-Tenant=a.",
                index + 1
            )));
        };
        let value = percent_decode_str(value.trim()).decode_utf8_lossy();
        headers.push((name.trim().to_owned(), value.into_owned()));
    }
    Ok(headers)
}

fn timeout() -> Result<Duration> {
    let Some((variable, value)) = variable("TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    match value.parse() {
        // For OpenTelemetry, that means no limit.
        Ok(0) => Ok(Duration::MAX),
        Ok(millis) => Ok(Duration::from_millis(millis)),
        Err(_) => {
            Err(Error::Configuration(format!("{variable} must be a number of milliseconds.")))
        }
    }
}
