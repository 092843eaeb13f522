//! The operator's own login, for an agent that they have lent it to.

use serde::{Deserialize, Serialize};

/// Where the operator's own gh login is. The token itself is never recorded.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum OperatorLogin {
    /// In this environment variable of theirs.
    Variable(String),
    /// In gh's configuration, or in the keyring for the user that this names.
    Stored {
        gh_config_dir: String,
        user: Option<String>,
    },
}
