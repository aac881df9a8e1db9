//! What lasts from one `initialize` to the next.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use moorline_core::message::ServerEvent;
use moorline_core::route::Reply;
use tokio::sync::{Mutex, watch};
use tokio::time::{sleep, timeout};

use super::pending::PendingRequests;
use crate::net::{Request, Response};
use crate::oauth::Renewal;
use crate::transport::remote::server::{Server, answers_probe};

const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

/// How long the server has to take the DELETE that ends a session.
const DELETE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long a reply is still expected on the GET stream after events may have been lost there.
const GAP_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Session {
    pub server: Arc<Server>,
    id: watch::Sender<Option<HeaderValue>>,
    pub version: OnceLock<HeaderValue>,
    /// Locked while the loss is reported, so that no `TurnedAway` overtakes `SessionLost`.
    lost: Mutex<bool>,
    pub pending: PendingRequests,
    pub get_stream: GetStreamStatus,
}

impl Session {
    pub fn new(server: &Arc<Server>) -> Arc<Self> {
        Arc::new(Self {
            server: server.clone(),
            id: watch::Sender::default(),
            version: OnceLock::new(),
            lost: Mutex::new(false),
            pending: PendingRequests::default(),
            get_stream: GetStreamStatus::default(),
        })
    }

    pub fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if let Some(id) = self.id.borrow().clone() {
            headers.insert(SESSION_ID, id);
        }
        if let Some(version) = self.version.get() {
            headers.insert(PROTOCOL_VERSION, version.clone());
        }
        headers
    }

    pub fn has_id(&self) -> bool {
        self.id.borrow().is_some()
    }

    /// Takes the session's id from `response`. Some servers give it late, or change it as they go.
    pub fn update_id(&self, response: &Response) {
        if let Some(id) = response.headers.get(SESSION_ID).filter(|id| !id.is_empty()) {
            self.id.send_replace(Some(id.clone()));
        }
    }

    /// Hands `message`, which holds `replies`, to the guard, and ends the requests that it answers.
    pub async fn receive(&self, message: Bytes, replies: &[Reply]) {
        if answers_probe(replies) {
            return;
        }
        let (ids, signals): (Vec<_>, Vec<_>) =
            self.pending.answered_by(replies).into_iter().unzip();
        self.server.deliver(message, ids).await;
        for answered in signals {
            answered.send_replace(true);
        }
    }

    pub async fn is_lost(&self) -> bool {
        *self.lost.lock().await
    }

    /// Tells the guard, once, that the server no longer knows the session.
    pub async fn report_lost(&self) {
        let mut lost = self.lost.lock().await;
        if !*lost {
            self.server.report(ServerEvent::SessionLost).await;
            *lost = true;
        }
    }

    pub async fn end(&self) {
        let delete = async {
            if self.has_id() && !self.is_lost().await {
                let url = self.server.url().clone();
                let request = Request::new(Method::DELETE, url, self.headers());
                let _ = self.server.authorizer.send(request, Renewal::None).await;
            }
        };
        let _ = timeout(DELETE_TIMEOUT, delete).await;
    }
}

/// Whether a reply can come on the GET stream.
#[derive(Default)]
pub(super) struct GetStreamStatus {
    /// Whether it is open, or being asked for.
    available: watch::Sender<bool>,
    /// How often it has broken in a way that may have lost events.
    gaps: watch::Sender<u64>,
}

impl GetStreamStatus {
    pub fn set_available(&self, available: bool) {
        self.available.send_replace(available);
    }

    pub async fn until_available(&self, wanted: bool) {
        let _ = self.available.subscribe().wait_for(|available| *available == wanted).await;
    }

    pub fn record_gap(&self) {
        self.gaps.send_modify(|gaps| *gaps += 1);
    }

    /// Ends when no reply can be expected there any more.
    pub async fn until_hopeless(&self) {
        let after_gap = async {
            let _ = self.gaps.subscribe().changed().await;
            sleep(GAP_TIMEOUT).await;
        };
        tokio::select! {
            () = self.until_available(false) => {}
            () = after_gap => {}
        }
    }
}
