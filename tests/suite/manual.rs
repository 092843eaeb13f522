//! The manual's examples are run, and must print what they show.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::support::pages::blocks;
use crate::support::*;

fn pages() -> Vec<PathBuf> {
    [
        vec![project_file("README.md")],
        files_below(&project_file("docs")),
    ]
    .concat()
}

fn ids(text: &str) -> impl Iterator<Item = &str> {
    let is_id = |word: &&str| word.len() >= 6 && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    text.split(|c: char| !c.is_ascii_alphanumeric())
        .filter(is_id)
}

/// Runs the `agent$` and `operator$` lines of a block. `names` maps what the page shows to what this run has instead.
fn replay(world: &World, work: &Path, block: &str, names: &mut Vec<(String, String)>) {
    let mut steps: Vec<(&str, &str, String)> = Vec::new();
    for line in block.lines() {
        match line.split_once("$ ") {
            Some((who @ ("agent" | "operator"), command)) => {
                steps.push((who, command, String::new()))
            }
            _ => steps.last_mut().unwrap().2 += &format!("{line}\n"),
        }
    }
    assert!(!steps.is_empty(), "no command in {block}");

    let renamed = |text: &str, names: &[(String, String)]| {
        names.iter().fold(text.to_owned(), |text, (shown, real)| {
            text.replace(shown, real)
        })
    };
    for (who, command, shown) in steps {
        let mut shell = world.command("/bin/sh", work);
        shell.args(["-c", &renamed(command, names)]);
        let printed = match who {
            "agent" => {
                world
                    .session(work, "", &format!("{} 2>&1", renamed(command, names)))
                    .finish()
                    .stdout
            }
            // The terminal echoes the answer before the question is asked.
            _ if shown.contains("[y/N] y") => on_terminal(shell, "y\n")
                .stdout
                .replace('\r', "")
                .replacen("y\n", "", 1)
                .replace("N] ", "N] y\n"),
            _ => shell.finish().ok().both(),
        };
        names.extend(
            ids(&shown)
                .zip(ids(&printed))
                .map(|(shown, real)| (shown.to_owned(), real.to_owned())),
        );
        assert_eq!(printed, renamed(&shown, names), "{command}");
    }
}

#[test]
#[ignore = "slow"]
fn every_session_prints_what_it_shows() {
    let mut pages: Vec<String> = pages().iter().map(read).collect();
    pages.retain(|page| page.contains("```console"));
    assert!(pages.len() > 1);

    for page in pages {
        let world = World::new();
        let work = world.fixture("fixture");
        let mut names = vec![("/srv/app".to_owned(), work.display().to_string())];
        for (_, block) in blocks(&page).filter(|(language, _)| *language == "console") {
            replay(&world, &work, block, &mut names);
        }
    }
}

#[test]
fn every_sample_file_is_valid() {
    let mut world = World::new();
    world.set("AGENT_HOME", world.home.clone());
    let mut checked = 0;
    for page in pages().iter().map(read) {
        for (_, block) in blocks(&page).filter(|(language, _)| ["yaml", "json"].contains(language))
        {
            let first_line = block.lines().find(|line| !line.starts_with(['#', '{']));
            let (first_key, _) = first_line.unwrap().trim().split_once(':').unwrap();

            let (file, command) = match first_key {
                "schema-version" => ("sample.yaml", "validate sample.yaml"),
                "deny" => (
                    ".config/agent-system/policy.yaml",
                    "tool git -- init -q repository",
                ),
                "\"accounts\"" => (
                    "github-accounts.json",
                    "explain --account review -- gh pr list",
                ),
                // A step of a workflow, which the recipes' tests run.
                "- run" => continue,
                other => panic!("a sample that starts with {other} is not checked"),
            };
            write(world.home.join(file), block);
            world.cli(&world.home, command).finish().ok();
            checked += 1;
        }
    }
    assert!(checked >= 8, "{checked}");
}

#[test]
fn every_link_leads_to_a_page_and_heading() {
    for page in pages() {
        for link in read(&page)
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
        {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = read(if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            });
            let is_heading = |line: &str| {
                line.trim_start_matches('#')
                    .trim()
                    .to_lowercase()
                    .replace(' ', "-")
                    .replace(['\'', ',', '`'], "")
                    == anchor
            };
            assert!(
                anchor.is_empty() || target.lines().any(is_heading),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_table_of_presets_has_each_presets_decisions() {
    let (world, _github) = World::with_github();
    let work = world.fixture("fixture");
    world.real_git(&work, "remote set-url origin https://github.com/o/r.git");
    script(work.join(".git/hooks/pre-commit"), "true");
    write(work.join(".git/info/exclude"), ".env\n");
    write(work.join("key.pem"), PRIVATE_KEY);
    write(work.join(".env"), "DB_PASSWORD=Kj8s-9wqP-x71Lm\n");

    let readme = read(project_file("README.md"));
    let table = readme.lines().skip_while(|it| !it.contains("| `solo` |"));
    let rows: Vec<Vec<&str>> = table
        .take_while(|line| line.starts_with('|'))
        .map(|line| line.split('|').map(|it| it.trim_matches([' ', '`'])))
        .map(Iterator::collect)
        .collect();
    assert!(rows.len() > 10);

    for row in &rows[2..] {
        let command = row[2];
        for (preset, decision) in rows[0][3..6].iter().zip(&row[3..6]) {
            let options = format!("--preset {preset}");
            let explain = format!("agent-system explain --json -- {command}");
            let verdict = world.session(&work, &options, &explain).finish().json();
            assert_eq!(verdict["decision"], *decision, "{preset}: {command}");
        }
    }
}

/// The names of ours that `text` has in full. A name that ends in `_` is completed elsewhere.
fn variables_in(text: &str) -> BTreeSet<String> {
    let is_ours = |word: &&str| word.starts_with("AGENT_SYSTEM_") || *word == "AGENT_HOME";
    text.split(|c: char| !c.is_ascii_uppercase() && c != '_')
        .filter(|word| is_ours(word) && !word.ends_with('_'))
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_list_of_environment_variables_is_the_codes() {
    let mut sources = files_below(&project_file("src"));
    sources.extend(files_below(&project_file("shim/src")));
    let code: String = sources.iter().map(read).collect();

    let mut listed = read(project_file("docs/environment.md"));
    listed += &read(project_file("docs/development/variables.md"));
    assert_eq!(variables_in(&listed), variables_in(&code));
}

#[test]
fn a_readme_links_every_page() {
    let readme = read(project_file("README.md"));
    let development = project_file("docs/development");
    let development_readme = read(development.join("README.md"));

    for page in files_below(&project_file("docs")) {
        let name = page.file_name().unwrap().to_string_lossy();
        let is_linked = if !page.starts_with(&development) {
            readme.contains(&format!("(docs/{name})"))
        } else if name == "README.md" {
            readme.contains("(docs/development/README.md)")
        } else {
            development_readme.contains(&format!("({name})"))
        };
        assert!(is_linked, "{}", page.display());
    }
}
