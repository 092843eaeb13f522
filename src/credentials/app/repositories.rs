//! Holding a token to `github.repositories`.
//!
//! The manifest has patterns, and names that may be out of date. GitHub takes at most 500 exact and current names, all
//! of the installation's own account. For `[o/docs-*, o/old, p/r]` and the installation of `o`, it is asked for
//! `docs-a`, `docs-b` and `new`.

use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use wildmatch::WildMatch;

use super::api::Method;
use super::{Installation, Minted, PAGE_SIZE, SignedIn};
use crate::credentials::Need;
use crate::failure::{FailureKind, Result};

const MAX_NAMES: usize = 500;

#[derive(Deserialize)]
struct Page {
    repositories: Vec<ListedRepository>,
}

#[derive(Deserialize)]
struct ListedRepository {
    name: String,
    full_name: String,
}

impl SignedIn<'_> {
    /// Mints the token of `request`, for no repository outside the scope.
    pub(super) fn mint_within_scope(
        &self,
        installation: &Installation,
        request: Value,
        need: &Need,
    ) -> Result<Minted> {
        let Some(scope) = &need.scope else {
            return self.mint(installation, request);
        };

        // Asking for each repository's present name takes a request for each, so that waits for a refusal.
        match self.mint_for(scope, installation, request.clone(), need) {
            Err(failure) if failure.kind == FailureKind::Setup => {
                let present = self.with_present_names(scope, installation)?;
                if present == *scope {
                    return Err(failure);
                }
                self.mint_for(&present, installation, request, need)
            }
            result => result,
        }
    }

    fn mint_for(
        &self,
        scope: &[String],
        installation: &Installation,
        mut request: Value,
        need: &Need,
    ) -> Result<Minted> {
        let patterns = patterns_of_owner(scope, &installation.account.login);
        // A token with no list is for all that the installation has, and that is all this owner's.
        if patterns.contains(&"*") {
            return self.mint(installation, request);
        }

        let mut names = self.names_matching(&patterns, installation)?;
        // An empty list would mean all of them too.
        if names.is_empty() {
            return Err(self.not_installed("any repository of github.repositories"));
        }

        // Where they do not all fit, the one that the call is about must.
        let about = need.repository.as_ref().or(need.repository_here.as_ref());
        let about = about
            .and_then(|it| it.split_once('/'))
            .map(|(_, name)| name);
        names.sort_by_key(|name| Some(name.as_str()) != about);
        names.truncate(MAX_NAMES);

        request["repositories"] = names.into();
        self.mint(installation, request)
    }

    /// In lowercase. Only a wildcard needs the installation's list.
    fn names_matching(
        &self,
        patterns: &[&str],
        installation: &Installation,
    ) -> Result<Vec<String>> {
        if !patterns.iter().any(|it| it.contains('*')) {
            return Ok(patterns.iter().map(|it| (*it).to_owned()).collect());
        }

        let patterns: Vec<WildMatch> = patterns.iter().map(|it| WildMatch::new(it)).collect();
        let mut names = self.all_names(installation)?;
        names.retain(|name| patterns.iter().any(|it| it.matches(name)));
        Ok(names)
    }

    fn all_names(&self, installation: &Installation) -> Result<Vec<String>> {
        let token = self.token_for_names(installation)?;

        let mut names = Vec::new();
        for number in 1.. {
            let route = format!("installation/repositories?per_page={PAGE_SIZE}&page={number}");
            let page: Option<Page> = self.api.call(Method::Get, &route, Some(&token))?;
            let page = page.ok_or_else(|| self.not_installed(&installation.account.login))?;

            names.extend(
                page.repositories
                    .iter()
                    .map(|it| it.name.to_ascii_lowercase()),
            );
            if page.repositories.len() < PAGE_SIZE {
                break;
            }
        }
        Ok(names)
    }

    /// `scope`, with each repository that was renamed or moved under the name that it has now.
    fn with_present_names(
        &self,
        scope: &[String],
        installation: &Installation,
    ) -> Result<Vec<String>> {
        let token = self.token_for_names(installation)?;

        let mut present = scope.to_vec();
        for entry in present.iter_mut().filter(|it| !it.contains('*')) {
            // One that this installation cannot see keeps its name.
            let route = format!("repos/{entry}");
            if let Ok(Some(found)) =
                self.api
                    .call::<ListedRepository>(Method::Get, &route, Some(&token))
            {
                *entry = found.full_name.to_ascii_lowercase();
            }
        }
        Ok(present)
    }

    /// GitHub names an installation's repositories only to a token of that installation. This one can do nothing else.
    fn token_for_names(&self, installation: &Installation) -> Result<SecretString> {
        let minted = self.mint(installation, json!({"permissions": {"metadata": "read"}}))?;
        Ok(minted.token.into())
    }
}

/// The entries of `scope` that are about `owner`, without the owner.
fn patterns_of_owner<'a>(scope: &'a [String], owner: &str) -> Vec<&'a str> {
    let owner = owner.to_ascii_lowercase();
    scope
        .iter()
        .filter_map(|entry| entry.split_once('/'))
        .filter(|(owners, _)| WildMatch::new(owners).matches(&owner))
        .map(|(_, name)| name)
        .collect()
}
