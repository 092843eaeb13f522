//! Strings and numbers that are checked as they are read, so that a value of the type is always valid.

use std::borrow::Cow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;
use std::time::Duration;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// Reads a scalar through `FromStr`. YAML makes `8080` and `true` something other than text, but users mean text.
pub(crate) fn scalar<'de, T: FromStr<Err = &'static str>, D: Deserializer<'de>>(
    from: D,
) -> Result<T, D::Error> {
    struct Scalar;

    impl Visitor<'_> for Scalar {
        type Value = String;

        fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
            f.write_str("text")
        }

        fn visit_str<E>(self, value: &str) -> Result<String, E> {
            Ok(value.to_owned())
        }

        fn visit_u64<E>(self, value: u64) -> Result<String, E> {
            Ok(value.to_string())
        }

        fn visit_i64<E>(self, value: i64) -> Result<String, E> {
            Ok(value.to_string())
        }

        fn visit_bool<E>(self, value: bool) -> Result<String, E> {
            Ok(value.to_string())
        }

        fn visit_f64<E: de::Error>(self, _: f64) -> Result<String, E> {
            Err(E::custom("expected text; put a decimal number in quotes"))
        }
    }

    from.deserialize_any(Scalar)?
        .parse()
        .map_err(de::Error::custom)
}

macro_rules! checked_strings {
    ($($(#[$doc:meta])* $name:ident, $pattern:literal, $check:expr, $problem:literal;)*) => {$(
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
        $(#[$doc])*
        pub struct $name(#[schemars(pattern($pattern))] String);

        impl FromStr for $name {
            type Err = &'static str;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                let check: fn(&str) -> bool = $check;
                if check(text) { Ok(Self(text.to_owned())) } else { Err($problem) }
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                scalar(from)
            }
        }

        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    )*};
}

fn is_repository_pattern(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part
                .chars()
                .all(|c| c.is_ascii_alphanumeric() || "-_.*".contains(c))
    };
    // No repository's name ends so, and one that was copied from a URL would match nothing.
    if text.ends_with(".git") {
        return false;
    }

    text == "origin"
        || text
            .split_once('/')
            .is_some_and(|(owner, name)| is_part(owner) && is_part(name))
}

impl RepositoryPattern {
    pub fn origin() -> Self {
        Self("origin".into())
    }

    pub fn is_origin(&self) -> bool {
        self.0 == "origin"
    }
}

checked_strings! {
    /// OWNER/NAME, in which `*` stands for anything, or `origin`.
    RepositoryPattern, r"^(origin|[A-Za-z0-9_.*-]+/[A-Za-z0-9_.*-]+)$", is_repository_pattern,
        "expected OWNER/NAME, OWNER/* or origin, with no URL and no .git";
    /// Lowercase letters, digits and hyphens.
    Id, r"^[a-z0-9][a-z0-9-]*$",
        |id| {
            (1..=100).contains(&id.len())
                && !id.starts_with('-')
                && id.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        },
        "expected at most 100 lowercase letters, digits and hyphens, not starting with a hyphen";

    /// The name of an environment variable.
    VariableName, r"^[A-Za-z_][A-Za-z0-9_]*$",
        |name| is_variable_name(name) && !is_github_token(name) && !is_onepassword_credential(name),
        "expected a variable's NAME (letters, digits and underscores): not a token, and not 1Password's own credential";

    /// The name of the variable that holds a token, never the token.
    TokenVariable, r"^[A-Z_][A-Z0-9_]*$",
        |name| name.parse::<VariableName>().is_ok() && !name.bytes().any(|b| b.is_ascii_lowercase()),
        "expected the NAME of the variable that holds the token, such as GH_TOKEN_MYBOT; never put the token itself here";

    /// One line of text.
    Line, r"^[^\x00-\x1f]+$",
        |text| !text.trim().is_empty() && !text.contains(char::is_control) && !is_github_token(text),
        "expected one line of text, not empty and not a token";

    /// A public key, or the path of a file that holds one.
    KeyText, r"\S",
        |text| text.trim().parse::<Line>().is_ok() && !text.contains("PRIVATE KEY"),
        "expected one public key or the path of a .pub file; a private key is never accepted";

    /// The name of a GitHub host, with no scheme, port or path.
    HostName, r"^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$",
        |name| {
            let name = name.to_ascii_lowercase();
            let is_label = |label: &str| label.parse::<Id>().is_ok();
            name.split('.').all(is_label) && !name.ends_with(".github.com") && name != "ghe.com"
        },
        "expected a host's name alone, such as github.com, acme.ghe.com or github.example.com";

    /// The id of a GitHub App, or its client id.
    #[schemars(extend("type" = ["string", "integer"]))]
    AppId, r"^[A-Za-z0-9.]+$",
        |id| !id.is_empty() && id.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'.'),
        "expected the App's id, such as 12345, or its client id";

    /// A 1Password secret reference.
    SecretReference, r"^op://",
        |text| text.starts_with("op://") && !text.contains(char::is_control),
        "expected a secret reference of the form op://vault/item/field";

    /// The id of a 1Password Environment.
    EnvironmentId, r"^[A-Za-z0-9][A-Za-z0-9-]*$",
        |id| id.to_ascii_lowercase().parse::<Id>().is_ok(),
        "expected the id of a 1Password Environment (letters and digits)";
}

pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit())
        && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
}

/// How GitHub's tokens start.
pub const TOKEN_PREFIXES: [&str; 6] = ["ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_"];

fn is_github_token(text: &str) -> bool {
    TOKEN_PREFIXES.iter().any(|prefix| text.starts_with(prefix))
}

/// The variables that sign the `op` program in. They belong to the operator alone.
pub fn is_onepassword_credential(name: &str) -> bool {
    matches!(name, "OP_SERVICE_ACCOUNT_TOKEN" | "OP_CONNECT_TOKEN")
        || name.starts_with("OP_SESSION_")
}

/// A length of time, such as `90s`, `10m` or `14d`. `none` is zero.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(into = "String")]
#[schemars(with = "String")]
pub struct Period(pub Duration);

impl FromStr for Period {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = if text == "none" { "0s" } else { text };
        humantime::parse_duration(text)
            .map(Self)
            .map_err(|_| "expected a length of time such as 90s, 10m or 14d")
    }
}

impl From<Period> for String {
    fn from(period: Period) -> Self {
        humantime::format_duration(period.0).to_string()
    }
}

impl<'de> Deserialize<'de> for Period {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from)
    }
}

/// A number of bytes, such as `500KiB` or `2GiB`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub struct Size(pub u64);

impl FromStr for Size {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        parse_size::parse_size(text)
            .map(Self)
            .map_err(|_| "expected a size such as 500KiB or 2GiB")
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        scalar(from)
    }
}

impl JsonSchema for Size {
    fn schema_name() -> Cow<'static, str> {
        "Size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": ["string", "integer"]})
    }
}

/// The version of the file's format, which is 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default, Serialize, Deserialize)]
#[serde(try_from = "serde_json::Value", into = "u8")]
pub struct SchemaVersion;

impl TryFrom<serde_json::Value> for SchemaVersion {
    type Error = &'static str;

    fn try_from(version: serde_json::Value) -> Result<Self, Self::Error> {
        if version == 1 {
            Ok(Self)
        } else {
            Err("expected the number 1, the only version this release reads")
        }
    }
}

impl From<SchemaVersion> for u8 {
    fn from(_: SchemaVersion) -> Self {
        1
    }
}

impl JsonSchema for SchemaVersion {
    fn schema_name() -> Cow<'static, str> {
        "SchemaVersion".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"const": 1})
    }
}
