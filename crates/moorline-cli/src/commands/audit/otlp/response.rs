//! What a collector's response means for the records that it was sent.

use std::time::Duration;

use moorline::internal::Reply;
use moorline::{Error, Result};
use moorline_core::text;
use serde_json::Value;

/// The most characters of a collector's own words that a message quotes.
const MAX_QUOTE: usize = 300;

/// Each text is a sentence that is safe to print.
pub enum Answer {
    /// They have arrived, but for `rejected` of them. The collector does not say which.
    Accepted { rejected: usize, warning: Option<String> },
    /// The same request may work later.
    Unavailable { why: String, after: Option<Duration> },
    /// The request is too large, or something in it is not acceptable.
    BadData(String),
    /// No logs are taken at this path.
    NotFound(String),
    /// No request will work until the user has changed something.
    Refused(String),
}

impl Answer {
    pub fn of(reply: Result<Reply>) -> Result<Self> {
        let reply = match reply {
            Ok(reply) => reply,
            Err(
                Error::Connection(why) | Error::DnsResolution(why) | Error::PinnedConnection(why),
            ) => return Ok(Self::Unavailable { why, after: None }),
            Err(error) => return Err(error),
        };
        let json: Value = serde_json::from_str(&reply.body).unwrap_or_default();
        let words = json.get("message").and_then(Value::as_str).unwrap_or(&reply.body);
        let why = match quote(&reply, words) {
            Some(words) => format!("{} answered {}: {words}", reply.source, reply.status),
            None => format!("{} answered {}.", reply.source, reply.status),
        };
        Ok(match reply.status {
            // A portal or a web application says 200 to anything.
            200..300 if reply.media_type == "text/html" => Self::NotFound(format!(
                "{} answered with a web page, so it is no OTLP collector.",
                reply.source
            )),
            200..300 => accepted(&reply, &json),
            // OTLP names only 429 and 502 to 504, for senders that would otherwise drop the records.
            408 | 429 | 500.. => Self::Unavailable { why, after: reply.retry_after },
            400 | 413 | 422 => Self::BadData(why),
            404 | 405 => Self::NotFound(why),
            401 | 403 => Self::Refused(format!("{why} Check OTEL_EXPORTER_OTLP_HEADERS.")),
            _ => Self::Refused(why),
        })
    }
}

/// Protobuf's JSON has two spellings of each name, and a count may be a number or a string.
fn accepted(reply: &Reply, json: &Value) -> Answer {
    let partial = json.get("partialSuccess").or_else(|| json.get("partial_success"));
    let member = |camel: &str, snake: &str| partial?.get(camel).or_else(|| partial?.get(snake));
    let rejected = member("rejectedLogRecords", "rejected_log_records")
        .and_then(|count| count.to_string().trim_matches('"').parse().ok());
    let warning = member("errorMessage", "error_message").and_then(Value::as_str);
    Answer::Accepted {
        rejected: rejected.unwrap_or(0),
        warning: warning.and_then(|words| quote(reply, words)),
    }
}

/// The collector's words as a sentence. They may repeat the request's credentials.
fn quote(reply: &Reply, words: &str) -> Option<String> {
    let words = reply.secrets.redact(words);
    let words = text::excerpt(words.trim().trim_end_matches('.'), MAX_QUOTE);
    (!words.is_empty()).then(|| words + ".")
}
