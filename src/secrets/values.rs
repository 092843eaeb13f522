//! Which values are secrets, and the forms in which one can leave.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use manifest_schema::is_onepassword_credential;
use percent_encoding::percent_decode_str;

use crate::url::Url;

/// Anything shorter is too likely to be an ordinary word as well.
pub(super) const SHORTEST_SECRET: usize = 8;
/// Of a longer value, such as a key, this many bytes from the middle stand for the whole. Its ends are boilerplate.
const LONGEST_PATTERN: usize = 256;
/// A value of letters alone that is no longer than this is taken for a word.
const LONGEST_WORD: usize = 12;
/// A value with no telling name must be this long, and look random.
const SHORTEST_RANDOM: usize = 16;

/// What defaults and placeholders are made of, as in `dev-secret-key`, `password123` and `your_api_key_here`.
const COMMON_WORDS: &str = "a access admin administrator api app auth bar change changeit changeme client database db default demo dev \
    development django dummy example fake foo github go goes here in insecure is it jwt key local localhost me minio mock my \
    mysecretpassword mysql none not p pass passwd password placeholder please postgres prod production qwerty real redis \
    replace root sample secret set sk ssw rd test testing the this todo token user your";

/// A word of a variable's name that is one of these, or ends in one as `PGPASSWORD` does, says that it holds a secret.
const SECRET_WORDS: [&str; 8] = [
    "APIKEY",
    "CREDENTIAL",
    "CREDENTIALS",
    "PASSPHRASE",
    "PASSWD",
    "PASSWORD",
    "SECRET",
    "TOKEN",
];
const SECRET_ENDINGS: [&str; 9] = [
    "_PASS",
    "_PAT",
    "_PWD",
    "ACCESS_KEY",
    "API_KEY",
    "ENCRYPTION_KEY",
    "MASTER_KEY",
    "PRIVATE_KEY",
    "SSH_KEY",
];
/// These may, as in `STRIPE_KEY`, or may not, as in `SORT_KEY`. Then the value has to look random.
const DOUBTFUL_WORDS: [&str; 4] = ["AUTH", "AUTHORIZATION", "CONNECTION", "KEY"];

/// A variable that ends in one of these says where a secret is, or how it is used.
const DESCRIBING_ENDINGS: &str = "ALGORITHM ARN AUDIENCE DIR ENDPOINT EXPIRATION EXPIRY FIELD FILE HEADER HELPER HOST ID IN \
    ISSUER LABEL LENGTH LIFETIME MODE NAME PATH POLICY PREFIX PROVIDER ROUTE SCOPE SOCK STORE TTL TYPE URI URL USER USERNAME";
/// A variable that ends in one of these holds a value that looks random, and is meant to be seen.
const PUBLIC_ENDINGS: &[&str] = &[
    "ADDRESS", "BUCKET", "COMMIT", "DIGEST", "DOMAIN", "HASH", "MODEL", "PROJECT", "REF", "SHA",
    "VERSION",
];
/// How dotenvx and sops begin a value that they have encrypted, so that its file can be committed.
const ENCRYPTED_STARTS: [&str; 2] = ["encrypted:", "ENC["];

/// Whether a value under this name is to be masked. A needless mask costs little, so this is wider than [`secret_in`].
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_ascii_uppercase().replace('-', "_");
    let marked = [
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "CREDENTIAL",
        "API_KEY",
        "APIKEY",
        "PRIVATE_KEY",
        "SSH_KEY",
        "ACCESS_KEY",
    ];
    marked.iter().any(|mark| name.contains(mark))
        || name.split('_').any(|part| part == "PAT")
        || is_onepassword_credential(&name)
}

/// Where a variable is set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Source {
    Environment,
    /// Such a file is kept for secrets, so a random value counts there under any name.
    Dotenv,
}

