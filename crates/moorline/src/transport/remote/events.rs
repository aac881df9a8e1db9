//! Server-sent events, read from one response after another.

use std::num::NonZeroUsize;
use std::time::Duration;

use bytes::Bytes;
use http::HeaderValue;
use moorline_core::Error;
use sse_core::{SseDecoder, SseEvent};

use crate::net::Response;

pub(super) const EVENT_STREAM: &str = "text/event-stream";

const DEFAULT_RETRY: Duration = Duration::from_secs(1);
/// Keeps `retry: 0` from turning into a busy loop.
const LEAST_RETRY: Duration = Duration::from_millis(20);

pub(super) enum Event {
    Message(Bytes),
    Endpoint(String),
}

/// Why a response has no more events.
pub(super) enum End {
    /// It ended or broke. The stream may go on in another response.
    Cut(Error),
    /// An event was over the limit. Resuming would bring it again.
    TooLarge(Error),
}

pub(super) struct EventStream {
    response: Response,
    decoder: SseDecoder,
    unread: Bytes,
    limit: usize,
    /// How long the server wants the client to wait before it resumes.
    pub retry: Duration,
}

impl EventStream {
    pub fn new(response: Response, limit: usize) -> Self {
        let decoder = SseDecoder::with_limit(NonZeroUsize::MIN.saturating_add(limit));
        Self { response, decoder, unread: Bytes::new(), limit, retry: DEFAULT_RETRY }
    }

    /// The value of `Last-Event-ID`, if the stream can be resumed.
    pub fn last_event_id(&self) -> Option<HeaderValue> {
        self.decoder.last_event_id().and_then(|id| HeaderValue::from_str(id).ok())
    }

    pub fn resume(&mut self, response: Response) {
        self.decoder.reconnect();
        (self.response, self.unread) = (response, Bytes::new());
    }

    /// The next event that means something in MCP. Events without data only carry an id.
    pub async fn next(&mut self) -> Result<Event, End> {
        loop {
            match self.decoder.next(&mut self.unread) {
                Some(Ok(SseEvent::Message(event))) if event.data.trim().is_empty() => {}
                Some(Ok(SseEvent::Message(event))) => match &*event.event {
                    "message" => return Ok(Event::Message(event.data.into())),
                    "endpoint" => return Ok(Event::Endpoint(event.data)),
                    _ => {}
                },
                Some(Ok(SseEvent::Retry(millis))) => {
                    self.retry = Duration::from_millis(millis.into()).max(LEAST_RETRY)
                }
                Some(Err(_)) => return Err(End::TooLarge(self.response.too_large(self.limit))),
                None => {
                    self.unread =
                        self.response.chunk().await.map_err(End::Cut)?.ok_or_else(|| {
                            End::Cut(Error::Connection(format!(
                                "{} closed its event stream.",
                                self.response.source()
                            )))
                        })?;
                }
            }
        }
    }
}
