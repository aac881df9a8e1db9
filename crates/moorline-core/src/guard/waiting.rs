//! The client's messages that wait for a handshake or a listing.

use std::collections::HashMap;

use bytes::Bytes;

use super::requests::Parcel;
use super::{Guard, MAX_OPEN};
use crate::Error;
use crate::message::Id;

#[derive(Default)]
pub struct Waiting {
    /// In order of arrival, with a gap for each request that was withdrawn.
    items: Vec<Option<(Option<Id>, Parcel)>>,
    places: HashMap<Id, usize>,
    bytes: usize,
}

impl Waiting {
    pub fn take(&mut self) -> impl Iterator<Item = (Option<Id>, Parcel)> + use<> {
        std::mem::take(self).items.into_iter().flatten()
    }

    /// Takes out a request, and says whether it was there.
    pub fn withdraw(&mut self, id: &Id) -> bool {
        let removed = self.places.remove(id).and_then(|at| self.items.get_mut(at)?.take());
        self.bytes -= removed.as_ref().map_or(0, |(_, parcel)| parcel.bytes.len());
        removed.is_some()
    }
}

impl Guard {
    pub(super) fn wait(&mut self, id: Option<Id>, parcel: Parcel) {
        let waiting = &mut self.waiting;
        if waiting.items.len() < MAX_OPEN && waiting.bytes <= self.settings.max_message {
            waiting.bytes += parcel.bytes.len();
            waiting.places.extend(id.clone().map(|id| (id, waiting.items.len())));
            waiting.items.push(Some((id, parcel)));
        } else if let Some(id) = id {
            let why = "too many requests are waiting for the server. Try again later.";
            self.fail(&id, &Error::Connection(why.to_owned()));
        }
    }

    /// Puts what was waiting through the checks again.
    pub(super) fn resume(&mut self) {
        for (_, parcel) in self.waiting.take() {
            self.reconsider(parcel);
        }
    }

    /// Answers every request that was waiting.
    pub(super) fn fail_waiting(&mut self, reply: impl Fn(&Id) -> Bytes) {
        for id in self.waiting.take().filter_map(|(id, _)| id) {
            self.answer(&id, reply(&id));
        }
    }
}
