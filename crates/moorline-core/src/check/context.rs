//! What a check can see besides its subject.

use std::sync::{Arc, OnceLock};

use super::catalog::Catalog;
use crate::lock::{LockUpdate, Pins};
use crate::origin::Identity;
use crate::policy::{Action, Entry};
use crate::secret::Secrets;
use crate::session::{Handshake, ServerRequests, Tasks, ToolCache};
use crate::settings::Settings;

/// What a definition is judged by. The guard makes a new one whenever a part of it changes.
pub(crate) struct Basis {
    pub entry: Arc<Entry>,
    /// Whether `entry` is in the policy, and does not just stand for an unlisted server.
    pub is_listed: bool,
    pub default_action: Action,
    pub pins: Arc<Pins>,
    /// The pins that this session has had and that the lock has since lost. They still show a change,
    /// so that checking out an older lock lets nothing in.
    pub lost_pins: Pins,
    pub locked: bool,
    /// Whether to try to complete the pins that came from format 1.
    pub completes_pins: bool,
    pub secrets: Secrets,
    /// A `serverInfo` that the screen has passed. In the stateless era, every result repeats it.
    pub(super) clean_server_info: OnceLock<String>,
}

impl Basis {
    pub fn new(identity: &Identity, pins: Arc<Pins>, settings: &Settings) -> Self {
        Self {
            entry: identity.entry().clone(),
            is_listed: identity.is_listed(),
            default_action: identity.default_action(),
            pins,
            lost_pins: Pins::default(),
            locked: settings.locked,
            completes_pins: true,
            secrets: settings.secrets.clone(),
            clean_server_info: OnceLock::new(),
        }
    }

    /// The same basis with the pins that the lock has now.
    pub fn with_pins(&self, pins: Arc<Pins>) -> Self {
        Self {
            entry: self.entry.clone(),
            lost_pins: self.pins.missing_from(&pins, &self.lost_pins),
            pins,
            secrets: self.secrets.clone(),
            clean_server_info: OnceLock::new(),
            ..*self
        }
    }

    pub(super) fn update_to(&self, pins: Pins, is_required: bool) -> LockUpdate {
        let (key, before) = (self.entry.name.clone(), self.pins.clone());
        LockUpdate { key, before, after: Arc::new(pins), is_required }
    }
}

/// The subjects that are with a worker, and that later ones of their kind must not overtake.
#[derive(Default, Clone, Copy)]
pub(crate) struct Busy {
    pub call: bool,
    pub listing: bool,
}

/// The session, as the checks see it.
pub(crate) struct Context<'a> {
    pub settings: &'a Settings,
    pub identity: &'a Identity,
    pub basis: &'a Arc<Basis>,
    pub catalog: &'a Arc<Catalog>,
    pub handshake: &'a Handshake,
    pub tool_cache: &'a ToolCache,
    pub server_requests: &'a ServerRequests,
    pub tasks: &'a Tasks,
    /// The place in the session's sequence at which the latest finished read of the lock began.
    pub lock_read: u64,
    pub busy: Busy,
}
