//! Directories whose loss costs only the time of a build.
//!
//! There are two grades. A *regenerable* directory holds nothing else, so it is not saved, and a name that is wrongly
//! listed as one loses work. *Build output* is only likely to come from a build, so it is still saved, within limits of
//! its own.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use manifest_schema::Snapshots;

use crate::text;

/// Directories that only ever hold what a tool can make again. `build`, `dist` and `target` are not among them,
/// since people keep their own files under those names too.
const REGENERABLE: &[&str] = &[
    "node_modules",
    "__pycache__",
    ".venv",
    ".tox",
    ".pytest_cache",
    ".mypy_cache",
    ".ruff_cache",
    ".gradle",
    ".next",
    ".turbo",
];

/// Where builds write, if git ignores them. People keep their own files there too, so these are saved like any other.
const OUTPUT_DIRECTORIES: &[&str] = &[
    "_build",
    ".cache",
    ".nuxt",
    ".output",
    ".parcel-cache",
    ".svelte-kit",
    "build",
    "coverage",
    "dist",
    "obj",
    "out",
    "target",
];
const OUTPUT_ENDINGS: &[&str] = &[".DS_Store", ".class", ".o", ".pyc", ".pyo", ".tsbuildinfo"];

/// How a `CACHEDIR.TAG` file begins.
const CACHE_SIGNATURE: &[u8; 43] = b"Signature: 8a477f597d28d172789f06886806bc55";

/// Whether the directory at `path` holds only what a tool can make again: by its name, or by its `CACHEDIR.TAG`.
pub fn is_regenerable(path: &Path, settings: &Snapshots) -> bool {
    has_regenerable_name(path, settings) || has_cache_tag(path)
}

/// Whether an ignored file at this path of a work tree most likely came from a build.
pub fn is_build_output(path: &str) -> bool {
    let is_in_output = path
        .rsplit('/')
        .skip(1)
        .any(|name| OUTPUT_DIRECTORIES.contains(&name));
    let is_output = is_in_output || OUTPUT_ENDINGS.iter().any(|ending| path.ends_with(ending));
    is_output && !crate::secrets::is_private_file(path)
}

/// Whether `path` ends in one of [`REGENERABLE`], or in a name that the manifest adds to them.
pub(super) fn has_regenerable_name(path: &Path, settings: &Snapshots) -> bool {
    let is_built_in = REGENERABLE.iter().any(|name| path.ends_with(name));
    let is_listed = settings
        .regenerable
        .iter()
        .any(|name| path.ends_with(text::to_path(name.as_ref())));

    is_built_in || is_listed
}

fn has_cache_tag(directory: &Path) -> bool {
    let mut start = [0; CACHE_SIGNATURE.len()];
    let tag = directory.join("CACHEDIR.TAG");

    shim::open_without_following(File::options().read(true), &tag)
        .and_then(|mut file| file.read_exact(&mut start))
        .is_ok_and(|()| start == *CACHE_SIGNATURE)
}
