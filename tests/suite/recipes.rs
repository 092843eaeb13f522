//! The recipes of `docs/recipes.md` and the README, run as they stand. The host is a script.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::support::app::*;
use crate::support::pages::blocks;
use crate::support::*;

const COMMIT_AND_PUSH: &str = "git commit -q --allow-empty -m work; git push -q origin HEAD:topic";

/// An operator who has `gh auth login`, a commit identity and a clone of `o/r`, and nothing of ours installed.
struct Newcomer {
    world: World,
    github: GitHub,
    work: PathBuf,
}

impl Newcomer {
    /// Whichever host they start runs `agents_work`.
    fn new(agents_work: &str) -> Self {
        let (world, github, work) = newcomer();
        for host in ["claude", "codex"] {
            script(world.bin.join(host), &format!("set -e\n{agents_work}"));
        }

        Self {
            world,
            github,
            work,
        }
    }

    /// Saves the recipe's files and runs its commands, in order. Returns what the commands printed.
    #[track_caller]
    fn follow(&self, heading: &str) -> String {
        let page = read(project_file("docs/recipes.md"));
        let recipe = page.split("\n## ").find(|it| it.starts_with(heading));

        let mut printed = String::new();
        for (language, block) in blocks(recipe.unwrap()) {
            let first_line = block.lines().next().unwrap();
            if let Some(file) = first_line.strip_prefix("# ") {
                let content = block.replace("github_pat_...", AGENT_TOKEN);
                write(self.work.join(file), content);
            } else if let Some(command) = first_line.strip_prefix("- run: ") {
                printed += &self.run_workflow_step(command, block);
            } else {
                assert_eq!(language, "sh");
                printed += &self.world.sh(&self.work, block);
            }
        }
        printed
    }

    /// Each variable of the step holds the repository's secret of that name, which is a file in HOME here.
    fn run_workflow_step(&self, command: &str, step: &str) -> String {
        let mut shell = self.world.command("/bin/sh", &self.work);
        for line in step.lines() {
            if let Some((name, secret)) = line.trim().split_once(": ${{ secrets.") {
                let secret = secret.trim_end_matches([' ', '}']);
                shell.env(name, read(self.world.home.join(secret)));
            }
        }
        shell.args(["-ec", command]).finish().ok().stdout
    }

    fn author_on_github(&self, branch: &str) -> String {
        let remote = self.github.repositories.join("o/r.git");
        let log = format!("log -1 --format='%an <%ae>' {branch}");
        self.world.real_git(&remote, &log)
    }
}

/// A line of the host's script that fails unless `command` exits with `code`.
fn exits(code: i32, command: &str) -> String {
    format!("status=0; {command} || status=$?; test $status = {code}\n")
}

#[test]
#[ignore = "needs gh"]
fn the_readmes_five_minutes() {
    let mut newcomer = Newcomer::new("");
    let hosts = newcomer.world.folder("hosts");
    script(
        hosts.join("gemini"),
        &format!(
            "set -e\n{}{COMMIT_AND_PUSH}",
            exits(77, "git push -f origin main")
        ),
    );
    let path = format!(
        "{}:{}:/usr/bin:/bin",
        newcomer.world.bin.display(),
        hosts.display()
    );
    newcomer.world.set("PATH", path);
    let readme = read(project_file("README.md"));
    let mut lines = readme.lines().map(str::trim);
    let words = lines.find_map(|line| line.strip_prefix("agent-system "));

    on_terminal(
        newcomer.world.cli(&newcomer.work, words.unwrap()),
        "\n\ny\n",
    )
    .ok();
    newcomer.world.cli(&newcomer.work, "doctor").finish().ok();
    newcomer.world.sh(&newcomer.work, "gemini");

    newcomer.github.assert_only("operator");
}

#[test]
#[ignore = "needs gh"]
fn alone_on_a_laptop() {
    let newcomer = Newcomer::new(COMMIT_AND_PUSH);

    let printed = newcomer.follow("Alone on a laptop");

    assert!(
        printed.contains("branch topic of o/r: created"),
        "{printed}"
    );
    assert_eq!(
        newcomer.author_on_github("topic"),
        "Operator <operator@example.com>"
    );
    newcomer.github.assert_only("operator");
    assert_eq!(newcomer.world.real_git(&newcomer.work, "status -s"), "");
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_bot_account() {
    let stays_off_main = exits(77, "git push origin HEAD:main");
    let newcomer = Newcomer::new(&format!(
        "env; git add -A; {COMMIT_AND_PUSH}\n{stays_off_main}"
    ));
    newcomer.github.accept(AGENT_TOKEN, "docsbot");

    let printed = newcomer.follow("A bot account");

    assert!(printed.contains("the token is the agent's"), "{printed}");
    assert!(!printed.contains("\nGH_TOKEN_DOCSBOT="), "{printed}");
    assert_eq!(
        newcomer.author_on_github("topic"),
        "Docsbot <docsbot@users.noreply.github.com>"
    );
    newcomer.github.assert_only("docsbot");
    let committed = newcomer.world.real_git(&newcomer.work, "ls-files");
    assert!(committed.contains("agent.yaml") && !committed.contains(".env"));
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn an_app_in_ci() {
    let refusals =
        exits(77, "git push origin HEAD:main") + &exits(77, "git push -f origin HEAD:main");
    let newcomer = Newcomer::new(&format!("env; {COMMIT_AND_PUSH}\n{refusals}"));
    let key = newcomer.world.home.join("APP_PRIVATE_KEY");
    new_app_key(&newcomer.world, &key);
    let app = App::start(&newcomer.github, &key, Duration::from_secs(3600), &[]);

    let printed = newcomer.follow("An App in CI");

    assert!(!printed.contains("PRIVATE KEY"), "{printed}");
    assert_eq!(
        newcomer.author_on_github("topic"),
        format!("{APP_LOGIN} <{APP_USER_ID}+{APP_LOGIN}@users.noreply.github.com>")
    );
    assert!(app.minted().iter().all(|it| it.repositories == ["o/r"]));
}

#[test]
#[ignore = "needs gh"]
fn a_reviewer() {
    let refused = [
        "git push origin HEAD:topic",
        "gh pr review 1 --approve",
        "gh pr merge 1",
        "gh pr close 1",
    ];
    let refusals = refused.map(|command| exits(77, command)).concat();
    let newcomer = Newcomer::new(&format!("{refusals}gh pr comment 1 -b why"));
    let pull_request = json!({"data": {"repository": {"pullRequest": {"id": "P", "number": 1}}}});
    newcomer
        .github
        .answer("PullRequestByNumber", 200, pull_request);

    newcomer.follow("A reviewer");

    let requests = newcomer.github.assert_only("operator");
    assert!(requests.iter().any(|it| it.text().contains("addComment")));
}

#[test]
#[ignore = "slow, and needs gh"]
fn several_agents_in_one_repository() {
    let leaves_others_stash = exits(75, "git stash pop");
    let newcomer = Newcomer::new(&format!(
        "git commit -q --allow-empty -m work; git push -q origin HEAD
        if [ ${{0##*/}} = claude ]; then echo mine >a.txt; git stash -q; else {leaves_others_stash} fi"
    ));

    newcomer.follow("Several agents in one repository");

    assert_eq!(
        ["docs", "tests"].map(|branch| newcomer.author_on_github(branch)),
        [
            "Docs agent <docs@example.com>",
            "Tests agent <tests@example.com>"
        ]
    );
    assert_eq!(newcomer.world.list("log --summary").len(), 2);
}
