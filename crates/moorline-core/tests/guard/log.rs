//! No peer can fill the log, which all servers share.

use moorline_core::Error;
use serde_json::json;

use crate::session::*;

#[test]
fn a_flood_of_unasked_replies_is_a_few_records_and_then_counts() {
    let mut session = Session::plain();
    for second in 0..100 {
        for _ in 0..100 {
            session.server(r#"{"jsonrpc":"2.0","id":"nobody","result":{}}"#);
        }
        session.at(second);
    }
    session.drive(|guard| guard.close(Error::Connection("over".to_owned())));
    let (mut written, mut counted) = (0, 0);
    for decision in session.seen.audit.iter().filter(|it| it.event.as_str() == "message") {
        match decision.verdict.reason.split_once(" more records") {
            Some((count, _)) => counted += count.parse::<usize>().unwrap(),
            None => written += 1,
        }
    }
    assert_eq!((written, written + counted), (11, 10_000));
    assert!(session.seen.audit.len() < 25 && session.seen.notices.len() < 25);
}

#[test]
fn a_flood_hides_no_record_of_another_kind_and_every_call_is_logged() {
    let mut session = Session::plain();
    session.list();
    for number in 0..1000 {
        session.server(r#"{"jsonrpc":"2.0","id":"nobody","result":{}}"#);
        session.pages[0][0] = described("read", &format!("Version {number}."));
        session.list();
        session.runs("write", json!({}));
    }
    session.client("{");
    let count = |decision: &str| session.decisions().iter().filter(|it| *it == decision).count();
    assert_eq!((count("call allow *"), count("list block pin")), (1000, 499));
    assert!(session.seen.audit.last().unwrap().verdict.reason.starts_with("from the client"));
}
