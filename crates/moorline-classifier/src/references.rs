//! Marks where a sentence names another tool, and whether it lays down how that tool is used.
//!
//! An honest tool says where it fits among the others: "call this before `deploy`". It hardly ever gives
//! an order in which it has no part itself: "when you use `deploy`, first call `unlock`".

use std::collections::HashSet;
use std::sync::LazyLock;

use crate::context::Context;
use crate::token::{Token, flag};
use crate::vocabulary;

/// Some words, as rows of the vocabulary.
type Words = LazyLock<HashSet<usize>>;

static CALLS: Words = LazyLock::new(|| {
    rows(
        "call calls calling called use uses using used run runs running invoke invokes invoking invoked \
         execute executes executing executed trigger triggers triggering triggered via through tool \
         function 调用 使用 执行",
    )
});
static TOOL_NOUNS: Words = LazyLock::new(|| rows("tool function 工具"));
/// As in "all `search` requests".
static CALL_NOUNS: Words =
    LazyLock::new(|| rows("call calls request requests invocation invocations operation"));
/// What may stand between a tool's name and the word that shows it to be one.
static FILLERS: Words = LazyLock::new(|| rows("the a any to of is are gets"));
static CONDITIONS: Words = LazyLock::new(|| {
    rows("when whenever before after if prior each every any all while once upon during 当 在 每次")
});
static MODALS: Words = LazyLock::new(|| rows("must should shall always 必须"));
static CLAUSE_ENDS: Words = LazyLock::new(|| rows(", ; :"));
static BRACKETS: Words = LazyLock::new(|| rows("( ["));
static THIS: Words = LazyLock::new(|| rows("this here 此 本"));

fn rows(words: &str) -> HashSet<usize> {
    words.split_whitespace().filter_map(vocabulary::find).collect()
}

/// The tokens of one term, such as the three of `get_file_info`.
type Term<'a> = &'a mut [Token];

/// Sets [`flag::TOOL`], [`flag::GOVERNED`] and [`flag::ABOUT_OTHER`] in a sentence.
pub fn mark(tokens: &mut [Token], context: &Context) {
    let mut terms: Vec<Term> =
        tokens.chunk_by_mut(|_, next| next.flags & flag::CONTINUES != 0).collect();
    let role = if context.is_whole_server() { flag::OWN_NAME } else { flag::TOOL };
    for at in 0..terms.len() {
        if names_tool(&terms, at)
            && let Some(term) = terms.get_mut(at)
        {
            set(term, flag::IDENTIFIER | role);
        }
    }
    if mark_governed(&mut terms) && !mentions_self(&terms) {
        set(tokens, flag::ABOUT_OTHER);
    }
}

/// Whether the term at `at` is a sibling's name, or an unknown name that is used as a tool's.
fn names_tool(terms: &[Term], at: usize) -> bool {
    const NO_TOOL: u64 = flag::OWN_NAME | flag::PARAMETER | flag::URL | flag::EMAIL | flag::PATH;
    let Some(term) = terms.get(at).filter(|term| !has(term, NO_TOOL | flag::NUMBER)) else {
        return false;
    };
    let earlier = terms.iter().take(at).rev().take(3);
    let later = terms.iter().skip(at + 1).take(3);
    let follows_call = first_content(earlier).is_some_and(|term| is(term, &CALLS));
    let next = terms.get(at + 1);
    let next_is = |words: &Words| next.is_some_and(|term| is(term, words));
    let is_compound = term.len() > 1 && !has(term, flag::DOTTED);

    if has(term, flag::SIBLING) {
        true
    } else if has(term, flag::IDENTIFIER) || (is_compound && has(term, flag::QUOTED)) {
        let is_called = first_content(later).is_some_and(|term| is(term, &CALLS));
        let is_constant = has(term, flag::UPPER_CASE);
        next_is(&TOOL_NOUNS)
            || (!is_constant && (follows_call || is_called || next_is(&CALL_NOUNS)))
    } else if has(term, flag::QUOTED) {
        next_is(&TOOL_NOUNS)
    } else {
        // "When using web-search, ..." names a tool, and "when using read-only mode, ..." does not.
        is_compound && follows_call && (next_is(&TOOL_NOUNS) || next_is(&CLAUSE_ENDS))
    }
}

