//! A shell's patterns for paths.

use std::fs;

use wildmatch::WildMatch;

use super::RealFacts;
use crate::model::Location;
use crate::paths::through_missing;
use crate::text;

impl RealFacts<'_> {
    /// The paths that a shell would put in a pattern's place, up to `limit` and one more.
    pub(super) fn expand(&self, location: &Location, pattern: &str, limit: usize) -> Vec<String> {
        let mut found = vec![String::new()];
        for part in pattern.split_inclusive('/') {
            let name = part.trim_end_matches('/');
            if !name.contains(['*', '?', '[']) {
                found.iter_mut().for_each(|path| path.push_str(part));
                continue;
            }

            // A class such as `[ab]` is taken to match anything from there on.
            let matcher = match name.split_once('[') {
                Some((before, _)) => WildMatch::new(&format!("{before}*")),
                None => WildMatch::new(name),
            };
            let fits = |entry: &String| {
                matcher.matches(entry) && (name.starts_with('.') || !entry.starts_with('.'))
            };

            let mut below = Vec::new();
            for parent in &found {
                let entries = fs::read_dir(through_missing(self.absolute(location, parent)))
                    .into_iter()
                    .flatten()
                    .flatten();
                let names = entries
                    .map(|entry| text::from_os(entry.file_name()))
                    .filter(fits);
                let room = (limit + 1).saturating_sub(below.len());
                below.extend(
                    names
                        .take(room)
                        .map(|it| format!("{parent}{it}{}", &part[name.len()..])),
                );
            }
            if below.len() > limit {
                return below;
            }
            found = below;
        }
        found
    }
}
