//! `init`: writes a starting manifest. On a terminal it asks first, and offers to install.

use std::fs;
use std::io;
use std::path::Path;

use clap::ValueEnum;
use manifest_schema::{Id, Line, Preset, TokenVariable};
use serde::Serialize;

use super::args::InitOptions;
use super::output::Output;
use super::{install, prompt};
use crate::agent::starter::Starter;
use crate::agent::{Choice, manifest_file, session};
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::model::{GitHubHost, Person};
use crate::text;

#[derive(Serialize)]
struct Report<'a> {
    id: &'a Id,
    file: String,
}

pub(super) fn run(
    context: &Context,
    options: &InitOptions,
    agent: Option<&str>,
    output: Output,
) -> Result<()> {
    let directory = context.folder()?;
    if let Some(existing) = manifest_file::of_workspace(directory) {
        return Err(
            Failure::failed(format!("{} already exists", existing.display()))
                .fix("edit it, then run `agent-system install`"),
        );
    }

    let asks = prompt::has_person() && output.is_terminal() && !options.yes;
    let id = agent_id(directory, options.id.as_deref().or(agent))?;
    let starter = if asks {
        ask_for_the_rest(id, options)?
    } else {
        from_flags(id, options)
    };

    let file = directory.join(manifest_file::PRIVATE_NAME);
    write(&file, &starter).at("write", &file)?;

    // In a session `install` would only be refused, so there it is not offered.
    let is_undecided = asks && !options.install && !options.no_install;
    let installs = if is_undecided && session::refuse_if_bound(context, "install").is_ok() {
        let answer = prompt::ask("Install it now? [Y/n]")?;
        answer.is_some_and(|answer| answer.is_empty() || prompt::is_yes(&answer))
    } else {
        options.install
    };

    let report = Report {
        id: &starter.id,
        file: text::from_os(&file),
    };
    if !installs {
        return output.report(&report, || {
            format!(
                "wrote {}\nnext: edit it, then run `agent-system install`",
                report.file
            )
        });
    }
    if !output.is_json() {
        output.report(&report, || format!("wrote {}", report.file))?;
    }
    install::install(context, &Choice::Implicit, output)
}

/// The id that was given, or else one made of the directory's name, or else `agent`.
fn agent_id(directory: &Path, given: Option<&str>) -> Result<Id> {
    if given.is_none()
        && let Some(name) = directory.file_name()
        && let Ok(id) = text::slug(&text::from_os(name)).parse()
    {
        return Ok(id);
    }
    let parsed = given.unwrap_or("agent").parse();
    parsed.map_err(|problem| Failure::usage(format!("that is no id for an agent: {problem}")))
}

fn author(name: &Line, id: &Id, options: &InitOptions) -> Person {
    let email = match (&options.email, &options.username) {
        (Some(email), _) => email.to_string(),
        // GitHub counts these commits as that account's.
        (None, Some(login)) => GitHubHost::default().noreply_address(login),
        // This reaches nobody, and GitHub will not take it for someone's.
        (None, None) => format!("{id}@agent.invalid"),
    };
    Person::new(name, &email)
}

fn from_flags(id: Id, options: &InitOptions) -> Starter {
    Starter {
        author: options.name.as_ref().map(|name| author(name, &id, options)),
        username: options.username.clone(),
        token: options.token_variable.clone(),
        preset: options.preset.unwrap_or(Preset::Solo),
        id,
    }
}

fn ask_for_the_rest(id: Id, options: &InitOptions) -> Result<Starter> {
    let mut starter = from_flags(id, options);
    let id = starter.id.clone();

    if starter.author.is_none() {
        let parse = |text: &str| text.parse::<Line>().map_err(|problem| problem.to_string());
        let name = prompt::ask_for("Name on its commits", &id, parse)?;
        starter.author = Some(author(&name, &id, options));
    }

    if starter.token.is_none() {
        let default = format!("GH_TOKEN_{}", id.to_ascii_uppercase().replace('-', "_"));
        let parse = |text: &str| text.parse::<TokenVariable>().map_err(|it| it.to_string());
        let question = "Name of the environment variable that holds its token";
        starter.token = Some(prompt::ask_for(question, &default, parse)?);
    }

    if options.preset.is_none() {
        let parse = |text: &str| {
            <Preset as ValueEnum>::from_str(text, true)
                .map_err(|_| "that is none of the three".to_owned())
        };
        starter.preset = prompt::ask_for(
            "Policy: solo, contributor or reviewer",
            "contributor",
            parse,
        )?;
    }
    Ok(starter)
}

fn write(file: &Path, starter: &Starter) -> io::Result<()> {
    let directory = file.parent().unwrap_or(Path::new("."));
    fs::create_dir_all(directory)?;

    // A dotenv file or a key that is put beside the manifest must not be committed with it.
    let ignore = directory.join(".gitignore");
    if !ignore.exists() {
        fs::write(ignore, "*\n!.gitignore\n!agent.yaml\n")?;
    }
    fs::write(file, starter.text())
}
