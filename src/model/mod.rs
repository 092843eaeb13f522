//! Plain data that several modules share. Nothing here does I/O or knows a policy.

mod config;
mod footprint;
mod github_host;
mod item;
mod location;
mod person;
mod stakes;
mod target;
mod tool;

pub use config::{Config, ConfigEntry, counted_settings, is_true};
pub use footprint::{Fate, Footprint};
pub use github_host::{Destination, GitHubHost};
pub use item::{Item, ItemKind};
pub use location::{EarlierChanges, KnownDirectories, Location};
pub use person::Person;
pub use stakes::Stakes;
pub use target::{RepositoryAddress, Target, ref_in_words};
pub use tool::Tool;

/// Which way a transfer goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Fetch,
    Push,
}
