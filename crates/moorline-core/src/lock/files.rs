//! The pins of `pin_files`.

use super::held::Held;
use super::pins::{Pins, Standing, Variant};
use super::subject::Subject;
use crate::message::Canonical;
use crate::policy::{Check, Verdict};
use crate::secret::Secrets;
use crate::text::quote;

impl Pins {
    /// Compares the digests of `pin_files`, each with its item, and returns those that are refused.
    /// Unless `locked`, one that has no pin is recorded.
    pub fn check_files(&mut self, digests: &[(String, String)], locked: bool) -> Vec<Held> {
        let mut held = Vec::new();
        for (path, digest) in digests {
            let subject = Subject::File(path.clone());
            let value = Canonical::string(&format!("sha256:{digest}"));
            let (rule, problem) = match self.standing(&subject, &value, &Secrets::default()) {
                Standing::Pinned(_) => continue,
                Standing::Unpinned if !locked => {
                    self.add(&subject, Variant::first_seen(value, Vec::new()));
                    continue;
                }
                Standing::Unpinned => (Check::Locked, "has no pin, and --locked is on"),
                Standing::Changed | Standing::HarmlessChange(_) => {
                    (Check::PinFiles, "has changed since it was pinned")
                }
            };
            let verdict = Verdict::block(rule, format!("{} {problem}", quote(path)));
            held.push(Held::new(subject, value, &verdict));
        }
        held
    }
}
