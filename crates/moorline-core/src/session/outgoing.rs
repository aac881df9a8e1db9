//! What a transport is told about each message for the server.

use std::sync::Arc;

use bytes::Bytes;

use super::handshake::Handshake;
use super::request::Envelope;
use crate::message::{Object, Outgoing, Role, is_token, routing_headers, single_line};

pub(crate) struct Framing {
    over_http: bool,
    /// The version of the latest request, if that was stateless.
    stateless_version: Option<Arc<str>>,
}

impl Framing {
    pub fn new(over_http: bool) -> Self {
        Self { over_http, stateless_version: None }
    }

    /// Whether the latest request was of the stateless era.
    pub fn is_stateless(&self) -> bool {
        self.stateless_version.is_some()
    }

    /// The headers of a request that the guard writes.
    pub fn own_headers(&self, method: &str, is_stateless: bool) -> Vec<(String, String)> {
        if !self.over_http {
            return Vec::new();
        }
        let mut headers = vec![("Cache-Control".to_owned(), "no-cache".to_owned())];
        if is_stateless {
            headers.extend(routing_headers(method, &Object::default()));
        }
        headers
    }

    pub fn request(
        &mut self,
        bytes: Bytes,
        role: Role,
        envelope: Option<&Envelope>,
        headers: Vec<(String, String)>,
        handshake: &Handshake,
    ) -> Outgoing {
        self.stateless_version = envelope.map(|envelope| envelope.version.clone());
        self.frame(bytes, role, headers, handshake)
    }

    /// A notification with this method, or a reply. It belongs to the era of the latest request.
    pub fn other(
        &self,
        bytes: Bytes,
        role: Role,
        method: Option<&str>,
        handshake: &Handshake,
    ) -> Outgoing {
        let headers = match method {
            Some(method) if self.over_http && self.is_stateless() => {
                routing_headers(method, &Object::default())
            }
            _ => Vec::new(),
        };
        self.frame(bytes, role, headers, handshake)
    }

    fn frame(
        &self,
        bytes: Bytes,
        role: Role,
        headers: Vec<(String, String)>,
        handshake: &Handshake,
    ) -> Outgoing {
        let has_version_header = self.over_http && !matches!(role, Role::Initialize(_));
        let version = self.stateless_version.as_ref().or(handshake.version());
        Outgoing {
            bytes: single_line(bytes),
            role,
            protocol_version: version.filter(|it| has_version_header && is_token(it)).cloned(),
            stateless: self.is_stateless(),
            headers,
        }
    }
}
