//! The guard's own questions to the user, in the handshake era. Each is a request to the client that
//! the server never hears of, and its subject is parked until the answer comes.

use super::Guard;
use super::outcome::Awaited;
use crate::check::{Origin, Subject};
use crate::message::{Id, reply};
use crate::session::Answer;

impl Guard {
    /// Sends the client the elicitation with these `params`, and returns its id.
    pub(super) fn ask(&mut self, params: &str) -> Id {
        let session = &mut self.session;
        let id = Id::text(&session.nonces.next());
        session.questions.insert(id.clone(), session.now());
        session.send_to_client(reply::request(Some(&id), "elicitation/create", params));
        id
    }

    /// Lets the subject of the question `id` go on with `answer`. Returns whether that was open.
    pub(super) fn on_answer(&mut self, id: &Id, answer: Answer) -> bool {
        if !self.session.questions.remove(id) {
            return false;
        }
        let awaited = Awaited::Answer(id.clone());
        for (mut subject, _) in self.waiting.take(|_, it| *it == awaited) {
            subject.set_answer(answer);
            self.check(subject);
        }
        true
    }

    pub(super) fn expire_questions(&mut self) {
        for id in self.session.questions.expired(self.session.now()) {
            self.cancel_question(&id, "There was no answer in time.");
            self.on_answer(&id, Answer::TimedOut);
        }
    }

    /// Withdraws the question about the request `id` of the client.
    pub(super) fn withdraw_question_of_client(&mut self, id: &Id) {
        self.withdraw(
            |subject| matches!(subject, Subject::Request(it) if it.request.ticket.id == *id),
        );
    }

    /// Withdraws the question about the request `id` of the server.
    pub(super) fn withdraw_question_of_server(&mut self, id: &Id) {
        self.withdraw(|subject| match subject {
            Subject::Server(message) => {
                matches!(&message.origin, Origin::Request(own, _) if own == id)
            }
            _ => false,
        });
    }

    fn withdraw(&mut self, is_cancelled: impl Fn(&Subject) -> bool) {
        if self.session.questions.count() == 0 {
            return;
        }
        let is_withdrawn = |subject: &Subject, awaited: &Awaited| {
            matches!(awaited, Awaited::Answer(_)) && is_cancelled(subject)
        };
        for (_, awaited) in self.waiting.take(is_withdrawn) {
            if let Awaited::Answer(id) = awaited {
                self.session.questions.remove(&id);
                self.cancel_question(&id, "The request was cancelled.");
            }
        }
    }

    fn cancel_question(&mut self, id: &Id, why: &str) {
        let params = format!(r#"{{"requestId":{id},"reason":"{why}"}}"#);
        self.session.send_to_client(reply::request(None, "notifications/cancelled", &params));
    }
}
