//! What a connection does when a side is slow, when several tasks use it, and when it ends.
#![cfg(test)]

use bytes::Bytes;
use moorline::internal::Upstream;
use moorline::{Connection, Options};
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::runtime::Builder;

async fn session() -> (Connection, Upstream, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.yaml");
    std::fs::write(&policy, "version: '2.0'\nservers: {db: {}}").unwrap();
    let options = Options::new(policy).server("db").state_dir(folder.path().join("state"));
    let (connection, upstream) = Connection::detached(options.quiet(true)).await.unwrap();
    (connection, upstream, folder)
}

fn ping(id: u64) -> Bytes {
    json!({"jsonrpc": "2.0", "id": id, "method": "ping"}).to_string().into()
}

fn notification(method: &str) -> Bytes {
    json!({"jsonrpc": "2.0", "method": method}).to_string().into()
}

/// Whether `future` is still waiting once every other task has had its turn.
async fn waits(future: impl Future) -> bool {
    let others = async {
        for _ in 0..1000 {
            tokio::task::yield_now().await;
        }
    };
    tokio::select! { biased; _ = future => false, () = others => true }
}

fn parse(message: Option<Bytes>) -> Value {
    serde_json::from_slice(&message.unwrap()).unwrap()
}

#[tokio::test]
async fn senders_that_wait_for_a_slow_server_keep_their_order() {
    let (connection, upstream, _folder) = session().await;
    for id in 0..500 {
        let connection = connection.clone();
        tokio::spawn(async move { connection.send(ping(id)).await });
    }
    for id in 0..500 {
        assert_eq!(parse(upstream.receive().await)["id"], id);
    }
}

#[tokio::test]
async fn each_request_from_several_threads_gets_one_answer() {
    let (connection, upstream, _folder) = session().await;
    for first in [0, 1000, 2000] {
        let connection = connection.clone();
        std::thread::spawn(move || {
            Builder::new_current_thread().build().unwrap().block_on(async {
                for id in first..first + 1000 {
                    connection.send(ping(id)).await.unwrap();
                }
            });
        });
    }
    tokio::spawn(async move {
        loop {
            let id = parse(upstream.receive().await)["id"].take();
            upstream.send(json!({"jsonrpc": "2.0", "id": id, "result": {}}).to_string()).await;
        }
    });
    let mut answered = Vec::new();
    while answered.len() < 3000 {
        let reply = parse(connection.receive().await.unwrap());
        assert_eq!(reply["result"], json!({}));
        answered.push(reply["id"].as_u64().unwrap());
    }
    answered.sort_unstable();
    assert_eq!(answered, Vec::from_iter(0..3000));
}

#[tokio::test]
async fn a_client_that_is_flooded_can_still_send_but_not_without_end() {
    let (connection, upstream, _folder) = session().await;
    while !waits(upstream.send(notification("notifications/message"))).await {}
    assert!(!waits(connection.send(ping(1))).await);
    assert_eq!(parse(upstream.receive().await)["id"], 1);

    let mut refused = 0;
    while !waits(connection.send("no JSON")).await {
        refused += 1;
        assert!(refused < 100);
    }
    while !waits(connection.receive()).await {}
    assert!(!waits(connection.send(ping(2))).await);
}

#[tokio::test]
async fn the_last_notifications_of_a_client_wait_for_a_slow_server() {
    let (connection, upstream, _folder) = session().await;
    connection.send(notification("last")).await.unwrap();
    connection.finish().await;
    assert!(waits(connection.receive()).await);
    assert_eq!(parse(upstream.receive().await)["method"], "last");
    assert_eq!(connection.receive().await.unwrap(), None);
}

#[tokio::test]
async fn a_request_that_was_reported_as_failed_is_not_sent_afterwards() {
    let (connection, upstream, _folder) = session().await;
    connection.send(ping(1)).await.unwrap();
    connection.send(notification("last")).await.unwrap();
    connection.close().await;
    assert!(parse(connection.receive().await.unwrap())["error"].is_object());
    assert_eq!(parse(upstream.receive().await)["method"], "last");
    assert_eq!(upstream.receive().await, None);
}

#[test]
fn a_session_whose_runtime_has_gone_answers_what_was_pending_and_is_over() {
    let runtime = || Builder::new_current_thread().enable_all().build().unwrap();
    let (connection, _upstream, _folder) = runtime().block_on(async {
        let session = session().await;
        session.0.send(ping(1)).await.unwrap();
        session
    });
    runtime().block_on(async {
        connection.close().await;
        assert!(parse(connection.receive().await.unwrap())["error"].is_object());
        assert_eq!(connection.receive().await.unwrap(), None);
    });
}
