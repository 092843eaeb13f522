//! What the operator chose for one session at launch, with nothing installed.

use manifest_schema::{Line, Manifest, Preset, Resolvable};
use serde::{Deserialize, Serialize};

use super::declaration::Declaration;
use super::installed::Accepted;
use super::operator_login::OperatorLogin;
use crate::model::{GitHubHost, Person};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Choices {
    /// `run --manifest FILE`
    pub manifest: Option<Accepted>,
    /// `run --preset NAME`, for the embedded agent.
    pub preset: Option<Preset>,
    /// `run --name N --email E`
    pub author: Option<Person>,
    /// `run --as-me`
    pub operator: Option<OperatorLogin>,
    /// `run --observe`
    pub observe: bool,
    /// `run --keep-token`
    pub keeps_token: bool,
    /// `gateway`, or `run --gateway`. The gateway then holds the secrets, and there is no broker.
    pub has_gateway: bool,
    /// `run --preset NAME` for an agent with a manifest, which it can only tighten.
    pub stricter_preset: Option<Preset>,
    /// A workspace's manifest that the operator has yet to accept. Until then it can only tighten.
    pub unaccepted: Option<String>,
    /// Its host may go on in the background once the launch has ended.
    pub may_detach: bool,
}

impl Choices {
    /// Drops what `enable` chose, as far as an installed manifest has its own say in it.
    pub fn give_way_to(&mut self, manifest: &Manifest) {
        let github = &manifest.github;
        self.preset = None;
        if github.username.is_some() || github.token_source.is_some() || github.app.is_some() {
            self.operator = None;
        }
    }

    /// Puts the chosen policy and identity in place of those that `manifest` declares.
    pub(super) fn apply_to(&self, manifest: &mut Manifest) {
        let literal = |text: &str| text.parse::<Line>().ok().map(Resolvable::Literal);

        if let Some(preset) = self.preset {
            manifest.preset = Some(preset);
        }
        if let Some(author) = &self.author {
            manifest.git.name = literal(&author.name);
            manifest.git.email = literal(&author.email);
        }
        if self.operator.is_some() {
            // An agent with a name keeps the address that its own login gives it.
            if let Some(Resolvable::Literal(login)) = Declaration::in_manifest(manifest).login {
                manifest.git.email = literal(&GitHubHost::of(manifest).noreply_address(login));
            }
            // The operator signs in to GitHub, in place of the agent's own account.
            manifest.github.username = None;
            manifest.github.app = None;
            manifest.git.ssh = Default::default();
        }
    }
}
