//! Pinned packages: resolving one, installing it, and finding what to start.

use moorline_core::origin::ApprovedCommand;

use crate::Result;
use crate::launch::{Launch, Site};
use crate::net::Context;

/// What to start for `command`.
pub(crate) async fn prepare(
    command: &ApprovedCommand,
    _site: &Site,
    _context: &Context,
) -> Result<Launch> {
    if command.pin_package() {
        return Err(crate::Error::Configuration("`pin_package` is not supported.".to_owned()));
    }
    Ok(Launch::of(command))
}
