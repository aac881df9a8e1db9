//! What `mode: monitor` and the managed policies make of the user's judgement on a definition.

use super::definition::{Candidate, Judge, Judgement, Objection, Treatment, judgement};
use super::layers::Layer;
use crate::lock::{Held, Source, Standing};
use crate::policy::{Check, Verdict};
use crate::trim;

impl Objection {
    fn monitored(self) -> Self {
        match self.treatment {
            Treatment::Show | Treatment::Warn => self,
            Treatment::Revert | Treatment::Trim | Treatment::Hide => {
                Self { treatment: Treatment::Warn, verdict: self.verdict.monitored_change() }
            }
        }
    }
}

impl Judge<'_> {
    /// What is held stays so under `mode: monitor`, so that it can be reviewed before the policy is enforced.
    pub(super) fn under_layers(
        &mut self,
        candidate: Candidate<'_>,
        mut own: Judgement,
    ) -> Judgement {
        let layers = &self.basis.layers;
        if layers.is_user_monitoring() {
            own.objection = own.objection.map(Objection::monitored);
            own.replacement = None;
            if let (Some(held), Some(objection)) = (&mut own.held, &own.objection) {
                held.reason.clone_from(&objection.verdict.reason);
            }
        }
        for ceiling in layers.ceilings() {
            own = self.under_ceiling(ceiling, candidate, own);
        }
        own
    }

    /// The lock is the user's, so a ceiling takes neither its record of the screen nor, for a block,
    /// its approvals.
    fn under_ceiling(
        &mut self,
        ceiling: &Layer,
        candidate: Candidate<'_>,
        own: Judgement,
    ) -> Judgement {
        let (basis, definition) = (self.basis, candidate.definition);
        let standing = basis.pins.standing(&definition.subject, &definition.value, &basis.secrets);
        let is_approved = matches!(standing, Standing::Pinned(variant) if variant.approved);
        let cuts = self.cuts(definition);
        let objections = [
            Objection::to_findings(definition.findings(), Source::Current, &ceiling.entry),
            Objection::to_cuts(cuts, candidate.name_key, Source::Current, &ceiling.entry),
        ];
        let is_lifted =
            |objection: &Objection| is_approved && objection.treatment < Treatment::Hide;
        let Some(mut objection) = Objection::strongest(objections).filter(|it| !is_lifted(it))
        else {
            return own;
        };
        objection.verdict = ceiling.attribute(objection.verdict);
        if ceiling.is_monitoring {
            objection = objection.monitored();
        }
        match objection.treatment {
            Treatment::Hide => {
                let verdict = Verdict::block(Check::Managed, objection.verdict.reason.clone());
                let held = Some(Held::defective(definition.subject.clone(), &verdict));
                Judgement { objection: Some(objection), held, ..own }
            }
            treatment if treatment <= own.treatment() => own,
            Treatment::Trim => {
                let json = own.replacement.as_deref().unwrap_or(candidate.json);
                Judgement {
                    replacement: Some(trim::apply(cuts, &definition.value, json, &basis.secrets)),
                    is_first_use: own.is_first_use,
                    ..judgement(Some(objection), definition, &definition.value, cuts)
                }
            }
            Treatment::Show | Treatment::Warn | Treatment::Revert => {
                Judgement { objection: Some(objection), ..own }
            }
        }
    }
}
