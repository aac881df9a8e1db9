//! The one detector and masker of secrets.
//!
//! A command line has no reliable mark for a secret, so the detector goes by names (`--api-key`),
//! places (`user:…@host`) and looks (`ghp_…`). A false alarm hides a word or loosens the binding of
//! one argument, while a miss puts a secret in a log or a committed file. So doubt counts as a secret.
//!
//! The detector improves from release to release. Never name a stored file or a pin after its output.
//! It runs at every start, which is why it compiles no regular expression until a policy asks it to
//! look into messages.

mod credentials;
mod detect;
mod known;
mod mask;
mod names;
mod values;

pub use detect::{Parts, find_in_arguments, find_in_variable};
pub use known::Secrets;
pub(crate) use mask::{display_arguments, display_path, display_word, private_parts};
pub use mask::{display_url, mask, rewrite};
pub use names::{is_secret_name, may_grant};
pub use values::looks_random;
pub(crate) use values::{is_ordinary, is_reference, looks_like_path};
