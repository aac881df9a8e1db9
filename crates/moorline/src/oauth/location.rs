//! Where a grant is stored: a folder for the entry and the URL that it binds, and in it a file for
//! each URL that was logged in to. So a token cannot follow an edited policy to a new host.

use std::fs;
use std::path::{Path, PathBuf};

use moorline_core::lock::short_digest;
use moorline_core::origin::ApprovedUrl;
use url::{Position, Url};

/// The file for a login at the URL of `approved`, and the file of its origin. The bound URL itself
/// uses the latter, as every URL did in release 0.1.0. The query does not count, since it may hold
/// a secret that changes.
pub(super) fn files(state_dir: &Path, approved: &ApprovedUrl) -> (PathBuf, PathBuf) {
    let (entry, url) = (approved.entry(), approved.url());
    let earlier_entry = earlier_unlisted_key(entry, url);
    let earlier_entry = earlier_entry.as_deref().unwrap_or(entry);
    let folder = claim_folder(state_dir, entry, earlier_entry, approved.binding().url.as_ref());
    let named = |name: &str| folder.join(digest(name)).with_extension("json");
    let of_origin = named(&url.origin().ascii_serialization());
    if is_bound_url(approved) {
        (of_origin.clone(), of_origin)
    } else {
        (named(&url[..Position::AfterPath]), of_origin)
    }
}

/// Whether `approved` is the URL that its entry binds, and not one below that.
pub(super) fn is_bound_url(approved: &ApprovedUrl) -> bool {
    approved.binding().url.as_ref().is_some_and(|bound| bound.path() == approved.url().path())
}

/// The file that says that `approved` needs a login.
pub(super) fn login_marker(state_dir: &Path, approved: &ApprovedUrl) -> PathBuf {
    let name = format!("{} {}", &approved.url()[..Position::AfterPath], approved.entry());
    state_dir.join("needs-login").join(digest(&name))
}

/// The folder of the grants of `entry`, which binds `url`.
pub(super) fn folder(state_dir: &Path, entry: &str, url: Option<&Url>) -> PathBuf {
    claim_folder(state_dir, entry, entry, url)
}

/// Release 0.1.0 named the folder after the URL as its logs showed it. Where that gives another
/// name, the first session to need such a folder renames it.
fn claim_folder(state_dir: &Path, entry: &str, earlier_entry: &str, url: Option<&Url>) -> PathBuf {
    let named =
        |url: &str, entry: &str| state_dir.join("oauth").join(digest(&format!("{url} {entry}")));
    let folder = named(url.map_or("", |url| &url[..Position::AfterPath]), entry);
    let earlier = named(&url.map(earlier_url).unwrap_or_default(), earlier_entry);
    if !folder.exists() && fs::rename(&earlier, &folder).is_err() && earlier.exists() {
        return earlier;
    }
    folder
}

/// The key that release 0.1.0 gave to `url`, if `key` is that of a server without an entry.
fn earlier_unlisted_key(key: &str, url: &Url) -> Option<String> {
    let digest = short_digest(&url[..Position::AfterPath], 12);
    key.strip_prefix("unlisted-")?.strip_suffix(&digest)?;
    let shown = earlier_url(url);
    let last_word = shown.rsplit('/').find(|word| word.contains(char::is_alphanumeric))?;
    let label: String = last_word.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
    Some(format!("unlisted-{label}-{digest}"))
}

/// `url` as release 0.1.0 spelled it in names. This describes stored files, so it never changes.
fn earlier_url(url: &Url) -> String {
    let mut spelled = url.origin().ascii_serialization();
    for segment in url.path().split('/').skip(1) {
        let runs: Vec<_> = segment.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        let has_key = runs.iter().filter(|run| run.len() >= 16).any(|run| {
            let capitals = run.matches(char::is_uppercase).count();
            run.contains(char::is_numeric) || (run.len() / 3..run.len()).contains(&capitals)
        });
        let has_uuid = runs.windows(5).any(|five| {
            five.iter().map(|run| run.len()).eq([8, 4, 4, 4, 12])
                && five.concat().chars().all(|c| c.is_ascii_hexdigit())
        });
        spelled.push('/');
        spelled.push_str(if has_key || has_uuid { "..." } else { segment });
    }
    spelled
}

fn digest(text: &str) -> String {
    short_digest(text, 32)
}
