//! What each command is taken to do, and what the policy makes of that.

mod cases;
mod defaults;
mod differential;
mod drift;
mod footprints;
mod hosts;
mod narrower;
mod questions;
mod scope;
mod scratch;
mod stakes;
