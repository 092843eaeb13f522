//! The gateway's copy of a repository on GitHub.
