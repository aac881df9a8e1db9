use proptest::prelude::*;

use super::*;

fn compile(pattern: &str) -> Result<Regexp, String> {
    Regexp::compile(pattern, &Budget::for_compiling())
}

fn search(pattern: &str, text: &str) -> Result<bool, Spent> {
    compile(pattern).unwrap_or_else(|why| panic!("{pattern}: {why}")).is_match(
        text,
        &Budget::for_schema(1, text.len()),
        &Scratch::default(),
    )
}

/// Text with no period, so that a DFA keeps meeting new states.
fn noise(length: usize) -> String {
    let next = |state: &u64| Some(state.wrapping_mul(6364136223846793005).wrapping_add(1));
    std::iter::successors(Some(1), next)
        .take(length)
        .map(|state| if state >> 63 == 0 { 'a' } else { 'b' })
        .collect()
}

#[test]
fn reads_the_dialects_of_re2_javascript_and_python() {
    for (pattern, yes, no) in [
        (r"^\d+$", "12", "١٢"),
        (r"\bdrop\b", "é drop", "dropped"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[.-\w]+$", "a-b.c", "a/b"),
        (r"^[a-c-e]$", "-", "d"),
        (r"^[+--]$", ",", "."),
        (r"^[^\W\d]+$", "ab", "a1"),
        (r"^[[:alpha:]]+$", "ab", "a1"),
        (r"^[a[&&~~]+$", "a[&~", "b"),
        (r"^[]a]$", "]", "b"),
        (r"^a[^]*z$", "a\nz", "a\n"),
        (r"^{\w+}$", "{a}", "a"),
        (r"^a{,2}$", "aa", "aaa"),
        (r"^\<a\>\/\é$", "<a>/é", "a"),
        (r"\Aa\Z", "a", "ab"),
        (r"^\Q.*\E$", ".*", "a"),
        (r"^\cJ\0\x41\u0042\u{43}[\b]$", "\n\0ABC\u{8}", "x"),
        (r"^\uD83D\uDE00$", "😀", "x"),
        (r"^\p{L}\pN$", "é1", "11"),
        (r"(?i)^select(?-i: X)", "SELECT X", "SELECT x"),
        (r"^(?=.*[A-Z])(?=.*\d).{8,}$", "passworD1", "password1"),
        (r"^(?!\.)(?!.*\.\.)[\w.]+@x$", "a.b@x", "a..b@x"),
        (r"^((?!foo).)*$", "fo of", "a foo"),
        (r"(?i)^(?!admin)", "user", "ADMIN"),
        (r"(?<=é|ab)c(?<!abc)", "éc", "abc"),
        (r"(?<!^.*x)y$", "aay", "axy"),
        (r"(?!.)(?!$)", "é\n", "é"),
        (r#"^(['"]).*\1$"#, "'a'", "'a\""),
        (r"^(?P<x>a+)b(?P=x)$", "aabaa", "aaba"),
        (r"^(?<x>.)\k<x>$", "éé", "éa"),
        (r"^(?=(a+))\1b", "aab", "b"),
        (r"^(a)?b\1$", "b", "ab"),
        (r"^(?!a)?(?<=^|\s)b", "b", "ab"),
        (r"(?<=\bx+)y", "xxy", "axy"),
    ] {
        assert_eq!(search(pattern, yes), Ok(true), "{pattern} on {yes}");
        assert_eq!(search(pattern, no), Ok(false), "{pattern} on {no}");
        let backtracking = format!("(?=){pattern}");
        assert_eq!(search(&backtracking, yes), Ok(true), "{backtracking} on {yes}");
        assert_eq!(search(&backtracking, no), Ok(false), "{backtracking} on {no}");
    }
}

#[test]
fn refuses_what_is_malformed_or_huge() {
    let (deep, folded) = ("(".repeat(10_000), format!("(?i){}", r"[\s\S]".repeat(500)));
    for pattern in [
        "(",
        ")",
        "[a",
        "*",
        "a{2,1}",
        r"\",
        r"\1",
        r"\xZ",
        "(?",
        "((a{999}){999}){999}",
        &deep,
        &folded,
    ] {
        assert!(compile(pattern).is_err(), "{pattern}");
    }
}

#[test]
fn a_plain_pattern_does_not_backtrack() {
    let text = "a".repeat(5_000) + "!";
    for pattern in ["^(a+)+$", "^(a|aa)+$", "^(a*)*$"] {
        assert_eq!(search(pattern, &text), Ok(false), "{pattern}");
    }
}

#[test]
fn costly_searches_spend_the_budget() {
    let text = noise(30_000);
    for pattern in
        ["a[ab]{2000}c", "(?=.*c)", "(?=.*$)(?!.)a", "(?<=c.*)", r"(.+)(.+)\1\2c", "^(?=(.|..)+c)"]
    {
        assert_eq!(search(pattern, &text), Err(Spent), "{pattern}");
    }
    assert_eq!(search("^[ab]{1,9999}[ab]*$", &noise(500)), Ok(true));
    assert_eq!(search("^.{1,9999}$", &noise(9_999)), Ok(true));
}

#[test]
fn common_lookarounds_fit_on_long_text() {
    let text = noise(200_000);
    for pattern in [r"^(?!\s*$).+", r"^(?!\s)[a-z ]*(?<!\s)$", "^(?:(?!<script).)*$"] {
        assert_eq!(search(pattern, &text), Ok(true), "{pattern}");
    }
}

#[test]
fn the_price_does_not_depend_on_earlier_searches() {
    let (regexp, text) = (compile("a[ab]{8}c").unwrap(), noise(50_000));
    let price = || {
        let budget = Budget::for_schema(0, 0);
        regexp.is_match(&text, &budget, &Scratch::default()).unwrap();
        budget.left()
    };
    assert_eq!(price(), price());
}

proptest! {
    #[test]
    fn both_searches_agree_with_the_regex_crate(
        pattern in r"(\^?(a|b|é|\.|\[ab\]|\[\^a\]|\(a\|bb\)|\(a\*\))(\*|\+|\?|\{2\})?\$?\|?){1,5}",
        text in "[abé\n]{0,8}",
    ) {
        let expected = Ok(regex::Regex::new(&pattern).unwrap().is_match(&text));
        prop_assert_eq!(search(&pattern, &text), expected);
        prop_assert_eq!(search(&format!("(?={pattern})"), &text), expected);
        prop_assert_eq!(search(&format!("(?<={pattern})"), &text), expected);
    }

    #[test]
    fn any_pattern_compiles_or_is_refused(pattern in r"[()\[\]{}\\?<=!^:\-,1kpPuxQié*|]{0,12}") {
        if let Ok(regexp) = compile(&pattern) {
            prop_assert!(regexp.is_match("é1-", &Budget::for_schema(0, 0), &Scratch::default()).is_ok());
        }
    }
}
