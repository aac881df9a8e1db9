//! Calls whose result comes later, from a task.

use serde_json::json;

use crate::calls::typed;
use crate::session::*;

#[test]
fn a_blocked_task_call_gets_an_error_with_the_reason() {
    let mut session = typed(Era::Handshake, ALLOW_ALL);
    let reply = session.ask("tools/call", json!({"name": "read", "task": {}}));
    assert_error(&reply, "Moorline blocked the call to `read`");
    assert_eq!(
        (&reply["error"]["data"], session.count("tools/call")),
        (&json!({"moorline/blocked": true}), 0)
    );
}

#[test]
fn the_result_of_a_task_is_checked_in_the_handshake_era() {
    let mut session = typed(Era::Handshake, ALLOW_ALL);
    session.call_result = json!({"task": {"taskId": "t"}});
    assert_eq!(
        session.ask("tools/call", json!({"name": "report", "task": {}}))["result"],
        session.call_result
    );
    let good = json!({"structuredContent": {"sql": ""}});
    assert_eq!(
        session.exchange("tasks/result", json!({"taskId": "t"}), good.clone())["result"],
        good
    );
    let bad = json!({"structuredContent": {"sql": 1}});
    assert_blocked(&session.exchange("tasks/result", json!({"taskId": "t"}), bad), "outputSchema");
}

#[test]
fn the_result_of_a_task_is_checked_in_the_stateless_era_however_it_comes() {
    let mut session = typed(Era::Stateless, ALLOW_ALL);
    for (sql, passes) in [(json!(""), true), (json!(1), false)] {
        let result = json!({"structuredContent": {"sql": sql}});
        let task = json!({"taskId": "t", "status": "completed", "result": result});
        session.call_result = task.clone();
        session.call_result["resultType"] = json!("task");
        let at_once = session.call("report", json!({}))["result"].take();
        let polled =
            session.exchange("tasks/get", json!({"taskId": "t"}), task.clone())["result"].take();
        session.notify("notifications/tasks", task);
        for task in [at_once, polled, session.only_message()["params"].take()] {
            assert_eq!(task["status"], "completed");
            assert_eq!(task["result"] == result, passes);
            assert_eq!(task["result"]["_meta"]["moorline/ran"] == true, !passes);
        }
    }
}
