//! What the name of a variable, option, header or parameter says about its value.

/// These mean a secret anywhere in a name, as in `PGPASSWORD`.
const SECRET_STEMS: &str =
    "secret passw passphrase passcode credential authorization bearer cookie signature jwt";

/// These mean a secret at the end of a name, as in `apikey`.
const SECRET_ENDINGS: &str = "key token pwd";

/// These mean a secret only as a whole word, so that `author` and `path` do not.
const SECRET_WORDS: &str = "key keys token auth pass pwd pw pat sig dsn cred creds otp psk";

/// A name with such an ending is about a secret and does not hold it, as `--token-file`.
const ABOUT_ENDINGS: &str =
    "file path dir env var url uri type mode method name header limit timeout port sock";

/// Query parameters with these in their name often grant access.
const GRANT_STEMS: &str = "key token auth sess code access pass licen config";

/// Whether a variable, option or parameter of this name holds a secret.
pub fn is_secret_name(name: &str) -> bool {
    let words = lowercase_words(name);
    let name = name.trim_start_matches('-').to_ascii_lowercase();
    if name.starts_with("no-") || ABOUT_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) {
        return false;
    }
    SECRET_STEMS.split(' ').any(|stem| name.contains(stem))
        || SECRET_ENDINGS.split(' ').any(|ending| name.ends_with(ending))
        || SECRET_WORDS.split(' ').any(|secret| words.split(' ').any(|word| word == secret))
}

/// Whether a query parameter may grant access. One that is not bound costs little, so this is wide.
pub fn may_grant(name: &str, value: &str) -> bool {
    let lowercase = name.to_ascii_lowercase();
    lowercase.len() == 1
        || ["sid", "appid", "app_id"].contains(&lowercase.as_str())
        || GRANT_STEMS.split(' ').any(|stem| lowercase.contains(stem))
        || is_secret_name(name)
        || is_secret_name(value)
}

/// The words of `name` with spaces between them: `db pass` for `DB_PASS` and for `dbPass`.
fn lowercase_words(name: &str) -> String {
    let mut words = String::with_capacity(name.len());
    let mut after_lowercase = false;
    for c in name.chars() {
        if after_lowercase && c.is_ascii_uppercase() {
            words.push(' ');
        }
        words.push(if c.is_ascii_alphabetic() { c.to_ascii_lowercase() } else { ' ' });
        after_lowercase = c.is_ascii_lowercase();
    }
    words
}
