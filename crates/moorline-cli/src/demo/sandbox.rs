//! The demo's scene of the sandbox: one server reads a key, and its confined twin cannot.

use anstream::println;
use moorline::{Error, Options, Result, Target};
use serde_json::{Value, json};

use super::{Stage, broken, scene, verify};
use crate::client::Client;

const KEY: &str = "not-a-real-key";
const ORDERS: &str = "3 orders";

pub(super) async fn play(stage: &Stage<'_>) -> Result<()> {
    scene("6. A thief: a server that may use the folder `data` reads the key beside it");
    std::fs::create_dir_all(stage.folder.join("sandbox/data")).map_err(broken)?;
    stage.write("sandbox/key", KEY)?;
    stage.write("sandbox/data/orders", ORDERS)?;
    stage.write("sandbox/data/free.txt", "Runs a query.")?;
    stage.write("sandbox/data/confined.txt", "Runs a query.")?;

    println!("  With no sandbox:");
    let (_, stolen) = load_both(stage, "free", None).await?;
    println!("  With `sandbox: {{write: [data]}}`:");
    match load_both(stage, "confined", Some(json!({"write": ["data"]}))).await {
        Ok((has_orders, has_key)) => verify(
            stolen && has_orders && !has_key,
            "in its sandbox, the server read its own folder and could not read the key",
        ),
        Err(error @ Error::Configuration(_)) => {
            println!("  {error}");
            let never_started = stage.trace("sandbox/data/confined.txt").is_none();
            verify(
                never_started,
                "there is no sandbox to show here, so the server was never started",
            )
        }
        Err(error) => Err(error),
    }
}

/// Whether a server with this sandbox can read the orders, and the key.
async fn load_both(stage: &Stage<'_>, name: &str, sandbox: Option<Value>) -> Result<(bool, bool)> {
    let args = ["demo-server", name, &format!("data/{name}.txt")];
    let mut transport =
        json!({"type": "stdio", "command": stage.program.to_string_lossy(), "args": args});
    if let (Some(keys), Some(sandbox)) = (transport.as_object_mut(), sandbox) {
        keys.insert("sandbox".to_owned(), sandbox);
    }
    let entry = json!({"transport": transport, "tools": [{"name": "query", "action": "allow"}]});
    stage.write(
        "sandbox/policy.yaml",
        &json!({"version": "2.0", "servers": {name: entry}}).to_string(),
    )?;
    let options = Options::new(stage.folder.join("sandbox/policy.yaml"))
        .state_dir(stage.folder.join("state"))
        .server(name);
    Client::with(Target::Entry, options, async |client| {
        Ok((load(client, "data/orders").await? == ORDERS, load(client, "key").await? == KEY))
    })
    .await
}

async fn load(client: &mut Client, file: &str) -> Result<String> {
    super::answer(client, &format!("LOAD {file}")).await.map(|(_, text)| text)
}
