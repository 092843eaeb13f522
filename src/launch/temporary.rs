//! Private temporary folders.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use crate::failure::{AtPath, Result};
use crate::text;

/// A private folder for what must not outlive the call, such as a key from a variable.
#[derive(Default)]
pub struct TemporaryFiles {
    /// With the process that removes it if we are killed: that waits for our end of its stdin to close.
    made: Option<(tempfile::TempDir, Child)>,
}

impl TemporaryFiles {
    pub(super) fn is_used(&self) -> bool {
        self.made.is_some()
    }

    pub fn folder(&mut self) -> Result<PathBuf> {
        if let Some((folder, _)) = &self.made {
            return Ok(folder.path().to_owned());
        }
        let folder = private_temporary_folder()?;
        let mut janitor = Command::new("/bin/sh");
        janitor
            .args(["-c", r#"read -r _; exec /bin/rm -rf -- "$0""#])
            .arg(folder.path())
            .env_clear()
            .process_group(0);
        let janitor = janitor
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .at("guard", folder.path())?;
        Ok(self.made.insert((folder, janitor)).0.path().to_owned())
    }

    pub fn file(&mut self, content: &str) -> Result<PathBuf> {
        let folder = self.folder()?;
        let write = || {
            let (mut file, path) = tempfile::NamedTempFile::new_in(&folder)?.keep()?;
            file.write_all(&text::to_bytes(content)).map(|()| path)
        };
        write().at("write to", &folder)
    }
}

pub fn private_temporary_folder() -> Result<tempfile::TempDir> {
    let mut builder = tempfile::Builder::new();
    builder
        .prefix("agent-system-")
        .permissions(std::fs::Permissions::from_mode(0o700))
        .tempdir()
        .at("write to", &std::env::temp_dir())
}
