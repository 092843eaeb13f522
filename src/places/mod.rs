//! What kind of place a path is: the workspace, HOME, temporary, regenerable, a scratch repository, or something else.
//!
//! That decides what a delete or a forced push has at stake, and what a checkpoint leaves out. `landmarks` resolves the
//! directories that the rest is measured against, `scratch` and `regenerable` each recognise one kind of place, and
//! `deleted` tries the kinds in order for a path that is about to be deleted.

mod deleted;
mod landmarks;
mod regenerable;
mod scratch;

use std::path::Path;

use regenerable::has_regenerable_name;
pub use regenerable::{is_build_output, is_regenerable};

use crate::classify::{Extent, Place, PlaceFacts};
use crate::failure::Result;
use crate::git::{RealFacts, Repository};
use crate::model::Location;
use crate::paths::resolved;
use crate::text;

impl PlaceFacts for RealFacts<'_> {
    fn place(&self, location: &Location, path: &str, extent: Extent) -> Result<Place> {
        self.place_of(location, path, extent)
    }

    fn is_scratch(&self, location: &Location) -> bool {
        self.is_scratch_at(location)
    }

    fn is_scratch_remote(&self, path: &Path) -> bool {
        self.is_scratch_url(path)
    }

    fn may_be_scratch(&self, location: &Location, directory: &str) -> bool {
        let directory = resolved(&self.absolute(location, directory));
        if Repository::at(&directory).is_some() {
            return self.is_scratch_directory(&directory);
        }
        self.may_become_scratch(&directory)
    }

    fn is_temporary(&self, path: &str) -> bool {
        self.landmarks()
            .is_temporary(&resolved(&self.absolute(&Location::default(), path)))
    }

    fn is_build_output(&self, name: &str) -> bool {
        has_regenerable_name(&text::to_path(name), &self.agent.manifest.git.snapshots)
    }
}
