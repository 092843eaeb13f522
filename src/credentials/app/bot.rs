//! Who an App's commits are by.

use manifest_schema::App;
use serde::{Deserialize, Serialize};

use super::api::{Api, Method};
use super::{SignedIn, private_key};
use crate::credentials::Credentials;
use crate::failure::{Failure, Result};
use crate::model::Person;

/// An App's bot. It is public, and is remembered so that a commit needs no network.
#[derive(Serialize, Deserialize)]
struct Bot {
    app: String,
    person: Person,
}

pub fn bot(credentials: &Credentials, app: &App) -> Result<Person> {
    #[derive(Deserialize)]
    struct Described {
        slug: String,
    }
    #[derive(Deserialize)]
    struct User {
        id: u64,
    }

    let agent = credentials.agent;
    let host = agent.github_host();
    let key = format!("{} on {}", app.id, host.name());
    let record = format!("{}/bot.json", agent.runtime_directory());
    if let Ok(Some(known)) = agent.state()?.read::<Bot>(&record)
        && known.app == key
    {
        return Ok(known.person);
    }

    // The key may be the broker's alone, and a token of the App's can ask who it is.
    let token = credentials.for_reading().token()?;
    let api = Api::new(credentials.context, host.clone())?;
    let login = match private_key(credentials, app) {
        Ok(_) => {
            let signed_in = SignedIn::new(credentials, app)?;
            let described: Described = signed_in
                .get("app")?
                .ok_or_else(|| signed_in.unknown_app())?;
            described.slug
        }
        Err(_) => api.viewer(token.secret())?,
    };
    let login = format!("{}[bot]", login.trim_end_matches("[bot]"));

    let route = format!("users/{}", login.replace('[', "%5B").replace(']', "%5D"));
    let user: Option<User> = api.call(Method::Get, &route, Some(token.secret()))?;
    let user = user.ok_or_else(|| Failure::setup(format!("GitHub knows no user {login}")))?;

    let person = Person::new(
        &login,
        &host.noreply_address(&format!("{}+{login}", user.id)),
    );
    // Not being able to remember only means asking again.
    let _ = agent.state()?.write(
        &record,
        &Bot {
            app: key,
            person: person.clone(),
        },
    );
    Ok(person)
}
