//! Which variables a child gets.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};

use super::Surroundings;
use crate::policy::{Sandbox, StdioBinding};
use crate::text::quote;
use crate::{Error, Result};

pub type Environment = BTreeMap<OsString, OsString>;

/// What the caller asks for in a child's environment.
#[derive(Clone, Default)]
pub struct Requested {
    pub variables: BTreeMap<String, String>,
    /// Whether to inherit only what chooses where a program or a package comes from.
    pub cleared: bool,
}

/// A name that ends in `*` is a prefix.
const CODE_LOADING: &str = "LD_* DYLD_* GCONV_PATH OPENSSL_CONF OPENSSL_ENGINES OPENSSL_MODULES \
    NODE_OPTIONS NODE_PATH NODE_REPL_EXTERNAL_MODULE BUN_OPTIONS NPM_CONFIG_NODE_OPTIONS NPM_CONFIG_SCRIPT_SHELL \
    PYTHONPATH PYTHONHOME PYTHONSTARTUP PYTHONUSERBASE PYTHONPLATLIBDIR PYTHONPYCACHEPREFIX PYTHONBREAKPOINT \
    PYTHONINSPECT PYTHONEXECUTABLE BASH_ENV BASH_FUNC_* SHELLOPTS ZDOTDIR \
    JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS CLASSPATH RUBYOPT RUBYLIB PERL5OPT PERL5LIB PERLLIB PERL5DB \
    PHPRC PHP_INI_SCAN_DIR LUA_INIT* LUA_PATH* LUA_CPATH* \
    DOTNET_STARTUP_HOOKS DOTNET_ADDITIONAL_DEPS CORECLR_PROFILER* COR_PROFILER*";

/// These choose where a program or a package comes from.
const SOURCE_CHOOSING: &str = "PATH NPM_CONFIG_REGISTRY NPM_CONFIG_@* NPM_CONFIG_USERCONFIG NPM_CONFIG_GLOBALCONFIG \
    PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_NO_INDEX PIP_CONFIG_FILE \
    UV_INDEX UV_INDEX_URL UV_INDEX_STRATEGY UV_DEFAULT_INDEX UV_EXTRA_INDEX_URL UV_FIND_LINKS UV_CONFIG_FILE";

/// These pass into every sandbox. The third is set for pinned files, and no program starts on
/// Windows without the last three.
const ALWAYS_GRANTED: &str =
    "PATH TZ PYTHONDONTWRITEBYTECODE LANG LANGUAGE LC_* SYSTEMROOT COMSPEC PATHEXT";

/// Case is ignored, as Windows and npm do.
fn is_among(name: &str, table: &str) -> bool {
    let name = name.to_ascii_uppercase();
    table
        .split(' ')
        .any(|item| item.strip_suffix('*').map_or(item == name, |prefix| name.starts_with(prefix)))
}

/// Whether the variable makes a program load code, so that only a policy may set it.
pub fn loads_code(name: &str) -> bool {
    is_among(&name.replace('-', "_"), CODE_LOADING)
}

/// Whether two names are of one variable.
pub fn is_same_name(name: &OsStr, other: &str) -> bool {
    name == other || cfg!(windows) && name.eq_ignore_ascii_case(other)
}

/// Whether a server in `sandbox` may inherit the variable.
pub fn is_granted(name: &OsStr, sandbox: &Sandbox) -> bool {
    is_among(&name.to_string_lossy(), ALWAYS_GRANTED)
        || sandbox.env.iter().any(|granted| is_same_name(name, granted))
}

pub fn get<'a>(env: &'a Environment, name: &str) -> Option<&'a OsStr> {
    let any_case = || {
        env.iter()
            .find(|(key, _)| cfg!(windows) && key.eq_ignore_ascii_case(name))
            .map(|pair| pair.1)
    };
    env.get(OsStr::new(name)).or_else(any_case).map(OsString::as_os_str)
}

/// The child's whole environment, and a notice for each inherited variable that was dropped.
pub fn build(
    requested: &Requested,
    binding: &StdioBinding,
    entry: &str,
    surroundings: &Surroundings<'_>,
) -> Result<(Environment, Vec<String>)> {
    let mut bound = Environment::new();
    for (name, template) in &binding.env {
        bound.insert(
            name.into(),
            surroundings.expand(template, entry, &format!("env.{name}"))?.into(),
        );
    }
    let line = |name: &str| {
        format!("add `env: {{{name}: \"${{{name}}}\"}}` to the server's `transport` in the policy")
    };

    let mut env = surroundings.env.clone();
    env.retain(|name, _| !requested.cleared || is_among(&name.to_string_lossy(), SOURCE_CHOOSING));
    for (name, value) in &requested.variables {
        let known =
            [get(&bound, name), surroundings.variable(name)].contains(&Some(OsStr::new(value)));
        if name.contains('=') || (loads_code(name) || is_among(name, SOURCE_CHOOSING)) && !known {
            return Err(Error::TransportSpoofing(format!(
                "the caller sets {} for {}, which changes what code runs, to a value that is neither the policy's \
                 nor this process's own. Nothing was started. If this is intended, put the value in the `env` of \
                 the server's `transport` in the policy.",
                quote(name),
                quote(entry)
            )));
        }
        env.insert(name.into(), value.into());
    }

    let mut notices = Vec::new();
    env.retain(|name, value| {
        let name = name.to_string_lossy();
        let dropped = loads_code(&name);
        if dropped && !value.is_empty() && get(&bound, &name).is_none() {
            let name = crate::text::escape(&name);
            notices.push(format!(
                "{name} can load code, so the server does not get it. To pass it, {}.",
                line(&name)
            ));
        }
        !dropped
    });
    for (name, value) in &requested.variables {
        let is_withheld = binding.sandbox.as_ref().is_some_and(|it| !is_granted(name.as_ref(), it));
        // The SDKs pass on some of this process's variables unasked, and those need no notice.
        let is_deliberate = surroundings.variable(name) != Some(value.as_ref());
        if is_withheld && is_deliberate && get(&bound, name).is_none() {
            let name = crate::text::escape(name);
            notices.push(format!(
                "the sandbox does not grant {name}, so the server does not get it. To pass it, add `env: [{name}]` \
                 to the server's `sandbox` in the policy."
            ));
        }
    }
    if !binding.pin_files.is_empty() {
        // Python would otherwise change a pinned folder by caching bytecode in it.
        env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
    }
    env.retain(|name, _| get(&bound, &name.to_string_lossy()).is_none());
    env.extend(bound);
    Ok((env, notices))
}
