//! Sending a request again when the server is not available for a moment.

use std::time::Duration;

use http::StatusCode;
use moorline_core::Result;
use tokio::time::sleep;

use crate::net::Response;

const MAX_RETRIES: u32 = 3;
/// The first pause, unless the server names one. Each later pause is twice as long.
const FIRST_PAUSE: Duration = Duration::from_millis(500);
/// If the server asks for a longer pause, its answer stands.
const MAX_PAUSE: Duration = Duration::from_secs(30);

/// When a request is sent again after 429, 502, 503 or 504.
#[derive(Clone, Copy)]
pub(super) enum Retry {
    Never,
    /// If the answer has `Retry-After`.
    WhenAsked,
    /// Always. This is for the start of a session, because no host restarts a guard that fails there.
    WhenUnavailable,
}

pub(super) async fn with_retries<F: Future<Output = Result<Response>>>(
    retry: Retry,
    send: impl Fn() -> F,
) -> Result<Response> {
    for retries in 0..MAX_RETRIES {
        let response = send().await?;
        let is_unavailable = matches!(
            response.status,
            StatusCode::TOO_MANY_REQUESTS
                | StatusCode::BAD_GATEWAY
                | StatusCode::SERVICE_UNAVAILABLE
                | StatusCode::GATEWAY_TIMEOUT
        );
        if !is_unavailable {
            return Ok(response);
        }
        let pause = match (retry, response.retry_after()) {
            (Retry::WhenAsked | Retry::WhenUnavailable, Some(pause)) if pause <= MAX_PAUSE => pause,
            (Retry::WhenUnavailable, None) => FIRST_PAUSE * 2u32.pow(retries),
            _ => return Ok(response),
        };
        drop(response);
        sleep(pause).await;
    }
    send().await
}