/// The secret in a variable: its value, or the password in a URL.
pub fn secret_in(name: &str, value: &str, source: Source) -> Option<String> {
    let (name, value) = (name.to_ascii_uppercase(), value.trim());
    let ending = name.rsplit('_').next().unwrap_or(&name);
    let is_encrypted = ENCRYPTED_STARTS
        .iter()
        .any(|start| value.starts_with(start));
    if name.contains("PUBLIC") || name.contains("PUBLISHABLE") || is_encrypted {
        return None;
    }

    // `jdbc:postgresql://…` has two schemes.
    let address = value.strip_prefix("jdbc:").unwrap_or(value);
    if let Some(url) = Url::parse(address)
        && value.contains("://")
        && !value.contains(char::is_whitespace)
    {
        return secret_in_url(&name, value, &url);
    }

    let is_described = DESCRIBING_ENDINGS.split(' ').any(|known| known == ending);
    if is_named_as_secret(&name) && !is_described {
        return can_be_secret(value).then(|| value.to_owned());
    }

    let has_doubtful_word = name.split('_').any(|word| DOUBTFUL_WORDS.contains(&word));
    let is_doubtful = has_doubtful_word && (ending == "HEADER" || !is_described);
    let is_kept_for_secrets =
        source == Source::Dotenv && !is_described && !PUBLIC_ENDINGS.contains(&ending);
    if is_doubtful || is_kept_for_secrets {
        return random_part_of(value);
    }
    None
}

/// Whether `name`, in uppercase, says that its variable holds a secret.
fn is_named_as_secret(name: &str) -> bool {
    let is_secret_word = |word: &str| SECRET_WORDS.iter().any(|secret| word.ends_with(secret));
    name.split('_').any(is_secret_word)
        || SECRET_ENDINGS.iter().any(|ending| name.ends_with(ending))
        || is_onepassword_credential(name)
}

/// The secret in the variable `name`, whose `value` is `url`.
fn secret_in_url(name: &str, value: &str, url: &Url) -> Option<String> {
    let Some(user) = url.user else {
        // Whoever has the URL of a webhook can post to it.
        if name.contains("WEBHOOK") && url.path.split('/').any(looks_random) {
            return Some(value.to_owned());
        }
        return secret_in_query(value);
    };
    let Some((_, password)) = user.split_once(':') else {
        return looks_random(user).then(|| user.to_owned());
    };
    let password = percent_decode_str(password).decode_utf8_lossy();
    can_be_secret(&password).then(|| password.into_owned())
}

/// The first part of `value` that looks random, and so may be a key.
fn random_part_of(value: &str) -> Option<String> {
    // A digest, as in `app@sha256:…`, is as random as a key.
    if value.contains("sha256:") || value.contains("sha512:") {
        return None;
    }

    // As in `Bearer VALUE`, `base64:VALUE` and `AccountName=app;AccountKey=VALUE`.
    let parts = value
        .split(|c: char| !is_in_encoding(c))
        .map(|part| match part.split_once('=') {
            Some((_, assigned)) if !assigned.trim_matches('=').is_empty() => assigned,
            _ => part,
        });
    parts
        .filter(|part| looks_random(part))
        .find(|part| can_be_secret(part))
        .map(str::to_owned)
}

/// As in `?user=app&password=VALUE`, and `;password=VALUE` for SQL Server.
fn secret_in_query(url: &str) -> Option<String> {
    url.split(['?', '&', ';']).skip(1).find_map(|parameter| {
        let (name, value) = parameter.split_once('=')?;
        let value = percent_decode_str(value).decode_utf8_lossy();
        let name = name.to_ascii_uppercase();
        let is_telling = ["KEY", "PASSWORD", "SECRET", "TOKEN"]
            .iter()
            .any(|it| name.ends_with(it));
        // A URL within a URL is not searched, which bounds the work.
        if !is_telling || value.contains("://") {
            return None;
        }
        secret_in(&name, &value, Source::Environment)
    })
}

