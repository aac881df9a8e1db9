//! Identity from the origin: the command that is started or the URL that is dialled.

mod remote;

pub use remote::{ApprovedUrl, display_url};
