//! How far the server has got in saying who it is: by `initialize` in the handshake era, and by
//! `server/discover` in the stateless one.

use std::sync::Arc;

use crate::message::Object;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub(crate) enum Phase {
    /// The server has not said who it is.
    #[default]
    Unknown,
    /// `server/discover` is pending.
    Discovering,
    /// `initialize` is pending. The guard sends its own to renew a lost session.
    Initializing { is_own: bool, was_identified: bool },
    /// The server has answered `initialize`, and that reply is being checked.
    Answering,
    /// The guard is restoring this many settings of a renewed session.
    Restoring(usize),
    /// The server's name and version have passed.
    Identified,
    /// The server has forgotten the session that `initialize` opened.
    Lost,
}

#[derive(Default)]
pub(crate) struct Handshake {
    phase: Phase,
    /// The `params` of the `initialize` that succeeded.
    params: Option<String>,
    /// The version that it agreed on.
    version: Option<Arc<str>>,
    /// How many times the server has lost its session.
    losses: u64,
    /// Whether it has lost the one that `params` opened.
    needs_renewal: bool,
    /// The server's latest report of itself, so that an unchanged one is not checked again.
    server_info: Option<String>,
}

impl Handshake {
    pub fn phase(&self) -> Phase {
        self.phase
    }

    pub fn is_identified(&self) -> bool {
        match self.phase {
            Phase::Answering | Phase::Restoring(_) | Phase::Identified => true,
            Phase::Initializing { was_identified, .. } => was_identified,
            Phase::Unknown | Phase::Discovering | Phase::Lost => false,
        }
    }

    /// Whether `initialize` is under way. The client's other messages wait, and so keep their order.
    pub fn is_under_way(&self) -> bool {
        match self.phase {
            Phase::Initializing { .. } | Phase::Answering | Phase::Restoring(_) => true,
            Phase::Unknown | Phase::Discovering | Phase::Identified | Phase::Lost => false,
        }
    }

    pub fn version(&self) -> Option<&Arc<str>> {
        self.version.as_ref()
    }

    pub fn losses(&self) -> u64 {
        self.losses
    }

    /// The `params` with which to renew the session, if it is lost.
    pub fn renewal_params(&self) -> Option<&str> {
        self.params.as_deref().filter(|_| self.phase == Phase::Lost)
    }

    /// The capabilities that the client declared in the `initialize` that succeeded.
    pub fn client_capabilities(&self) -> Object<'_> {
        Object::of(self.params.as_deref().unwrap_or_default()).object("capabilities")
    }

    pub fn server_info(&self) -> Option<&str> {
        self.server_info.as_deref()
    }

    pub fn has_checked(&self, server_info: &str) -> bool {
        self.server_info.as_deref() == Some(server_info)
    }

    pub fn on_initialize_sent(&mut self, is_own: bool) {
        self.phase = Phase::Initializing { is_own, was_identified: self.is_identified() };
    }

    pub fn on_initialize_failed(&mut self) {
        self.phase = match self.phase {
            _ if self.needs_renewal => Phase::Lost,
            Phase::Initializing { was_identified: true, .. } => Phase::Identified,
            _ => Phase::Unknown,
        };
    }

    pub fn on_initialize_answered(&mut self, params: String, version: Option<Arc<str>>) {
        (self.params, self.version, self.needs_renewal) = (Some(params), version, false);
        self.phase = Phase::Answering;
    }

    /// The reply to `initialize` has been dealt with, and this many settings are being restored.
    pub fn on_reply_checked(&mut self, restoring: usize) {
        if self.phase == Phase::Answering {
            self.phase =
                if restoring == 0 { Phase::Identified } else { Phase::Restoring(restoring) };
        }
    }

    pub fn on_setting_restored(&mut self) {
        if let Phase::Restoring(left) = self.phase {
            self.phase = if left > 1 { Phase::Restoring(left - 1) } else { Phase::Identified };
        }
    }

    pub fn on_discover_sent(&mut self) {
        if self.phase == Phase::Unknown {
            self.phase = Phase::Discovering;
        }
    }

    pub fn on_discover_failed(&mut self) {
        if self.phase == Phase::Discovering {
            self.phase = Phase::Unknown;
        }
    }

    /// The server's report of itself has passed its checks.
    pub fn on_identified(&mut self, server_info: Option<&str>) {
        self.server_info = server_info.map(str::to_owned);
        match &mut self.phase {
            Phase::Unknown | Phase::Discovering => self.phase = Phase::Identified,
            Phase::Initializing { was_identified, .. } => *was_identified = true,
            Phase::Answering | Phase::Restoring(_) | Phase::Identified | Phase::Lost => {}
        }
    }

    pub fn on_session_lost(&mut self) {
        self.losses += 1;
        self.server_info = None;
        self.needs_renewal = self.params.is_some();
        match &mut self.phase {
            Phase::Initializing { was_identified, .. } => *was_identified = false,
            Phase::Discovering => {}
            _ => self.phase = if self.needs_renewal { Phase::Lost } else { Phase::Unknown },
        }
    }
}
