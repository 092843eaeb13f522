//! The manifests that are built in: the embedded agent's, and the one for calls that have no agent.

use manifest_schema::{Manifest, Preset};

pub const ID: &str = "default";

// These are JSON, which is read several times faster than YAML, since most calls in a session need one.
const EMBEDDED: &str = r#"{"schema-version": 1, "agent": {"id": "default"}}"#;
const NOBODY: &str =
    r#"{"schema-version": 1, "agent": {"id": "none"}, "git": {"policy": {"discard": "allow"}}}"#;

pub fn manifest(preset: Preset) -> Manifest {
    let mut manifest: Manifest =
        serde_json::from_str(EMBEDDED).expect("a test reads this constant");
    manifest.preset = Some(preset);
    manifest
}

pub fn nobody() -> Manifest {
    serde_json::from_str(NOBODY).expect("a test reads this constant")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_built_in_manifests_are_valid() {
        assert_eq!(&*manifest(Preset::Solo).agent.id, ID);
        assert_eq!(
            nobody().git.policy.discard,
            Some(manifest_schema::Decision::Allow)
        );
    }
}
