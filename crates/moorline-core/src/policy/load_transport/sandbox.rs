//! The `sandbox` key of a transport.

use super::{items, variable_name};
use crate::policy::load::Loader;
use crate::policy::raw::{At, Text};
use crate::policy::{Network, OnUnavailable, Sandbox, raw_transport as raw};
use crate::{secret, text};

impl Loader<'_> {
    pub(super) fn sandbox(&mut self, raw: raw::Sandbox) -> Sandbox {
        let choices = [("block", OnUnavailable::Block), ("warn", OnUnavailable::Warn)];
        Sandbox {
            read: items(raw.read).filter_map(|path| self.path(path)).collect(),
            write: items(raw.write).filter_map(|path| self.path(path)).collect(),
            network: raw.network.map(|network| self.network(network)).unwrap_or_default(),
            env: items(raw.env).filter_map(|name| self.inherited_variable(name)).collect(),
            on_unavailable: raw
                .on_unavailable
                .and_then(|word| self.one_of(&word, "value", &choices))
                .unwrap_or_default(),
        }
    }

    fn network(&mut self, network: At<raw::Network>) -> Network {
        match network.value {
            raw::Network::Word(word) if word == "any" => Network::Any,
            raw::Network::Word(_) => {
                let fix = "write `any`, or a list such as [api.example.com:443]; for no network, \
                           remove the key";
                self.mistakes.add(network.place, "bad `network`", fix);
                Network::default()
            }
            raw::Network::Hosts(hosts) => Network::Only(
                hosts.iter().filter_map(|host| self.check(host, "bad host", str::parse)).collect(),
            ),
        }
    }

    fn inherited_variable(&mut self, name: Text) -> Option<String> {
        let shown = text::quote(&secret::display_word(&name.value));
        self.check(&name, &format!("bad name {shown}"), |name| {
            variable_name(name)?;
            if name.contains(['*', '$']) {
                return Err("write each variable's whole name, with no * or $".to_owned());
            }
            Ok(name.to_owned())
        })
    }
}
