//! How the secrets of a remote entry reach the guard, which is a child process: as variables.

use std::collections::BTreeMap;

use crate::hosts::catalog::{Variable, keys};
use crate::hosts::settings::Server;
use crate::hosts::settings::variables::variable_name;
use crate::hosts::text::pattern;

/// The variables of one entry, and what the policy says in their place.
#[derive(Default)]
pub struct Handover {
    /// The `headers` of the policy.
    pub headers: BTreeMap<String, String>,
    /// The `oauth.client_secret` of the policy.
    pub client_secret: Option<String>,
    /// Each variable that joins `env`, with the JSON pointer of the value that it takes over.
    pub(super) moved: BTreeMap<String, String>,
    /// The variables of its own that the host must pass on.
    pub(super) forwarded: Vec<String>,
}

impl Handover {
    /// For `server`, as the policy's entry `name`.
    pub fn of(server: &Server, name: &str) -> Self {
        let mut handover = Self::default();
        for table in keys::HEADERS {
            for (header, written) in server.pairs(table) {
                if server.place.host.variables.contains(&Variable::InHeaders)
                    && written.contains('$')
                {
                    let bare = pattern(r"\$([A-Za-z_][A-Za-z0-9_]*)");
                    handover.set_header(&header, bare.replace_all(&written, "$${$1}").into_owned());
                    continue;
                }
                let pointer = format!("/{table}/{}", header.replace('~', "~0").replace('/', "~1"));
                let value = handover.take_over(pointer, &[name, &header]);
                handover.set_header(&header, value);
            }
        }
        for (header, variable) in server.pairs("env_http_headers") {
            // The host leaves the header out while its variable is not set.
            handover.set_header(&header, format!("${{{variable}:-}}"));
            handover.forwarded.push(variable);
        }
        if let Some(variable) = server.text(&["/bearer_token_env_var"]) {
            handover.set_header("Authorization", format!("Bearer ${{{variable}}}"));
            handover.forwarded.push(variable);
        }
        if let Some(pointer) =
            keys::CLIENT_SECRET.iter().find(|pointer| server.text(&[pointer]).is_some())
        {
            handover.client_secret =
                Some(handover.take_over(pointer.to_string(), &[name, "client_secret"]));
        }
        handover
    }

    fn take_over(&mut self, pointer: String, words: &[&str]) -> String {
        let mut variable = format!("MCP_{}", variable_name(words));
        while self.moved.contains_key(&variable) {
            variable.push('_');
        }
        let reference = format!("${{{variable}}}");
        self.moved.insert(variable, pointer);
        reference
    }

    fn set_header(&mut self, header: &str, value: String) {
        self.headers.retain(|other, _| !other.eq_ignore_ascii_case(header));
        self.headers.insert(header.to_owned(), value);
    }
}
