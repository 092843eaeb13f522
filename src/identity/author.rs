//! The name and email that an agent declares.

use manifest_schema::Resolvable;

use crate::agent::declaration::Declaration;
use crate::credentials::{Credentials, app};
use crate::failure::Result;
use crate::model::{Config, Person};

/// A name and an email, either of which may be missing.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct PartialPerson {
    pub name: Option<String>,
    pub email: Option<String>,
}

impl PartialPerson {
    /// `SECTION.name` and `SECTION.email`. An empty value counts as none.
    pub fn in_config(config: &Config, section: &str) -> Self {
        let [name, email] = ["name", "email"].map(|field| {
            let value = config.get(&format!("{section}.{field}"));
            value.filter(|value| !value.is_empty()).map(str::to_owned)
        });
        Self { name, email }
    }

    pub(super) fn or_empty(self) -> Person {
        Person {
            name: self.name.unwrap_or_default(),
            email: self.email.unwrap_or_default(),
        }
    }

    /// Fills in each missing field from `fallback`.
    pub fn or(&self, fallback: &Self) -> Self {
        Self {
            name: self.name.clone().or(fallback.name.clone()),
            email: self.email.clone().or(fallback.email.clone()),
        }
    }

    /// The person, if both the name and the email are there.
    pub fn whole(&self) -> Option<Person> {
        Some(Person::new(self.name.as_ref()?, self.email.as_ref()?))
    }
}

/// The name and email that the agent declares, or those of its App's bot. With a login and no email, the email is
/// GitHub's noreply address. Unless the declaration is literal, this may read a dotenv file or ask 1Password or GitHub.
pub fn declared_author(credentials: &Credentials) -> Result<PartialPerson> {
    let declaration = Declaration::of(credentials.agent);
    if let Some(app) = declaration.app {
        let Person { name, email } = app::bot(credentials, app)?;
        return Ok(PartialPerson {
            name: Some(name),
            email: Some(email),
        });
    }

    let environment = if declaration.is_literal() {
        None
    } else {
        Some(credentials.environment_for_author()?)
    };
    let text = |value: Option<&Resolvable>| match (value, &environment) {
        (Some(Resolvable::Literal(text)), _) => Ok(Some(text.to_string())),
        (Some(variable), Some(environment)) => {
            environment.text(variable, "the agent's identity").map(Some)
        }
        _ => Ok(None),
    };

    let host = credentials.agent.github_host();
    let noreply = text(declaration.login)?.map(|login| host.noreply_address(&login));
    Ok(PartialPerson {
        name: text(declaration.name)?,
        email: text(declaration.email)?.or(noreply),
    })
}
