//! What an earlier release stored opens whole.
//!
//! A sample is what its release really wrote, so it is never edited. A change of format gets a new one.

mod version_1;
mod version_2;
mod version_3;

use std::time::UNIX_EPOCH;

use serde_json::json;
use sha2::{Digest, Sha256};

use crate::support::*;

/// As releases have made it: each part after its length.
fn digest(parts: &[&str]) -> String {
    let mut digest = Sha256::new();
    for part in parts {
        digest.update((part.len() as u64).to_le_bytes());
        digest.update(part);
    }
    format!("{:x}", digest.finalize())
}

/// A sample leaves open only where and when it was stored, and the digests that follow from where.
fn blanks(world: &World) -> [(&'static str, String); 4] {
    let workspace = json!([world.root.join("work"), null]).to_string();
    let principal = digest(&[r#"["bot","bot","BOT_TOKEN"]"#, &workspace]);
    let standing = digest(&[&principal, "gh.release.delete"])[..12].to_owned();

    [
        ("@ROOT@", world.root.display().to_string()),
        ("@NOW@", UNIX_EPOCH.elapsed().unwrap().as_secs().to_string()),
        ("@PRINCIPAL@", principal),
        ("@STANDING@", standing),
    ]
}

/// Lays out a sample of `tests/data`.
fn restore(world: &World, sample: &str) {
    let sample = project_file("tests/data").join(sample);
    world.sh(&world.root, &read(sample.join("repositories.sh")));

    let blanks = blanks(world);
    let filled = |mut text: String| {
        for (blank, value) in &blanks {
            text = text.replace(blank, value);
        }
        text
    };

    let a_moment_ago = UNIX_EPOCH.elapsed().unwrap().as_secs() - 1;
    let sample = sample.join("state");
    for file in files_below(&sample) {
        let mut name = filled(file.strip_prefix(&sample).unwrap().display().to_string());
        let text = filled(read(&file));
        if name.starts_with("workspaces") {
            let directory = text.split('"').nth(5).unwrap();
            name = format!("workspaces/{:.32}.json", digest(&[directory]));
        }
        // A snapshot expires by the microseconds that begin its name, of which the last six digits keep their order.
        if let Some(rest) = name.strip_prefix("snapshots/bot/") {
            name = format!("snapshots/bot/{a_moment_ago:014}{}", &rest[14..]);
        }

        let content = match name.ends_with(".pack") {
            true => std::fs::read(&file).unwrap(),
            false => text.into_bytes(),
        };
        write(world.state.join(name), content);
    }
}
