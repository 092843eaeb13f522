//! What a secret is, and which files are private. The search of what is sent, the log and diffs all go by this.
//!
//! A secret is known by its *value*, as a variable has it, or by its *shape*. Nothing here does I/O: `outgoing` gathers
//! the values and searches.

mod files;
mod mask;
pub mod shapes;
pub mod values;

pub use files::{is_dotenv, is_private_file};
pub use mask::{Masker, github_tokens_in, has_url_credential, holds_secret};
pub use values::is_secret_name;
