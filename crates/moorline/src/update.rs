//! Moving an entry's package pin to what the registry has now.

use moorline_core::origin::Approved;
use moorline_core::package::PackagePin;
use moorline_core::policy::Action;
use moorline_core::text::quote;

use crate::net::Context;
use crate::open::Pending;
use crate::package::{self, PackagePinFile};
use crate::task::blocking;
use crate::{Error, Options, Result, Target};

/// A new pin for one entry, which nothing records until it is accepted.
pub struct PackageUpdate {
    /// The pin in force, if there is one.
    pub current: Option<PackagePin>,
    /// What the entry's packages resolve to now.
    pub proposed: PackagePin,
    /// Where the pin is kept.
    pub file: PackagePinFile,
    /// Whether the entry's server runs in a sandbox.
    pub is_sandboxed: bool,
    context: Context,
}

impl PackageUpdate {
    /// Resolves the package of `target` again. It runs none of the package's code.
    pub async fn resolve(target: Target, options: Options) -> Result<Self> {
        let (session, approved) = blocking(move || Pending::admit(target, options)).await?;
        let (site, context) = (session.site(), session.context());
        let command = match approved {
            Approved::Command(command) if command.pin_package() => command,
            _ => {
                return Err(Error::Configuration(format!(
                    "{} has no package to update. For a server that `npx`, `uvx` or `pipx run` starts, set \
                     `pin_package: true` in its `transport`.",
                    quote(&site.entry)
                )));
            }
        };
        let file = PackagePinFile::new(&site.lock, &site.entry);
        let current = file.read_unless_corrupt()?;
        let proposed = package::propose(&command, &site, &context).await?;
        Ok(Self { current, proposed, file, is_sandboxed: command.sandbox().is_some(), context })
    }

    /// Runs `session`, which opens the entry, with the proposed pin in place of the current one.
    pub async fn try_out<F: Future>(&self, session: F) -> F::Output {
        package::PROPOSED.scope(self.proposed.clone(), session).await
    }

    /// Makes the proposed pin the entry's own.
    pub fn accept(&self) -> Result<()> {
        self.file.write(&self.proposed)?;
        (self.context.audit)(
            Action::Allow,
            &format!("updated the package pin {}", self.file.path().display()),
        );
        Ok(())
    }
}
