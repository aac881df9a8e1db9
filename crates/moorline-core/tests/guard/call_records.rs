//! The record of how each call that ran has ended.

use moorline_core::Error;
use moorline_core::guard::CallOutcome;
use serde_json::json;

use crate::rig::settings;
use crate::session::*;

/// The id, outcome and seconds of each record of a result.
fn endings(session: &Session) -> Vec<(u64, CallOutcome, u64)> {
    let records = session.seen.audit.iter();
    records
        .filter_map(|it| {
            Some((
                it.request.as_ref()?.parse().unwrap(),
                it.ending?.outcome,
                it.ending?.duration.as_secs(),
            ))
        })
        .collect()
}

#[test]
fn each_call_that_ran_has_exactly_one() {
    let mut session =
        Session::open(Era::Handshake, "tools: [{name: read, action: allow}]", settings());
    session.list();
    session.refuses("write", json!({}), "no rule");
    let ids = [(); 5].map(|()| session.send_call("read"));
    let requests = [(); 5].map(|()| session.take());
    session.at(3);
    session.reply(&requests[0], json!({"content": []}));
    session.reply(&requests[1], json!({"content": [], "isError": true}));
    session.reply_error(&requests[2], -32603);
    session.cancel(ids[3]);
    session.reply(&requests[3], json!({"content": []}));
    session.drive(|guard| guard.close(Error::Connection("gone".to_owned())));
    let outcomes = [
        CallOutcome::Ok,
        CallOutcome::Error,
        CallOutcome::Error,
        CallOutcome::Cancelled,
        CallOutcome::Error,
    ];
    assert_eq!(
        endings(&session),
        ids.into_iter().zip(outcomes).map(|(id, it)| (id, it, 3)).collect::<Vec<_>>()
    );
}

#[test]
fn a_withheld_result_has_its_verdict_in_that_record() {
    let mut session = Session::plain();
    session.pages[0][0]["outputSchema"] = json!({"type": "object"});
    assert_blocked(&session.call("read", json!({})), "outputSchema");
    assert_eq!(session.decisions().last().unwrap(), "result block on_schema_violation");
    assert_eq!(endings(&session), [(2, CallOutcome::Error, 0)]);
}

#[test]
fn a_task_ends_when_its_result_or_its_last_status_comes() {
    let mut session = Session::plain();
    session.call_result = json!({"task": {"taskId": "t", "status": "working"}});
    session.ask("tools/call", json!({"name": "read", "task": {}}));
    session.at(5);
    assert_eq!(endings(&session), []);
    session.exchange("tasks/result", json!({"taskId": "t"}), json!({"content": []}));
    assert_eq!(endings(&session), [(2, CallOutcome::Ok, 5)]);

    let mut session = Session::open(Era::Stateless, ALLOW_ALL, settings());
    session.call_result = json!({"resultType": "task", "taskId": "t", "status": "working"});
    session.call("read", json!({}));
    for status in ["working", "cancelled", "cancelled"] {
        session.exchange(
            "tasks/get",
            json!({"taskId": "t"}),
            json!({"taskId": "t", "status": status}),
        );
    }
    assert_eq!(endings(&session), [(2, CallOutcome::Cancelled, 0)]);
}

#[test]
fn a_round_that_asks_for_input_says_so() {
    let mut session = Session::open(Era::Stateless, ALLOW_ALL, settings());
    session.call_result = json!({"resultType": "input_required", "requestState": "1"});
    session.runs("read", json!({}));
    assert!(session.seen.audit.last().unwrap().verdict.reason.contains("not complete"));
}

#[test]
fn the_log_learns_the_clients_name() {
    let mut session = Session::plain();
    session.ask("initialize", json!({"clientInfo": {"name": "host", "version": "1"}}));
    assert_eq!(session.seen.client.as_deref(), Some("host"));
}