/// Whether ordinary text would not hold `value` by chance: it is not short, common, a placeholder or a path.
pub fn can_be_secret(value: &str) -> bool {
    let is_word =
        value.len() <= LONGEST_WORD && value.bytes().skip(1).all(|it| it.is_ascii_lowercase());
    let is_number = value.len() <= LONGEST_WORD && value.bytes().all(|it| it.is_ascii_digit());
    let is_placeholder = value.starts_with("$(")
        || value.starts_with("${")
        || (value.starts_with('<') && value.ends_with('>'))
        || value.to_ascii_lowercase().contains("xxxxxx");
    let is_path = ["/", "./", "../", "~/"]
        .iter()
        .any(|start| value.starts_with(start))
        && !looks_random(value);

    value.len() >= SHORTEST_SECRET
        && !(is_word || is_number || is_placeholder || is_path || is_common_phrase(value))
}

fn is_common_phrase(value: &str) -> bool {
    let value = value.to_ascii_lowercase();
    let mut words = value
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty());
    let digits: String = value.chars().filter(char::is_ascii_digit).collect();

    (digits.len() <= 4 || "1234567890".starts_with(&digits))
        && words.all(|word| COMMON_WORDS.split(' ').any(|common| common == word))
}

/// Whether hex, base64 or a JWT can hold it.
fn is_in_encoding(c: char) -> bool {
    c.is_ascii_alphanumeric() || "+/=_-.".contains(c)
}

/// Whether it is one long run in which digits, capitals and small letters alternate as they do in no name.
fn looks_random(value: &str) -> bool {
    let is_encoded = value.chars().all(is_in_encoding);
    let (mut after_digits, mut capitals) = (0, 0);
    for pair in value.as_bytes().windows(2) {
        if pair[0].is_ascii_digit() && pair[1].is_ascii_alphabetic() {
            after_digits += 1;
        } else if pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase() {
            capitals += 1;
        }
    }

    let alternates = after_digits >= 3 || (after_digits >= 1 && capitals >= 4);
    value.len() >= SHORTEST_RANDOM && is_encoded && alternates
}

/// `value` as it stands, in a JSON string, in URL encoding, and anywhere inside base64.
pub fn forms(value: &[u8]) -> BTreeSet<Vec<u8>> {
    let start = value.len().saturating_sub(LONGEST_PATTERN) / 2;
    let value = value[start..value.len().min(start + LONGEST_PATTERN)].trim_ascii();

    let mut forms = BTreeSet::from([value.to_vec()]);
    let json = serde_json::Value::from(String::from_utf8_lossy(value)).to_string();
    forms.insert(json.as_bytes()[1..json.len() - 1].to_vec());
    forms.extend(url_forms(value));
    forms.extend(base64_forms(value));
    forms
}

/// `value` in each variant of URL encoding. Encoders differ in what they leave alone, in the case of their digits, and
/// in how they write a space.
fn url_forms(value: &[u8]) -> Vec<Vec<u8>> {
    let left_alone = [
        Some("-._~"),
        Some("-._~/"),
        Some("-._~!*'()"),
        Some("-._*"),
        Some("-._"),
        Some(""),
        None,
    ];

    let mut forms = Vec::new();
    for marks in left_alone {
        let (mut upper, mut lower) = (String::new(), String::new());
        for &byte in value {
            if marks.is_some_and(|marks| {
                byte.is_ascii_alphanumeric() || marks.as_bytes().contains(&byte)
            }) {
                upper.push(byte.into());
                lower.push(byte.into());
            } else {
                upper += &format!("%{byte:02X}");
                lower += &format!("%{byte:02x}");
            }
        }

        for form in [upper, lower] {
            forms.push(form.replace("%20", "+").into_bytes());
            forms.push(form.into_bytes());
        }
    }
    forms
}

