//! The result of `initialize` or `server/discover`.

use super::decision::{Decision, Event};
use super::definition::{Candidate, Treatment, too_large};
use super::review::Draft;
use crate::lock::{Held, Subject};
use crate::policy::Action;
use crate::tool::{Definition, is_too_large};

#[cold]
pub(super) fn review(draft: &mut Draft<'_>) {
    check_instructions(draft);
    for field in ["serverInfo", "capabilities", "_meta"] {
        draft.screen_fields(field);
    }
    // The guard tells the client to list again after an approval, and a client ignores that
    // notification from a server that has not declared it.
    let capabilities = draft.members.object("capabilities");
    let has_tools = capabilities.get("tools").is_some_and(|tools| tools.starts_with('{'));
    if has_tools && !capabilities.object("tools").is_true("listChanged") {
        draft.set(&["capabilities", "tools", "listChanged"], Some("true"));
    }
}

fn check_instructions(draft: &mut Draft<'_>) {
    let basis = draft.judge.basis;
    let json = draft.members.get("instructions").filter(|json| *json != "\"\"");
    let Some(json) = json.filter(|json| !is_too_large(json)) else {
        if !basis.pins.has(&Subject::Instructions) {
            draft.judge.record(|pins| pins.note_absent(&Subject::Instructions));
        }
        if json.is_some() {
            let verdict = basis.layers.uncheckable(too_large());
            if !verdict.action.passes() {
                draft.set(&["instructions"], None);
            }
            let held = Held::defective(Subject::Instructions, &verdict);
            draft.report.add(Decision::new(Event::Instructions, verdict), Some(held));
        }
        return;
    };
    let definition = Definition::new(Subject::Instructions, json, &basis.secrets);
    let candidate = Candidate { definition: &definition, json, name_key: None };
    let judgement = draft.judge.pinned(candidate, || Action::Allow);
    match (judgement.treatment(), &judgement.replacement) {
        (Treatment::Hide, _) => draft.set(&["instructions"], None),
        (_, Some(replacement)) => draft.set(&["instructions"], Some(replacement)),
        (_, None) => {}
    }
    if let Some(objection) = judgement.objection {
        draft.report.add(Decision::new(Event::Instructions, objection.verdict), judgement.held);
    }
}
