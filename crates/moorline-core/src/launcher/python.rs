//! `uvx`, `uv tool run` and `pipx run`.

use pep440_rs::{Operator, VersionSpecifiers};

use super::options::{Reader, Role, Table};
use super::{Launcher, Obstacle, Package, Tool};

const UV_OPTIONS: &Table = &[
    (Role::From, "--from="),
    (Role::With, "-w= --with="),
    (Role::Python, "-p= --python="),
    (
        Role::Ignored,
        "-q -qq --quiet -v -vv --verbose --color= --no-progress --isolated --no-env-file -U --upgrade -P= \
         --upgrade-package= --reinstall --reinstall-package= --refresh --refresh-package= --link-mode= \
         --compile-bytecode --no-build --no-sources --preview",
    ),
    (
        Role::Source,
        "--index= --default-index= -i= --index-url= --extra-index-url= -f= --find-links= --no-index \
         --index-strategy= --keyring-provider= --torch-backend= --allow-insecure-host= --trusted-host= --native-tls \
         --system-certs --offline -n --no-cache --cache-dir= --config-file= --no-config --managed-python \
         --no-managed-python --no-python-downloads --python-preference=",
    ),
    (
        Role::Resolve,
        "--resolution= --prerelease= --pre --fork-strategy= --exclude-newer= --exclude-newer-package= -c= \
         --constraints= --constraint= --overrides= --override=",
    ),
    (
        Role::Unsupported,
        "--with-editable= --with-requirements= --env-file= --directory= --project= --no-binary --no-build-isolation",
    ),
];

const PIPX_OPTIONS: &Table = &[
    (Role::From, "--spec="),
    (Role::With, "--with="),
    (Role::Python, "--python="),
    (Role::PipArgs, "--pip-args="),
    (Role::Source, "-i= --index-url="),
    (
        Role::Ignored,
        "-q -qq --quiet -v -vv --verbose --no-cache --refresh --no-path-check --skip-maintenance --backend=",
    ),
    (Role::Unsupported, "--path --pypackages --system-site-packages -e --editable --global"),
];

/// The options in `--pip-args` that pip and uv both take.
const PIP_OPTIONS: &Table = &[
    (
        Role::Source,
        "-i= --index-url= --extra-index-url= -f= --find-links= --no-index --trusted-host=",
    ),
    (Role::Resolve, "--pre"),
    (Role::Ignored, "-q --quiet -U --upgrade --no-cache-dir --prefer-binary --only-binary="),
];

/// The arguments of `uvx`, or those of `uv` if `subcommand` is among them.
pub(super) fn uv(args: &[&str], subcommand: &[&str]) -> Option<Launcher> {
    let (mut launcher, mut reader) = (Launcher::new(Tool::Uv), Reader::new(args, UV_OPTIONS));
    for word in subcommand {
        if reader.next_word(&mut launcher)? != *word {
            return None;
        }
    }
    read_command(&mut launcher, &mut reader);
    Some(launcher)
}

/// The arguments of `pipx`, if they are those of `pipx run`.
pub(super) fn pipx(args: &[&str]) -> Option<Launcher> {
    let (mut launcher, mut reader) = (Launcher::new(Tool::Pipx), Reader::new(args, PIPX_OPTIONS));
    if reader.next_word(&mut launcher)? != "run" {
        return None;
    }
    read_command(&mut launcher, &mut reader);
    let pip_args: Vec<&str> =
        reader.named.pip_args.iter().flat_map(|it| it.split_whitespace()).collect();
    let has_quotes = pip_args.iter().any(|word| word.contains(['"', '\'']));
    if Reader::new(&pip_args, PIP_OPTIONS).next_word(&mut launcher).is_some() || has_quotes {
        launcher.refuse(Obstacle::UnsupportedOption("--pip-args".to_owned()));
    }
    // pip would read `-i=URL` as a URL that starts with `=`.
    for option in &mut launcher.source_options {
        for (short, long) in [("-i=", "--index-url="), ("-f=", "--find-links=")] {
            if let Some(value) = option.strip_prefix(short) {
                *option = format!("{long}{value}");
            }
        }
    }
    Some(launcher)
}

