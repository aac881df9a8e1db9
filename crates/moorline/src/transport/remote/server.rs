//! The server as both transports see it: requests go out with its credentials, and reports go to
//! the guard.

use std::time::Duration;

use bytes::Bytes;
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderValue, Method, StatusCode};
use moorline_core::message::{Id, Outgoing, Role, ServerEvent};
use moorline_core::{Error, Result};
use tokio::sync::mpsc;
use url::Url;

use crate::net::{Client, Request, Response};
use crate::oauth::{Authorizer, Renewal};

/// How much of an error's body is read, and for how long.
const ERROR_BODY: usize = 1 << 20;
const ERROR_BODY_TIME: Duration = Duration::from_secs(5);

pub(super) struct Server {
    pub client: Client,
    pub events: mpsc::Sender<ServerEvent>,
    pub authorizer: Authorizer,
}

/// An answer with an error status.
pub(super) struct Rejection {
    pub status: StatusCode,
    pub body: Bytes,
    pub error: Error,
}

impl Server {
    pub async fn new(client: Client, events: mpsc::Sender<ServerEvent>) -> Result<Self> {
        let authorizer = Authorizer::open(client.clone()).await?;
        Ok(Self { client, events, authorizer })
    }

    pub fn url(&self) -> &Url {
        self.client.approved().url()
    }

    pub fn max_message(&self) -> usize {
        self.client.context().max_message
    }

    pub async fn post(
        &self,
        url: Url,
        mut headers: HeaderMap,
        message: &Outgoing,
    ) -> Result<Response> {
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        let repeatable = matches!(
            message.role,
            Role::Initialize(_)
                | Role::Initialized
                | Role::Cancel(_)
                | Role::Request { repeatable: true, .. }
        );
        let request = Request {
            body: message.bytes.clone(),
            repeatable,
            ..Request::new(Method::POST, url, headers)
        };
        self.authorizer
            .send(
                request,
                if request_id(message).is_some() { Renewal::Login } else { Renewal::Refresh },
            )
            .await
    }

    /// Asks for an event stream.
    pub async fn get(&self, mut headers: HeaderMap, renewal: Renewal) -> Result<Response> {
        headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream"));
        self.authorizer.send(Request::new(Method::GET, self.url().clone(), headers), renewal).await
    }

    /// Reads an answer with an error status. Its body may echo a secret, so the error leaves it out.
    pub async fn rejection(&self, mut response: Response, advice: &str) -> Rejection {
        let body = tokio::time::timeout(
            ERROR_BODY_TIME,
            response.bytes(ERROR_BODY.min(self.max_message())),
        )
        .await;
        let advice = match response.status {
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => " Check the entry's credentials.",
            StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED | StatusCode::BAD_REQUEST => {
                advice
            }
            _ => "",
        };
        Rejection {
            status: response.status,
            body: body.ok().and_then(Result::ok).unwrap_or_default(),
            error: Error::Connection(format!(
                "{} answered {}.{advice}",
                response.source(),
                response.status
            )),
        }
    }

    /// Hands `event` to the guard. A guard that has gone ends the transport by other means.
    pub async fn report(&self, event: ServerEvent) {
        let _ = self.events.send(event).await;
    }

    /// Hands over a message that claims to answer `ids`, and ends their exchanges in case the guard
    /// does not accept it.
    pub async fn deliver(&self, message: Bytes, ids: impl IntoIterator<Item = Id>) {
        self.report(ServerEvent::Message(message)).await;
        for id in ids {
            self.report(ServerEvent::Failed(
                id,
                Error::Connection("the server's reply was not valid.".to_owned()),
            ))
            .await;
        }
    }

    /// Reports that `message` failed: to the guard if it is a request, else to the user.
    pub async fn fail(&self, message: &Outgoing, error: Error) {
        match request_id(message) {
            Some(id) => self.report(ServerEvent::Failed(id.clone(), error)).await,
            None => (self.client.context().notice)(&format!(
                "a message did not reach the server: {}",
                error.message()
            )),
        }
    }

    pub async fn reject(&self, message: &Outgoing, Rejection { body, error, .. }: Rejection) {
        match request_id(message) {
            Some(id) => self.report(ServerEvent::Rejected(id.clone(), body, error)).await,
            None => self.fail(message, error).await,
        }
    }

    /// Reports that `message` did not run because its session was gone.
    pub async fn turn_away(&self, message: &Outgoing) {
        if let Some(id) = request_id(message) {
            self.report(ServerEvent::TurnedAway(id.clone())).await;
        }
    }
}

pub(super) fn request_id(message: &Outgoing) -> Option<&Id> {
    match &message.role {
        Role::Initialize(id) | Role::Request { id, .. } => Some(id),
        _ => None,
    }
}

/// `cause`, for a request that the server had accepted.
pub(super) fn unanswered(cause: Error) -> Error {
    match cause {
        Error::Connection(why) => {
            Error::Connection(format!("{why} No reply had come, and the request may have run."))
        }
        other => other,
    }
}
