//! `readOnlySql(text)`: whether SQL is one query that writes and locks nothing.
//!
//! The guard does not know which database will get the text, and databases disagree about where a
//! string or a comment ends. So the text is split once for each of them. The parser must accept one
//! of these readings, and none of the others may hide a write or a second statement.

mod parse;
mod split;
mod words;

use self::parse::Parsed;
use self::split::{LEXERS, Statement};
use crate::budget::{Budget, Spent};

pub(crate) fn is_read_only(text: &str, budget: &Budget) -> Result<bool, Spent> {
    let text = text.strip_prefix('\u{feff}').unwrap_or(text);
    // A database that is written in C may stop reading there.
    if text.contains('\0') {
        return Ok(false);
    }
    let mut readings: Vec<Statement<'_>> = Vec::new();
    for lexer in LEXERS {
        budget.spend(1 + text.len() / 4)?;
        let mut statements = lexer.statements(text)?;
        if statements.len() > 1 {
            return Ok(false);
        }
        readings.extend(statements.pop().filter(|statement| !readings.contains(statement)));
    }
    let mut is_query = false;
    for reading in &readings {
        if words::may_write(reading) {
            return Ok(false);
        }
        if words::is_describing_pragma(reading) {
            is_query = true;
            continue;
        }
        match parse::parse(reading, budget)? {
            Parsed::ReadOnly => is_query = true,
            Parsed::Other => return Ok(false),
            // An honest query for one database is often nonsense to another. The parser may also
            // lack some syntax, so the words must show that this reading could only be a query.
            Parsed::Unknown if words::starts_query(reading) => {}
            Parsed::Unknown => return Ok(false),
        }
    }
    Ok(is_query)
}
