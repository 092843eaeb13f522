//! Random cases, in which every piece of content has a mark of its own.
//!
//! `TEST_CASES` and `TEST_SEED` choose a longer or another run, and `TEST_FIRST_CASE` where it begins.

mod bench;
mod commands;
mod sessions;
mod states;