/// Reads the options, the command and its arguments.
fn read_command(launcher: &mut Launcher, reader: &mut Reader<'_>) {
    let Some(command) = reader.next_word(launcher) else { return };
    launcher.args = reader.rest();
    if let Some(from) = reader.named.from.last() {
        launcher.packages.push(package(from));
        launcher.executable = Some(command.to_owned());
    } else if launcher.tool == Tool::Uv && is_interpreter(command) {
        // `uvx --with NAME python@3.12 -m NAME` runs the interpreter, which is no package.
        let version = command.trim_start_matches("python").trim_start_matches('@');
        launcher.python =
            launcher.python.take().or((!version.is_empty()).then(|| version.to_owned()));
        launcher.executable = Some("python".to_owned());
    } else {
        launcher.packages.push(package(command));
    }
    for list in &reader.named.with {
        launcher.packages.extend(split_list(list).iter().map(|item| package(item)));
    }
}

fn is_interpreter(command: &str) -> bool {
    let version = command.strip_prefix("python");
    version.is_some_and(|version| version.chars().all(|c| c.is_ascii_digit() || ".@".contains(c)))
}

/// Splits `a[x,y],b>=1,<2` at the commas that stand between two packages.
fn split_list(list: &str) -> Vec<String> {
    let mut items = Vec::<String>::new();
    for piece in list.split(',') {
        let is_bound = piece.trim_start().starts_with(['<', '>', '=', '!', '~']);
        match items.last_mut() {
            Some(last) if is_bound || last.contains('[') && !last.contains(']') => {
                last.push(',');
                last.push_str(piece);
            }
            _ => items.push(piece.to_owned()),
        }
    }
    items
}

/// A Python package's name as an index compares it: `Mcp_Server.Git` is `mcp-server-git`.
pub fn normalize_name(name: &str) -> String {
    let parts: Vec<_> = name.split(['-', '_', '.']).filter(|part| !part.is_empty()).collect();
    parts.join("-").to_ascii_lowercase()
}

fn package(written: &str) -> Package {
    from_index(written).unwrap_or_else(|| Package::elsewhere(written))
}

/// Reads `NAME[EXTRAS]`, then bounds, `@VERSION` or `@latest`, then `; MARKER`.
fn from_index(written: &str) -> Option<Package> {
    let in_name = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    let (text, marker) = written.split_once(';').unwrap_or((written, ""));
    let text = text.trim();
    let (name, rest) = text.split_at(text.find(|c| !in_name(c)).unwrap_or(text.len()));
    let is_file = [".whl", ".tar.gz", ".zip", ".py"].iter().any(|end| name.ends_with(end));
    if !name.starts_with(|c: char| c.is_ascii_alphanumeric())
        || is_file
        || marker.contains(char::is_control)
    {
        return None;
    }
    let name = normalize_name(name);
    let mut requirement = name.clone();

    let mut rest = rest.trim();
    if let Some(inside) = rest.strip_prefix('[') {
        let (extras, after) = inside.split_once(']')?;
        if !extras.chars().all(|c| in_name(c) || ", ".contains(c)) {
            return None;
        }
        requirement += &format!("[{}]", extras.replace(' ', ""));
        rest = after.trim();
    }
    let bounds = match rest.strip_prefix('@').map(str::trim) {
        Some("latest") => String::new(),
        Some(version) => format!("=={version}"),
        None => rest.replace([' ', '(', ')'], ""),
    };
    let specifiers: VersionSpecifiers =
        bounds.parse().ok().filter(|_| !bounds.contains(char::is_control))?;
    requirement += &bounds;
    if !marker.is_empty() {
        requirement += &format!(" ; {}", marker.trim());
    }
    let is_exact =
        specifiers.iter().any(|it| matches!(it.operator(), Operator::Equal | Operator::ExactEqual));
    Some(Package { written: written.to_owned(), name: Some(name), requirement, is_exact })
}
