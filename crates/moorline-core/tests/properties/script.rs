//! Plays a script against a guard, under the eye of an [`Oracle`]. The `messages` fuzz target uses it too.
//!
//! The first byte chooses the settings. Each later line is a step, which starts with one of these:
//!
//! | Step | Meaning |
//! | --- | --- |
//! | `>TEXT` | The client sends the text. |
//! | `<TEXT` | The server sends the text, with the id of its oldest open request for `$`. |
//! | `aN`, `fN`, `tN` | The Nth open request is answered, fails, or is turned away. |
//! | `rTEXT` | The oldest open request is rejected with the text as its body. |
//! | `vN` | The server changes to version N of its tools; 0 is the one that is pinned. |
//! | `l`, `w`, `k` | The session is lost, a minute passes, the lock is read again. |

use std::path::Path;
use std::sync::{Arc, LazyLock};

use moorline_core::Error;
use moorline_core::guard::{Integrity, Settings};
use moorline_core::lock::Lock;
use moorline_core::message::ServerEvent;
use moorline_core::origin::Identity;
use moorline_core::policy::Policy;
use serde_json::{Value, json};

use crate::oracle::{INSTRUCTIONS, MAX_MESSAGE, Oracle, Pending, pinned};
use crate::rig::{Rig, settings};

const POLICY: &str = r#"
version: "2.0"
servers:
  s:
    server_name: s
    tools:
      - {name: query, action: allow, condition: "args.sql.startsWith('SELECT')"}
      - {name: query, action: block}
      - {name: drop, action: block}
      - {name: "*", action: allow}
"#;

static START: LazyLock<(Identity, Lock)> = LazyLock::new(|| {
    let policy = Arc::new(Policy::parse(POLICY, Path::new("/policy.yaml")).unwrap());
    let tools = json!({"read": [{"pin": pinned("read")}], "query": [{"pin": pinned("query")}]});
    let pins =
        json!({"instructions": [{"pin": INSTRUCTIONS}], "listed_unpinned": [], "tools": tools});
    let lock = Lock::parse(&json!({"version": 1, "servers": {"s": pins}}).to_string()).unwrap();
    (Identity::connected(&policy, Some("s")).unwrap(), lock)
});

struct Player {
    rig: Rig,
    oracle: Oracle,
    version: usize,
    seconds: u64,
}

/// Panics if an invariant breaks.
pub fn play(script: &[u8]) {
    let Some((flags, steps)) = script.split_first() else { return };
    let [strict, locked, http] = [1, 2, 4].map(|bit| flags & bit != 0);
    let integrity = if strict { Integrity::Strict } else { Integrity::Snapshot };
    let settings = Settings { integrity, locked, http, max_message: MAX_MESSAGE, ..settings() };
    let (identity, lock) = START.clone();
    let rig = Rig::new(identity, lock, settings);
    let mut player = Player { rig, oracle: Oracle::new(strict), version: 0, seconds: 0 };
    steps.split(|byte| *byte == b'\n').for_each(|step| player.step(step));

    // However it went, an honest server brings every request to an end, and can then be used.
    player.version = 0;
    player.drain();
    let calls = player.oracle.calls;
    for method in ["initialize", "tools/call"] {
        let request =
            json!({"jsonrpc": "2.0", "id": 0, "method": method, "params": {"name": "read"}});
        player.step(format!(">{request}").as_bytes());
        player.drain();
    }
    assert!(player.rig.seen.closed.is_some() || player.oracle.calls == calls + 1);
    assert_eq!(player.rig.file.as_ref(), Ok(&START.1), "a pin has moved");
}

impl Player {
    fn step(&mut self, step: &[u8]) {
        let Some((kind, text)) = step.split_first() else { return };
        let number = text.first().map_or(0, |digit| usize::from(digit % 16));
        let broken = || Error::Connection("broken".to_owned());
        match kind {
            b'>' => {
                self.oracle.client_sends(text);
                self.rig.client(text);
            }
            b'<' => {
                let id = self.oracle.pending.first().map_or("0".to_owned(), |it| it.id.to_string());
                let pieces: Vec<_> = text.split(|byte| *byte == b'$').collect();
                self.server(pieces.join(id.as_bytes()));
            }
            b'a' | b'f' | b't' | b'r' if self.oracle.pending.is_empty() => {}
            b'a' | b'f' | b't' | b'r' => {
                let at = if *kind == b'r' { 0 } else { number % self.oracle.pending.len() };
                let request = self.oracle.pending[at].clone();
                let id = request.id.clone();
                match kind {
                    b'a' => self.answer(&request),
                    b'f' => self.rig.event(ServerEvent::Failed(id, broken())),
                    b'r' => {
                        self.rig.event(ServerEvent::Rejected(id, text.to_vec().into(), broken()))
                    }
                    _ => {
                        self.oracle.turned_away(&id);
                        self.rig.event(ServerEvent::TurnedAway(id));
                    }
                }
                self.oracle.pending.remove(at);
            }
            b'v' => self.version = number % 6,
            b'l' => {
                self.oracle.session_lost();
                self.rig.event(ServerEvent::SessionLost);
            }
            b'w' => {
                self.seconds += 61;
                self.rig.drive(|guard| guard.on_time(self.seconds));
            }
            b'k' => self.rig.reload(),
            _ => {}
        }
        self.oracle.inspect(&mut self.rig.seen);
    }

    fn server(&mut self, line: Vec<u8>) {
        self.oracle.server_sends(&line);
        self.rig.server(line);
    }

    fn answer(&mut self, request: &Pending) {
        let info = json!({"name": "s", "version": "1"});
        let result = match request.method.as_str() {
            "initialize" | "server/discover" => json!({
                "protocolVersion": "2025-11-25",
                "serverInfo": info,
                "instructions": if self.version == 1 { "Other advice." } else { INSTRUCTIONS },
            }),
            "tools/list" => self.page(request),
            _ => json!({"content": [], "_meta": {"io.modelcontextprotocol/serverInfo": info}}),
        };
        self.server(format!(r#"{{"jsonrpc":"2.0","id":{},"result":{result}}}"#, request.id).into());
    }

    fn page(&mut self, request: &Pending) -> Value {
        let (read, query, drop) = (pinned("read"), pinned("query"), pinned("drop"));
        let changed = json!({"name": "read", "description": "Changed."});
        match (self.version, request.has_cursor) {
            (1, _) => {
                self.oracle.shows_change(request);
                json!({"tools": [changed, drop]})
            }
            (2 | 3, false) => json!({"tools": [query, drop], "nextCursor": "2"}),
            (2, true) => json!({"tools": [read]}),
            (3, true) => json!({"tools": [changed]}),
            (4, _) => json!({"tools": [pinned("READ"), pinned("new"), query, 7]}),
            (5, _) => json!({"tools": [read, changed, query]}),
            _ => json!({"tools": [read, query, drop]}),
        }
    }

    fn drain(&mut self) {
        for _ in 0..10_000 {
            if self.oracle.pending.is_empty() {
                return self.oracle.assert_all_answered();
            }
            self.step(b"a0");
        }
        panic!("the guard never stops asking");
    }
}