/// base64 encodes three bytes at a time, so a value has three forms, by where it starts. The characters at either end
/// that also depend on its neighbours are left out.
fn base64_forms(value: &[u8]) -> Vec<Vec<u8>> {
    let mut forms = Vec::new();
    for offset in 0..3 {
        let shifted = [&[0; 2][..offset], value].concat();
        let own = (offset * 8).div_ceil(6)..shifted.len() * 8 / 6;

        for engine in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            forms.extend(
                engine
                    .encode(&shifted)
                    .as_bytes()
                    .get(own.clone())
                    .map(<[u8]>::to_vec),
            );
        }
    }
    forms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_common_and_describing_values_are_no_secrets() {
        for (name, value) in [
            ("POSTGRES_PASSWORD", "postgres"),
            ("DB_PASSWORD", "Password123!"),
            ("SECRET_KEY", "dev-secret-key"),
            ("API_KEY", "your_api_key_here"),
            ("API_KEY", "sk-xxxxxxxxxxxxxxxx"),
            ("API_TOKEN", "$(pass show api)"),
            ("MAX_OUTPUT_TOKENS", "128000000"),
            ("DATABASE_URL", "postgres://postgres:postgres@localhost/app"),
            ("TOKEN_URL", "https://example.com/oauth/token"),
            ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/account.json"),
            ("SECRET_NAME", "billing-gateway-2024"),
            ("NEXT_PUBLIC_API_KEY", "a1b2c3d4e5f6a7b8c9d0e1f2"),
            ("GIT_SHA", "a1b2c3d4e5f6a7b8c9d0e1f2"),
            ("SORT_KEY", "created_at"),
            ("IMAGE", "app@sha256:a1b2c3d4e5f6a7b8c9d0e1f2"),
            ("PORTS", "127.0.0.1:8080,127.0.0.1:8443"),
            ("PG", "postgres://db/x?password_encryption=scram-sha-256"),
            ("AUTH0_DOMAIN", "dev-a1b2c3d4.us.auth0.com"),
            ("SECRET_KEY", "django-insecure-change-me-in-production"),
            (
                "FEED_URL",
                "https://example.com/feed?sort=created_at&id=a1b2c3d4e5f6a7b8",
            ),
            ("S3_KEY", "uploads/avatars"),
            ("TOKENIZER", "cl100k_base"),
            ("TOKEN_EXPIRY", "15 minutes"),
            ("CREDENTIALS_MODE", "same-origin"),
            ("GRAFANA_PASSWORD", "administrator"),
            ("APP_TITLE", "A rather long title of 2024"),
        ] {
            assert_eq!(secret_in(name, value, Source::Dotenv), None, "{name}");
        }
    }

    #[test]
    fn a_secret_is_known_by_its_name_its_url_or_its_randomness() {
        for (name, value, secret) in [
            (
                "DB_PASSWORD",
                "correct-horse-battery",
                "correct-horse-battery",
            ),
            ("APP_KEY", "base64:a1b2c3d4e5f6a7b8=", "a1b2c3d4e5f6a7b8="),
            ("MAILER", "7|a1b2c3d4e5f6a7b8", "a1b2c3d4e5f6a7b8"),
            ("AUTH_HEADER", "Bearer a1b2c3d4e5f6a7b8", "a1b2c3d4e5f6a7b8"),
            (
                "STORAGE_CONNECTION_STRING",
                "Name=app;Key=a1b2c3d4e5f6a7b8==",
                "a1b2c3d4e5f6a7b8==",
            ),
            (
                "JDBC_URL",
                "jdbc:postgresql://db/x?user=u&password=Tr0ub%40dor3",
                "Tr0ub@dor3",
            ),
            (
                "API_URL",
                "https://example.com/?api_key=hunter2hunter2",
                "hunter2hunter2",
            ),
            ("STRIPE_API_KEY", "hunter2hunter2", "hunter2hunter2"),
            (
                "DATABASE_URL",
                "postgres://app:Tr0ub%40dor3@db/app",
                "Tr0ub@dor3",
            ),
            (
                "MAILER",
                "a1b2c3d4e5f6a7b8c9d0e1f2",
                "a1b2c3d4e5f6a7b8c9d0e1f2",
            ),
        ] {
            assert_eq!(
                secret_in(name, value, Source::Dotenv).as_deref(),
                Some(secret)
            );
        }

        assert_eq!(
            secret_in("MAILER", "a1b2c3d4e5f6a7b8c9d0e1f2", Source::Environment),
            None
        );
    }
}
