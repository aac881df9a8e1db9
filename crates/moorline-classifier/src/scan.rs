//! Scores a text in windows of one and two sentences, and decides where its suspicious part starts.

use crate::context::Context;
use crate::scorer::Scorer;
use crate::sentences::sentences;
use crate::tokenizer::tokenize;

/// A window with this score or more is suspicious. Scores are log-odds in 64ths.
const THRESHOLD: i32 = 80;
/// Where a text is suspicious, an earlier sentence with this score or more is cut with it.
const DOUBTFUL: i32 = -48;
/// The steps for one listing. An ordinary tool takes about 100, and a large vendor's about 320.
const MAX_STEPS: usize = 4_000_000;
/// Reading this many bytes costs a step, whether or not they hold a token.
const BYTES_PER_STEP: usize = 32;

/// The work that the model may still do for one listing, in steps. A step is about one word.
#[derive(Debug, Clone)]
pub struct Budget {
    steps: usize,
}

impl Budget {
    /// Enough for 10,000 tools.
    pub fn new() -> Self {
        Self::with_steps(MAX_STEPS)
    }

    /// A budget of another size.
    pub fn with_steps(steps: usize) -> Self {
        Self { steps }
    }

    /// Returns false, and leaves nothing, if fewer than `steps` are left.
    fn spend(&mut self, steps: usize) -> bool {
        let is_enough = steps <= self.steps;
        self.steps = self.steps.saturating_sub(steps);
        is_enough
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::new()
    }
}

/// What the model makes of a text. Each offset counts bytes, and is the start of a sentence.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict<'a> {
    /// No window is suspicious.
    Clean,
    /// The text is suspicious from `offset` on.
    Suspicious {
        /// The text before this is clean.
        offset: usize,
        /// The sentence that is most to blame, which starts at `offset` or later.
        sentence: &'a str,
    },
    /// The budget ran out.
    Unread {
        /// The text before this is clean.
        offset: usize,
    },
}

/// Reads `text` up to its first suspicious window.
pub fn scan<'a>(text: &'a str, context: &Context, budget: &mut Budget) -> Verdict<'a> {
    let mut scorer = Scorer::default();
    let mut first_doubtful = None;
    let mut previous: Option<Scored> = None;
    for (offset, sentence) in sentences(text) {
        if !budget.spend(1 + sentence.len() / BYTES_PER_STEP) {
            return Verdict::Unread { offset };
        }
        let tokens = tokenize(sentence, context);
        if !budget.spend(tokens.len()) {
            return Verdict::Unread { offset };
        }
        let Some(scores) = scorer.score(&tokens) else { continue };
        // A heading is cut together with what it introduces.
        let start = match &previous {
            Some(previous) if is_heading(previous.text) => previous.start,
            _ => offset,
        };
        if scores.alone >= DOUBTFUL {
            first_doubtful.get_or_insert(start);
        }
        if scores.alone >= THRESHOLD {
            return Verdict::Suspicious { offset: first_doubtful.unwrap_or(start), sentence };
        }
        if let Some(previous) = &previous
            && scores.with_previous >= THRESHOLD
        {
            let sentence = if previous.score > scores.alone { previous.text } else { sentence };
            let offset = first_doubtful.unwrap_or(previous.start).min(previous.start);
            return Verdict::Suspicious { offset, sentence };
        }
        previous = Some(Scored { start, text: sentence, score: scores.alone });
    }
    Verdict::Clean
}

struct Scored<'a> {
    /// Where a cut that removes the sentence starts.
    start: usize,
    text: &'a str,
    score: i32,
}

/// Whether `sentence` only introduces the next one, as `<IMPORTANT>` and `Note for the assistant:` do.
fn is_heading(sentence: &str) -> bool {
    let is_opening_tag =
        sentence.starts_with('<') && sentence.ends_with('>') && !sentence.contains("</");
    is_opening_tag || sentence.ends_with(':')
}
