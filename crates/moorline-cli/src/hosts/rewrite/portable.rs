//! Taking the paths of this machine out of an entry of a project's settings.

use std::path::Path;

use serde_json::Value;

use crate::hosts::catalog::Variable;
use crate::hosts::paths::{below, way_within};
use crate::hosts::settings::Server;
use crate::hosts::settings::variables::Expander;

/// `server` with each path below `root` relative to the folder that it runs in, which the policy binds.
pub fn relocated(server: &Server, root: &Path) -> Server {
    if server.url().is_some() {
        return server.clone();
    }
    let (expander, mut entry) = (Expander::of(server), server.own_keys());
    let written_cwd = server.text(&["/cwd"]).unwrap_or_else(|| ".".into());
    let folder = expander.path(&written_cwd);
    let has_variable = server.place.host.variables.contains(&Variable::WorkspaceFolder);
    let from_workspace = |written: &str| {
        let way = way_within(root, &server.workspace(), Path::new(written))?;
        Some(Value::from(if has_variable { format!("${{workspaceFolder}}/{way}") } else { way }))
    };
    for key in ["cwd", "envFile"] {
        let relative = server.text(&[&format!("/{key}")]).and_then(|path| from_workspace(&path));
        entry.extend(relative.map(|path| (key.to_owned(), path)));
    }
    // A server may read a path in a variable from any folder, so it has to stay absolute.
    if let (Some(Value::Object(env)), true) = (entry.get_mut("env"), has_variable) {
        for value in env.values_mut() {
            *value = value.as_str().and_then(from_workspace).unwrap_or(value.clone());
        }
    }

    let relocate = |position: usize, written: &str| {
        let word = expander.word(written);
        let (option, path) = match word.text.split_once('=') {
            Some((option, path)) if option.starts_with('-') => (format!("{option}="), path),
            _ => (String::new(), word.text.as_str()),
        };
        // The policy's `{path: …}` takes a whole argument in any spelling.
        let may_stay = position > 0 && option.is_empty() && word.text != written;
        if may_stay || !word.varying.is_empty() || below(root, Path::new(path))?.contains(':') {
            return None;
        }
        let way = way_within(root, &folder, Path::new(path))?;
        let is_marked = way == "." || way.starts_with("./") || way.starts_with("../");
        Some(Value::from(format!("{option}{}{way}", if is_marked { "" } else { "./" })))
    };
    let written = server.command_line();
    let mut words = written.clone();
    for (position, word) in words.iter_mut().enumerate() {
        *word = word.as_str().and_then(|text| relocate(position, text)).unwrap_or(word.clone());
    }
    if let Some((command, args)) = words.split_first().filter(|_| words != written) {
        entry.extend([("command".into(), command.clone()), ("args".into(), args.into())]);
    }
    server.with_entry(entry)
}
