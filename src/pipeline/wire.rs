//! The gateway's way in.
