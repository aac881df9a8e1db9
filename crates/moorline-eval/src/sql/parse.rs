//! Asks `sqlparser` what one statement is.

use std::ops::ControlFlow;
use std::thread;

use sqlparser::ast::{Query, Select, Statement, Visit, Visitor};
use sqlparser::dialect::{Dialect, GenericDialect, MySqlDialect, PostgreSqlDialect, SQLiteDialect};
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::Token::EOF;

use super::split::Token;
use crate::budget::{Budget, Spent};

const STEPS_PER_TOKEN: usize = 8;

/// About 30 subqueries or 90 brackets, one inside the other.
const RECURSION_LIMIT: usize = 100;

/// The recursion limit does not cover a chain such as `1 + 1 + …`. Its tree is as deep as the chain
/// is long, and is walked and dropped by recursion. So the parser gets a stack that fits the
/// statement, of which only the part in use takes memory.
const BASE_STACK_BYTES: usize = 24 << 20;
const STACK_BYTES_PER_TOKEN: usize = 4 << 10;

pub(super) enum Parsed {
    ReadOnly,
    Other,
    /// No dialect's grammar fits.
    Unknown,
}

pub(super) fn parse(statement: &[Token<'_>], budget: &Budget) -> Result<Parsed, Spent> {
    budget.spend(STEPS_PER_TOKEN * statement.len())?;
    let text = text_of(statement);
    let stack_bytes = BASE_STACK_BYTES + STACK_BYTES_PER_TOKEN * statement.len();
    let parser =
        thread::Builder::new().stack_size(stack_bytes).spawn(move || in_any_dialect(&text));
    parser.map_err(|_| Spent)?.join().map_err(|_| Spent)?
}

/// The statement without comments, and with nothing in its quotes that dialects disagree about.
fn text_of(statement: &[Token<'_>]) -> String {
    let mut text = String::new();
    for token in statement {
        match token {
            Token::Word(word) => text.push_str(word),
            Token::Quoted(stand_in) => text.push_str(stand_in),
            Token::Symbol(symbol) => text.push(*symbol),
            Token::Space | Token::Executable | Token::Invalid => text.push(' '),
        }
    }
    text
}

fn in_any_dialect(text: &str) -> Result<Parsed, Spent> {
    let dialects: [&dyn Dialect; 4] =
        [&PostgreSqlDialect {}, &SQLiteDialect {}, &MySqlDialect {}, &GenericDialect {}];
    for dialect in dialects {
        let parser = Parser::new(dialect).with_recursion_limit(RECURSION_LIMIT);
        let Ok(mut parser) = parser.try_with_sql(text) else { continue };
        match parser.parse_statement() {
            Ok(statement) if parser.peek_token_ref().token == EOF => {
                let only_reads = statement.visit(&mut FindWrite).is_continue();
                return Ok(if only_reads { Parsed::ReadOnly } else { Parsed::Other });
            }
            Err(ParserError::RecursionLimitExceeded) => return Err(Spent),
            _ => {}
        }
    }
    Ok(Parsed::Unknown)
}

/// Stops at the first part of a statement that writes or locks.
struct FindWrite;

fn stop_if(is_found: bool) -> ControlFlow<()> {
    if is_found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
}

impl Visitor for FindWrite {
    type Break = ();

    /// This also sees the statement in an `EXPLAIN`, which `ANALYZE` runs, and one in a `WITH`.
    fn pre_visit_statement(&mut self, statement: &Statement) -> ControlFlow<()> {
        stop_if(!matches!(
            statement,
            Statement::Query(_)
                | Statement::Explain { .. }
                | Statement::ExplainTable { .. }
                | Statement::ShowCatalogs { .. }
                | Statement::ShowCharset(_)
                | Statement::ShowCollation { .. }
                | Statement::ShowColumns { .. }
                | Statement::ShowCreate { .. }
                | Statement::ShowDatabases { .. }
                | Statement::ShowFunctions { .. }
                | Statement::ShowProcessList { .. }
                | Statement::ShowSchemas { .. }
                | Statement::ShowStatus { .. }
                | Statement::ShowTables { .. }
                | Statement::ShowVariable { .. }
                | Statement::ShowVariables { .. }
                | Statement::ShowViews { .. }
        ))
    }

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        stop_if(!query.locks.is_empty())
    }

    /// A `SELECT` of nothing is more likely the rest of a mistake than a query.
    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        stop_if(select.into.is_some() || select.projection.is_empty())
    }
}
