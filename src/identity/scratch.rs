//! The author and the signer in a scratch repository.
//!
//! A test suite sets up names and keys of its own there, or commits under whatever global identity it finds. So the
//! repository's configuration always comes first, nothing is refused, and a neutral name fills the gaps.

use super::CallContext;
use super::author::PartialPerson;
use super::commit::Authors;
use super::plan::Identity;
use super::signer::KEY;
use super::signing::Signer;
use crate::classify::{Authorship, PlaceFacts};
use crate::credentials::Credentials;
use crate::failure::Result;
use crate::launch::TemporaryFiles;

impl CallContext<'_> {
    /// An inert command has no identity, and is not worth finding this out for.
    pub(super) fn is_in_scratch(&self) -> bool {
        let needs = &self.assessment.needs;
        !needs.inert && self.facts.is_scratch(&needs.location)
    }

    pub(super) fn identity_in_scratch(
        &self,
        credentials: &Credentials,
        runs_programs: bool,
        temporary: &mut TemporaryFiles,
    ) -> Result<Identity> {
        let mut authors = None;
        // The configuration has been read already, so a name for the reflog costs nothing more.
        if self.needs_authors(runs_programs, true) {
            let mut found = self.authors(credentials, self.own_configuration())?;
            found.agent = found.agent.or(&PartialPerson {
                name: Some("Agent".to_owned()),
                email: Some("agent@scratch.invalid".to_owned()),
            });
            authors = Some(found);
        }

        let signer = match self.may_sign(runs_programs) {
            true => self.signer_in_scratch(credentials, authors.as_ref(), temporary)?,
            false => None,
        };
        Ok(Identity {
            authors,
            signer,
            allowed_signers: None,
        })
    }

    fn signer_in_scratch(
        &self,
        credentials: &Credentials,
        authors: Option<&Authors>,
        temporary: &mut TemporaryFiles,
    ) -> Result<Option<Signer>> {
        let own = self.own_configuration();
        let has_own_keys = own.config.get(KEY).is_some() || self.variable("GNUPGHOME").is_some();
        if !has_own_keys && let Some(signer) = self.agents_signer(credentials, &own, temporary)? {
            return Ok(Some(signer));
        }
        if self.is_as_me() {
            return Ok(None);
        }
        let Some(authors) = authors else {
            return Ok(Some(Signer::Nobody));
        };

        let configured = own.config.get(KEY).filter(|key| !key.is_empty());
        let mut key = configured.map(str::to_owned);
        let mut format = None;
        // It signs as it would with no global configuration: by default with its committer's key.
        if self.assessment.needs.authorship >= Authorship::Possible {
            key = key.or(authors.people().map(|(_, committer)| committer.to_string()));
            format = Some(own.config.get("gpg.format").unwrap_or("openpgp").to_owned());
        }
        Ok(Some(Signer::of_repository(key, format, &own.config)))
    }
}
