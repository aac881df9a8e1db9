//! Searches in the strings of JSON text.
//!
//! Most strings are a few bytes long, so that setting up a vector search would take longer than the
//! search itself. So the bytes are tested eight at a time, as one word.

/// A word with each byte set to 1.
const ONES: u64 = u64::from_le_bytes([1; 8]);

#[inline]
fn find(wanted: u8, bytes: &[u8]) -> Option<usize> {
    let Some((start, rest)) = bytes.split_first_chunk::<16>() else {
        return bytes.iter().position(|byte| *byte == wanted);
    };
    for (index, word) in start.as_chunks::<8>().0.iter().enumerate() {
        let found = bytes_equal(u64::from_le_bytes(*word), wanted);
        if found != 0 {
            return Some(index * 8 + first_byte(found));
        }
    }
    Some(start.len() + memchr::memchr(wanted, rest)?)
}

/// Whether the content of a string has a backslash.
#[inline]
pub fn has_escape(content: &str) -> bool {
    find(b'\\', content.as_bytes()).is_some()
}

/// The offset of the quote that closes a string. `rest` starts just after the opening quote.
#[inline]
pub fn closing_quote(rest: &[u8]) -> Option<usize> {
    let mut start = 0;
    loop {
        let quote = start + find(b'"', rest.get(start..)?)?;
        let backslashes = rest.get(..quote)?.iter().rev().take_while(|byte| **byte == b'\\');
        if backslashes.count() % 2 == 0 {
            return Some(quote);
        }
        start = quote + 1;
    }
}

/// How many bytes come before the first quote, backslash or control character.
#[inline]
pub(crate) fn plain_length(bytes: &[u8]) -> usize {
    let (words, rest) = bytes.as_chunks::<8>();
    for (index, word) in words.iter().enumerate() {
        let word = u64::from_le_bytes(*word);
        let found = bytes_below(word, b' ') | bytes_equal(word, b'"') | bytes_equal(word, b'\\');
        if found != 0 {
            return index * 8 + first_byte(found);
        }
    }
    let is_plain = |byte: &&u8| !matches!(byte, ..b' ' | b'"' | b'\\');
    words.len() * 8 + rest.iter().take_while(is_plain).count()
}

/// The lowest bit of the result is in the first byte of `word` that is below `limit`, an ASCII byte.
/// Subtracting sets the top bit of such a byte, and `!word` leaves out bytes that had it before.
fn bytes_below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & (ONES * 0x80)
}

fn bytes_equal(word: u64, byte: u8) -> u64 {
    bytes_below(word ^ (ONES * u64::from(byte)), 1)
}

fn first_byte(found: u64) -> usize {
    found.trailing_zeros() as usize / 8
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_ends_at_each_special_byte_wherever_it_stands() {
        for filler in [b' ', b'!', b'#', b']', 0x7f, 0x80, 0xa2, 0xdc, 0xff] {
            for (offset, byte) in (0..19).flat_map(|offset| (0..=255).map(move |it| (offset, it))) {
                let mut bytes = [filler; 19];
                bytes[offset] = byte;
                let is_special = byte < 0x20 || byte == b'"' || byte == b'\\';
                assert_eq!(plain_length(&bytes), if is_special { offset } else { 19 }, "{bytes:?}");
            }
        }
    }

    #[test]
    fn only_a_quote_that_is_not_escaped_closes_a_string() {
        for length in 0..40 {
            let start = "x".repeat(length);
            for content in ["", r#"\""#, r"\\", r#"\\\""#, r#"\"\\\\"#] {
                let rest = format!(r#"{start}{content}", "next""#);
                assert_eq!(closing_quote(rest.as_bytes()), Some(length + content.len()), "{rest}");
                assert_eq!(has_escape(&format!("{start}{content}")), !content.is_empty());
            }
            assert_eq!(closing_quote(format!(r#"{start}\""#).as_bytes()), None);
        }
    }
}