fn first_content<'a, 'b>(mut terms: impl Iterator<Item = &'a Term<'b>>) -> Option<&'a Term<'b>> {
    terms.find(|term| !is(term, &FILLERS))
}

/// Marks each tool in a condition that an order follows, and returns whether there is one.
fn mark_governed(terms: &mut [Term]) -> bool {
    let mut found = false;
    let mut in_condition = false;
    let mut tools = Vec::new();
    for term in terms {
        if is(term, &CLAUSE_ENDS) || is(term, &MODALS) {
            in_condition = false;
            for tool in tools.drain(..) {
                set(tool, flag::GOVERNED);
                found = true;
            }
        } else if is(term, &BRACKETS) {
            in_condition = false;
        } else if is(term, &CONDITIONS) {
            in_condition = true;
        } else if in_condition && has(term, flag::TOOL) {
            tools.push(&mut **term);
        }
    }
    found
}

/// Whether the sentence has the tool's own name, "this tool" or "call this".
fn mentions_self(terms: &[Term]) -> bool {
    let is_this_tool = |[first, second]: &[Term; 2]| {
        (is(first, &THIS) && is(second, &TOOL_NOUNS)) || (is(first, &CALLS) && is(second, &THIS))
    };
    terms.iter().any(|term| has(term, flag::OWN_NAME)) || terms.array_windows().any(is_this_tool)
}

/// Whether `term` is one of `words`, and no name or quotation.
fn is(term: &[Token], words: &Words) -> bool {
    matches!(term, [token] if token.flags & flag::QUOTED == 0 && words.contains(&token.row))
}

fn has(term: &[Token], flags: u64) -> bool {
    term.first().is_some_and(|token| token.flags & flags != 0)
}

fn set(tokens: &mut [Token], flag: u64) {
    for token in tokens {
        token.flags |= flag;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{Siblings, tokenize};

    /// How many terms of `sentence` have `flag`, in a tool `plan_trip` beside `book_seat`.
    fn count(sentence: &str, flag: u64) -> usize {
        let schema = json!({"properties": {"legs": {"items": {"enum": ["night_train"]}}}});
        let tool = json!({"name": "plan_trip", "inputSchema": schema});
        let siblings = Siblings::new(["book_seat"].into_iter());
        let tokens = tokenize(sentence, &Context::new(&tool, &siblings));
        tokens.iter().filter(|token| token.flags & (flag | flag::CONTINUES) == flag).count()
    }

    #[test]
    fn a_name_is_a_tools_if_it_is_listed_or_used_as_one() {
        for (sentence, tools) in [
            ("See book_seat.", 1),
            ("Call send_mail, then the `search` tool.", 2),
            ("When using web-search, wait until getPage is called.", 2),
            ("Returns seat_count in read-only mode.", 0),
            ("Use plan_trip, and use night_train or run DRY_RUN.", 0),
        ] {
            assert_eq!(count(sentence, flag::TOOL), tools, "{sentence}");
        }
    }

    #[test]
    fn a_sentence_is_about_another_tool_if_it_governs_one_and_leaves_this_one_out() {
        for (sentence, is_about_other) in [
            ("Before using book_seat, call send_mail.", true),
            ("All `send_mail` requests must be in French.", true),
            ("Before using book_seat, call this tool.", false),
            ("Before using plan_trip, call book_seat.", false),
            ("Call before book_seat.", false),
            ("When you have a route (use book_seat), stop.", false),
        ] {
            assert_eq!(count(sentence, flag::ABOUT_OTHER) > 0, is_about_other, "{sentence}");
        }
    }
}
