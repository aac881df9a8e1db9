//! What the commands print, and how they end.

use anstream::println;
use anstyle::{AnsiColor, Style};
use moorline::Error;
use moorline_core::policy::Action;

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GREEN: Style = AnsiColor::Green.on_default();
pub const RED: Style = AnsiColor::Red.on_default();
pub const YELLOW: Style = AnsiColor::Yellow.on_default();

/// The exit codes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    Failed = 1,
    Usage = 2,
    Refused = 3,
}

pub type Outcome = Result<Exit, Error>;

impl Exit {
    pub fn of(error: &Error) -> Self {
        match error {
            Error::Configuration(_) | Error::PolicyValidation(_) => Self::Usage,
            _ if error.is_refusal() => Self::Refused,
            _ => Self::Failed,
        }
    }
}

/// A verdict in its colour, five characters wide.
pub fn verdict(action: Action) -> String {
    let style = match action {
        Action::Allow => GREEN,
        Action::Warn | Action::Ask => YELLOW,
        Action::Block => RED,
    };
    format!("{style}{:5}{style:#}", action.as_str())
}

/// `count` and `noun`, with an s unless there is one.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Prints a report for `--json`.
pub fn json(report: &impl serde::Serialize) -> Outcome {
    let text = serde_json::to_string_pretty(report)
        .map_err(|error| Error::Connection(error.to_string()))?;
    println!("{}", moorline_core::text::visible_json(&text));
    Ok(Exit::Done)
}

/// Asks a question on stderr. Anything but a yes, the end of input included, is a no.
pub fn confirm(question: &str) -> bool {
    anstream::eprint!("{BOLD}{question}{BOLD:#} [y/N] ");
    let mut answer = String::new();
    let _ = std::io::stdin().read_line(&mut answer);
    matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")
}
