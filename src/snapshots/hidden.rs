//! The files that a host's sandbox hides from its agent. The store can be read in the sandbox, so they stay out of it.

use std::path::Path;

use gix_ignore::glob::wildmatch;
use serde::{Deserialize, Serialize};

use crate::text;

/// Absolute paths, in which `*` stands for a part of a name and `**` for any directories. Each covers what lies below it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Hidden(pub Vec<String>);

impl Hidden {
    pub fn covers(&self, path: &Path) -> bool {
        self.0.iter().any(|pattern| {
            let pattern = text::to_bytes(pattern.trim_end_matches('/'));
            path.ancestors().any(|above| {
                let above = above.as_os_str().as_encoded_bytes();
                wildmatch(
                    pattern.as_slice().into(),
                    above.into(),
                    wildmatch::Mode::NO_MATCH_SLASH_LITERAL,
                )
            })
        })
    }
}
