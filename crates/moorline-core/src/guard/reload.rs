//! Taking an edited policy in the middle of a session.

use std::sync::Arc;

use super::log::Topic;
use super::{Effect, Guard, State};
use crate::Error;
use crate::check::{Decision, Event};
use crate::message::{Object, Role, reply};
use crate::policy::{Action, Check, Policy, Verdict};
use crate::text::quote;

impl Guard {
    /// Takes `policy` in the place of the one with its path, which may be a managed one. The session
    /// ends if its server is no longer the same entry with the same `transport`.
    pub fn on_policy_edited(&mut self, policy: &Arc<Policy>) {
        if !matches!(self.state, State::Open) {
            return;
        }
        if let Err(error) = self.switch_policy(policy) {
            return self.close(error);
        }
        let reason = format!("{} has been edited, and is now in force", policy.path.display());
        self.session
            .effects
            .push_back(Effect::Notice(format!("{}: {reason}.", quote(self.identity.key()))));
        let verdict = Verdict::new(Action::Allow, Check::Reload, reason);
        self.record(Decision::new(Event::Policy, verdict), Topic::Findings);
        self.waiting.wake();
        self.resume();
    }

    /// The user's policy has been edited and does not load, so the old one stays in force.
    pub fn on_policy_broken(&mut self, error: &Error) {
        let path = self.identity.policy().path.display();
        let reason =
            format!("{path} has been edited and does not load, so the old policy stays in force");
        let verdict = Verdict::new(Action::Warn, Check::Reload, reason);
        self.record(Decision::new(Event::Policy, verdict), Topic::Findings);
        self.session.effects.push_back(Effect::Notice(error.to_string()));
    }

    fn switch_policy(&mut self, policy: &Arc<Policy>) -> Result<(), Error> {
        let mut identity = self.identity.under(policy)?;
        if self.session.handshake.is_identified() {
            let info = Object::of(self.session.handshake.server_info().unwrap_or_default());
            identity
                .check_server_info(info.text("name").as_deref(), info.text("version").as_deref())?;
        }
        let earlier = std::mem::replace(&mut self.identity, identity);
        let earlier_roots = self.lock.basis().layers.roots_result();
        self.follow_identity()?;
        self.lock.follow_policy(&self.identity, &self.settings);

        let session = &mut self.session;
        session.items.mark_changed(session.sequence.next());
        if session.handshake.version().is_none() {
            // In the stateless era, a server asks for the roots with each request.
            return Ok(());
        }
        if self.lock.basis().layers.roots_result() != earlier_roots {
            let method = "notifications/roots/list_changed";
            session.send_to_server(reply::request(None, method, "{}"), Role::Other, Some(method));
        }
        let entries = [earlier.entry(), self.identity.entry()];
        if entries.iter().any(|entry| entry.prompts.is_some()) {
            session.announce_changed("notifications/prompts/list_changed");
        }
        if entries.iter().any(|entry| entry.resources.is_some()) {
            session.announce_changed("notifications/resources/list_changed");
        }
        Ok(())
    }
}
