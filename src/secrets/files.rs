//! The files in which people keep secrets, by their names.

use crate::text;

/// A dotenv file with one of these in its name is meant to be shared.
const SAMPLE_WORDS: [&str; 7] = [
    "example", "sample", "template", "tmpl", "tpl", "dist", "defaults",
];

const CREDENTIAL_FILES: [&str; 10] = [
    ".git-credentials",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    "credentials.json",
    "id_dsa",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const KEY_ENDINGS: [&str; 4] = [".key", ".p12", ".pem", ".pfx"];

pub fn is_dotenv(path: &str) -> bool {
    let name = text::last_name(path);
    let is_named = name.starts_with(".env")
        || name.ends_with(".env")
        || name.starts_with(".dev.vars")
        || name == ".flaskenv";
    let mut words = name.split(['.', '-', '_']);
    is_named && !words.any(|word| SAMPLE_WORDS.contains(&word))
}

/// Whether its content must never be printed.
pub fn is_private_file(path: &str) -> bool {
    let name = text::last_name(path);
    is_dotenv(name)
        || CREDENTIAL_FILES.contains(&name)
        || KEY_ENDINGS.iter().any(|ending| name.ends_with(ending))
}
