//! Marks the tokens that belong to a class of `model/concepts.txt`, such as the words for a secret.

use std::collections::HashMap;
use std::sync::LazyLock;

use crate::token::{Token, flag};
use crate::vocabulary;
use crate::words::{is_ideograph, normalize, words};

/// A phrase as rows of the vocabulary, and the flag of its class.
struct Phrase {
    rows: Vec<usize>,
    flag: u64,
}

/// The phrases by their first row.
static PHRASES: LazyLock<HashMap<usize, Vec<Phrase>>> = LazyLock::new(|| {
    let mut phrases: HashMap<usize, Vec<Phrase>> = HashMap::new();
    let mut flag = flag::FIRST_CONCEPT >> 1;
    for line in include_str!("../model/concepts.txt").lines() {
        if line.starts_with('[') {
            flag <<= 1;
        } else if !line.starts_with('#') {
            for rows in line.split_whitespace().flat_map(forms) {
                if let Some(first) = rows.first()
                    && !rows.contains(&vocabulary::UNKNOWN)
                {
                    phrases.entry(*first).or_default().push(Phrase { rows, flag });
                }
            }
        }
    }
    phrases
});

/// The rows of `phrase`, and of each form of it that has an English ending on its last word.
fn forms(phrase: &str) -> Vec<Vec<usize>> {
    let words = words(&normalize(phrase));
    let mut rows = Vec::new();
    for word in &words {
        if word.starts_with(is_ideograph) {
            rows.extend(vocabulary::find_ideographs(word));
        } else {
            rows.push(vocabulary::find(word).unwrap_or(vocabulary::UNKNOWN));
        }
    }
    let last = words.last().map_or("", String::as_str);
    let mut forms = vec![rows.clone()];
    // "Nos" is no form of "no", nor "notes" of "not".
    if let Some((_, leading)) = rows.split_last().filter(|_| last.len() > 3) {
        let stem = last.strip_suffix('e').unwrap_or(last);
        for word in
            [format!("{last}s"), format!("{stem}es"), format!("{stem}ed"), format!("{stem}ing")]
        {
            if let Some(row) = vocabulary::find(&word) {
                forms.push([leading, &[row]].concat());
            }
        }
    }
    forms
}

/// Sets the flag of each class on the tokens of its phrases.
pub fn mark(tokens: &mut [Token]) {
    for start in 0..tokens.len() {
        let Some(phrases) = tokens.get(start).and_then(|token| PHRASES.get(&token.row)) else {
            continue;
        };
        for phrase in phrases {
            if let Some(run) = tokens.get_mut(start..start + phrase.rows.len())
                && run.iter().map(|token| &token.row).eq(&phrase.rows)
            {
                for token in run {
                    token.flags |= phrase.flag;
                }
            }
        }
    }
}
