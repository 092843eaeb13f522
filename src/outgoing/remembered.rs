//! The dotenv secrets of a work tree that a box can write, for the gateway.
//!
//! git lists the files once, before the box runs. From then on a value is never forgotten, and no link is followed. So
//! the box can neither hide a secret by moving its file, nor have a file outside the work tree read.

use std::fs;
use std::path::PathBuf;
use std::sync::Mutex;

use secrecy::ExposeSecret;

use super::known::{self, Secret, Sensitivity};
use crate::classify::Facts;
use crate::credentials::dotenv;
use crate::failure::Result;
use crate::secrets::is_dotenv;
use crate::state::{Links, read_user_bytes};
use crate::text;

/// Past this many, a new value is not taken in.
const MAX_SECRETS: usize = 2000;

#[derive(Default)]
pub struct RememberedSecrets {
    /// The top of each work tree, and the dotenv files that it had at the start.
    work_trees: Vec<(PathBuf, Vec<String>)>,
    secrets: Mutex<Vec<Secret>>,
}

impl RememberedSecrets {
    /// No path of `tops` has a link in it.
    pub fn of(facts: &dyn Facts, tops: Vec<PathBuf>) -> Result<Self> {
        let mut remembered = Self::default();
        for top in tops {
            let files = known::dotenv_files(facts, &top)?;
            remembered.work_trees.push((top, files));
        }
        remembered.now();
        Ok(remembered)
    }

    /// With what those files hold by now, and any new one at the top.
    pub(super) fn now(&self) -> Vec<Secret> {
        let found = self.read();
        let mut secrets = self.secrets.lock().unwrap_or_else(|it| it.into_inner());
        for (name, value) in found {
            if secrets.len() < MAX_SECRETS
                && !secrets.iter().any(|it| it.value.expose_secret() == value)
            {
                secrets.push(Secret::new(name, &value, Sensitivity::Other));
            }
        }
        secrets.clone()
    }

    /// Each value, after its name for a message.
    fn read(&self) -> Vec<(String, String)> {
        let mut found = Vec::new();
        for (top, listed) in &self.work_trees {
            let entries = fs::read_dir(top).into_iter().flatten().flatten();
            let names = entries.map(|entry| text::from_os(entry.file_name()));
            let new = names.filter(|name| is_dotenv(name) && !listed.contains(name));

            for file in listed.iter().cloned().chain(new).take(MAX_SECRETS) {
                let path = top.join(text::to_path(&file));
                if path.canonicalize().is_ok_and(|real| real == path)
                    && let Ok(content) = read_user_bytes(&path, dotenv::MAX_BYTES, Links::Refuse)
                {
                    let secrets =
                        known::secrets_in(&content).take(MAX_SECRETS.saturating_sub(found.len()));
                    found.extend(
                        secrets.map(|(name, value)| {
                            (format!("the value of {name} from {file}"), value)
                        }),
                    );
                }
            }
        }
        found
    }
}
