//! The grant that a session uses, kept in step with its file, which other processes change too.

use moorline_core::Result;

use super::challenge::Challenge;
use super::discovery::Authority;
use super::grant::Grant;
use super::grant_file::GrantFile;
use super::refresh::{Refreshed, in_progress, refresh};
use crate::net::Client;

pub(super) struct StoredGrant {
    client: Client,
    /// The file of a login at this session's URL.
    own_file: GrantFile,
    /// Set if the grant is that of a login at another of the entry's URLs.
    shared: Option<Shared>,
    /// The entry's other grants, until the server has been asked whether one is for it.
    candidates: Vec<(GrantFile, Grant)>,
    grant: Option<Grant>,
    /// The access token that is still in the file because a newer one could not be written.
    outdated_token: Option<String>,
}

struct Shared {
    file: GrantFile,
    /// What the file held when it was chosen. A new login may put other tokens there.
    checked: Grant,
}

impl StoredGrant {
    pub async fn open(client: Client) -> Result<Self> {
        let (own_file, of_origin) = GrantFile::locate(&client).await?;
        let mut stored = Self {
            client,
            own_file,
            shared: None,
            candidates: Vec::new(),
            grant: None,
            outdated_token: None,
        };
        stored.reload().await?;
        if stored.grant.is_none() {
            stored.list_candidates(&of_origin).await?;
        }
        Ok(stored)
    }

    pub fn get(&self) -> Option<&Grant> {
        self.grant.as_ref()
    }

    pub fn access_token(&self) -> Option<&str> {
        self.get()?.access_token()
    }

    /// Every grant of the entry, at whichever URL.
    pub async fn all_of_entry(&self) -> Result<Vec<(GrantFile, Grant)>> {
        self.own_file.read_all_of_entry().await
    }

    async fn list_candidates(&mut self, of_origin: &GrantFile) -> Result<()> {
        let client = self.client.clone();
        for (file, grant) in self.all_of_entry().await? {
            // Without a resource, only the file's name shows that the grant is for this origin.
            let names_resource =
                grant.token_endpoint.as_ref().is_some_and(|at| at.resource.is_some());
            if !grant.fits(client.approved())
                || !(names_resource || file == *of_origin || file == self.own_file)
            {
                continue;
            }
            if grant.is_exactly_for(client.approved().url()) {
                self.candidates.clear();
                return self.share(file, grant).await;
            }
            self.candidates.push((file, grant));
        }
        Ok(())
    }

    pub fn has_candidates(&self) -> bool {
        !self.candidates.is_empty()
    }

    /// Takes on a grant from another of the entry's URLs, if this server names the same resource and
    /// issuer. A resource that covers both URLs is not enough: each may have an issuer of its own.
    pub async fn find_shared(&mut self) -> Result<()> {
        let candidates = std::mem::take(&mut self.candidates);
        let header = Challenge::probe(&self.client).await?.and_then(|challenge| challenge.header);
        let authority = Authority::discover(&self.client, header).await?;
        match candidates.into_iter().find(|(_, grant)| grant.is_for(&authority)) {
            Some((file, grant)) => self.share(file, grant).await,
            None => Ok(()),
        }
    }

    async fn share(&mut self, file: GrantFile, grant: Grant) -> Result<()> {
        self.shared = Some(Shared { file, checked: grant.clone() });
        self.adopt(Some(grant)).await.map(drop)
    }

    fn file(&self) -> &GrantFile {
        self.shared.as_ref().map_or(&self.own_file, |shared| &shared.file)
    }

    /// Reads the file again. Returns whether that brought a new token.
    pub async fn reload(&mut self) -> Result<bool> {
        let own = self.own_file.read().await?;
        if own.as_ref().is_some_and(|grant| self.is_own(grant)) {
            self.shared = None;
        }
        match &self.shared {
            Some(shared) => self.adopt(shared.file.read().await?).await,
            None => self.adopt(own).await,
        }
    }

    fn is_own(&self, grant: &Grant) -> bool {
        let approved = self.client.approved();
        grant.fits(approved) && grant.has_query_of(approved.url())
    }

    /// Takes on what the file holds, if that is for this session. Returns whether its token is new.
    async fn adopt(&mut self, stored: Option<Grant>) -> Result<bool> {
        let stored = stored.filter(|grant| match &self.shared {
            Some(shared) => grant.fits(self.client.approved()) && grant.succeeds(&shared.checked),
            None => self.is_own(grant),
        });
        let token = stored.as_ref().and_then(Grant::access_token);
        if token.is_some() && token == self.outdated_token.as_deref() {
            return Ok(false);
        }
        let is_new = token.is_some() && token != self.access_token();
        if is_new {
            self.client.admit_for_oauth(self.client.approved().url()).await?;
        }
        (self.grant, self.outdated_token) = (stored, None);
        Ok(is_new)
    }

    /// The file stays locked from the read to the write, so of several processes one refreshes and
    /// the others find its token.
    pub async fn refresh(&mut self, challenge: Option<String>) -> Result<Refreshed> {
        let (locked, stored) = self.file().lock().await?;
        let token_in_file = stored.as_ref().and_then(Grant::access_token).map(str::to_owned);
        if self.adopt(stored).await? && !self.get().is_some_and(Grant::has_expired) {
            return Ok(Refreshed::Yes);
        }
        let Some(grant) = self.grant.as_mut().filter(|grant| grant.refresh_token().is_some())
        else {
            return Ok(Refreshed::NeedsLogin);
        };
        let _in_progress = in_progress();
        let outcome = refresh(&self.client, grant, challenge).await;
        self.outdated_token = None;
        if let Err(error) = locked.write(grant).await {
            self.outdated_token = token_in_file;
            let problem = error.message();
            (self.client.context().notice)(&format!(
                "{problem} This session keeps them in memory."
            ));
        }
        outcome
    }

    /// Notes `scopes` for the next login, in whichever process that happens. Returns whether any is
    /// new: asking again for scopes that were not granted would only annoy the user.
    pub async fn want_scopes(&mut self, mut scopes: Vec<String>) -> Result<bool> {
        let (locked, stored) = self.file().lock().await?;
        self.adopt(stored).await?;
        let Some(grant) = &mut self.grant else { return Ok(true) };
        scopes.retain(|scope| !grant.scopes.contains(scope));
        if scopes.is_empty() {
            return Ok(false);
        }
        grant.wanted.retain(|scope| !scopes.contains(scope));
        grant.wanted.append(&mut scopes);
        locked.write(grant).await?;
        Ok(true)
    }

    /// Stores the grant of a new login.
    pub async fn replace(&mut self, grant: Grant) -> Result<()> {
        self.client.admit_for_oauth(self.client.approved().url()).await?;
        (self.shared, self.outdated_token) = (None, None);
        let grant = self.grant.insert(grant);
        self.own_file.lock().await?.0.write(grant).await
    }
}
