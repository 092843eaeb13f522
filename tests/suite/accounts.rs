//! The account's keys, the accounts file, and `doctor`.

use std::path::PathBuf;
use std::process::Command;

use serde_json::{Value, json};

use crate::support::*;

fn new_key(world: &World, name: &str) -> String {
    world.sh(
        &world.home,
        &format!("ssh-keygen -q -t ed25519 -N '' -C comment -f {name}; cut -d' ' -f1,2 {name}.pub"),
    )
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn install_adds_only_the_keys_that_the_account_lacks() {
    let (world, github) = World::with_github();
    let [old, new, unrelated] = ["old", "new", "unrelated"].map(|name| new_key(&world, name));
    let listed = old.clone();
    github.route(move |request| match (request.method.as_str(), request.path.as_str()) {
        ("GET", path) if path.contains("page=2") => Some(Reply::json(200, json!([{"key": listed}]))),
        ("GET", path) if path.starts_with("/user/keys") => Some(Reply {
            headers:
                "Content-Type: application/json\r\nLink: <https://api.github.com/user/keys?page=2>; rel=\"next\"\r\n"
                    .into(),
            ..Reply::json(200, json!([{"key": unrelated}]))
        }),
        ("GET", path) if path.contains("signing") => Some(Reply::json(200, json!([]))),
        _ => None,
    });
    world.workspace(&format!(
        "  ssh-keys: [~/old.pub, {{path: ../home/new.pub, title: '@Mine'}}, '{new} again']\n  ssh-signing-keys: '{old}'"
    ));
    let requests = github.assert_only("bot");
    assert_eq!(requests[0].line(), "GET /user");
    let changes: Vec<(String, Value)> = requests
        .iter()
        .filter(|it| it.method != "GET")
        .map(|it| (it.line(), serde_json::from_slice(&it.body).unwrap()))
        .collect();
    let expected = [
        ("POST /user/keys", json!({"title": "@Mine", "key": new})),
        (
            "POST /user/ssh_signing_keys",
            json!({"title": "agent-system bot", "key": old}),
        ),
    ];
    assert_eq!(
        changes,
        expected.map(|(line, body)| (line.to_owned(), body))
    );
}

/// A repository whose manifest declares a key, and is not yet installed.
fn with_a_key_to_add() -> (World, GitHub, PathBuf) {
    let (world, github) = World::with_github();
    new_key(&world, "key");
    let work = world.repository("work");
    write(
        work.join(".agent-system/agent.yaml"),
        format!("{BOT}  ssh-keys: ~/key.pub"),
    );
    (world, github, work)
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn the_local_install_stands_where_github_cannot_be_reached() {
    let (world, github, work) = with_a_key_to_add();

    let install = world
        .cli(&work, "install")
        .env("HTTPS_PROXY", "http://127.0.0.1:1")
        .finish();

    install.code(69).says("is installed, but");
    world
        .shim(&work, "git commit --allow-empty -m x")
        .finish()
        .ok();
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn no_key_is_added_to_another_account() {
    let (world, github, work) = with_a_key_to_add();

    let install = world
        .cli(&work, "install")
        .env("BOT_TOKEN", OPERATOR_TOKEN)
        .finish();

    install.code(77);
    assert_eq!(github.take_lines(), ["GET /user"]);
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn a_key_file_must_hold_one_public_key_and_nothing_else() {
    let (world, github) = World::with_github();
    new_key(&world, "key");
    world.sh(&world.home, "cat key.pub key >both; cat key.pub key.pub >two; ln -s key.pub link; head -c 70000 /dev/zero >large; echo junk >junk");
    let work = world.folder("work");
    let install = |manifest: String| {
        write(work.join("agent.yaml"), manifest);
        world.cli(&work, "install").finish().code(78)
    };
    for (file, cause) in [
        ("key", "private key"),
        ("both", "private key"),
        ("two", "exactly one"),
        ("link", "symlink"),
        ("large", "64 KiB"),
        ("junk", "not an OpenSSH"),
    ] {
        install(format!("{BOT}  ssh-keys: ~/{file}")).says(cause);
    }
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn adding_keys_needs_an_explicit_token_and_login() {
    let (world, github, work) = with_a_key_to_add();
    let manifest = "schema-version: 1\nagent: {id: a}\ngithub: {ssh-keys: ~/key.pub}";
    write(work.join(".agent-system/agent.yaml"), manifest);

    world
        .cli(&work, "install")
        .finish()
        .code(78)
        .says("explicit");

    assert!(github.take().is_empty());
}

/// A fleet with the account `worker`, bound to the session `review`, and a clone of `o/r`.
fn fleet(entry: impl FnOnce(&World) -> Value) -> (World, GitHub, PathBuf) {
    let (mut world, github) = World::with_github();
    let (home, work) = (world.folder("fleet"), world.repository("work"));
    write(
        home.join("gh/hosts.yml"),
        format!("github.com:\n    oauth_token: {AGENT_TOKEN}\n    user: bot\n"),
    );
    let mut account = entry(&world);
    account["login"] = "bot".into();
    account["gh_config_dir"] = home.join("gh").to_str().into();
    write(
        home.join("github-accounts.json"),
        format!(
            "\u{feff}{:#}",
            json!({"accounts": {"worker": account}, "sessions": {"review": "worker"}})
        ),
    );
    world.sh(
        &work,
        &format!(
            "git clone -q --bare . {}/o/r.git; git remote add origin https://github.com/o/r.git",
            github.repositories.display()
        ),
    );
    world.set("AGENT_HOME", home);
    world.set("GH_TOKEN", OPERATOR_TOKEN);
    (world, github, work)
}

fn fleet_with_author() -> (World, GitHub, PathBuf) {
    fleet(|_| json!({"git": {"name": "Worker", "email": "w@example.com"}}))
}

#[test]
#[ignore = "needs gh"]
fn an_account_works_as_itself_and_leaves_its_gh_directory_alone() {
    let (world, github, work) = fleet_with_author();
    let folder = world.root.join("fleet/gh");
    let stored = || (files_below(&folder), read(folder.join("hosts.yml")));
    let before = stored();

    world
        .shim(&work, "gh --account review api meta")
        .finish()
        .ok();
    let script = "git commit --allow-empty -m x; git push origin main; env";
    world
        .session(&work, "--account review", script)
        .finish()
        .ok()
        .hides(OPERATOR_TOKEN);

    let requests = github.assert_only("bot");
    assert_eq!(requests.iter().filter(|it| it.path == "/user").count(), 2);
    assert_eq!(world.real_git(&work, "log -1 --format=%cn"), "Worker");
    assert_eq!(stored(), before);
}

#[test]
#[ignore = "needs gh"]
fn an_account_has_the_default_policy_and_strict_transfers() {
    let (world, _github, work) = fleet_with_author();

    world
        .cli(&work, "tool git --account review -- fetch --all")
        .finish()
        .code(77)
        .says("strict");
    world
        .cli(&work, "tool gh --account review -- repo delete o/r")
        .finish()
        .code(77)
        .says("gh.repo.delete");
}

#[test]
#[ignore = "needs gh"]
fn an_account_can_have_a_task() {
    let (world, _github, work) = fleet_with_author();

    let started = world
        .cli(&work, "task start t --account review --repo . --json")
        .finish();

    assert_eq!(started.json()["agent"], "worker");
}

#[test]
#[ignore = "needs gh"]
fn an_accounts_login_is_checked_on_every_call() {
    let (world, _github, work) = fleet_with_author();
    let call = || world.shim(&work, "gh --account review api meta").finish();
    call().ok();

    let hosts = format!("github.com:\n    oauth_token: {OPERATOR_TOKEN}\n");
    write(world.root.join("fleet/gh/hosts.yml"), hosts);

    call().code(77).says("belongs to operator");
}

#[test]
#[ignore = "needs gh"]
fn an_account_with_no_author_cannot_push() {
    let (world, github, work) = fleet(|_| json!({}));

    world
        .shim(&work, "git --account review push origin main")
        .finish()
        .code(78)
        .says("cannot push");
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh"]
fn an_account_is_chosen_only_by_a_name_that_is_bound_to_it() {
    let (world, github, work) = fleet(|_| json!({}));

    world
        .shim(&work, "gh --account worker api meta")
        .finish()
        .code(78)
        .says("no account");
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh"]
fn a_faulty_accounts_file_gives_no_account() {
    let (world, github, work) = fleet(|_| json!({}));
    let file = world.root.join("fleet/github-accounts.json");

    for (content, cause) in [
        ("", "empty"),
        ("{}", "no account"),
        ("{\"sessions\": 1", "not valid JSON"),
        ("{\"acounts\": {}}", "`accounts`"),
        (r#"{"sessions": {"a": "b", "a": "c"}}"#, "repeated"),
    ] {
        write(&file, content);
        world
            .shim(&work, "gh --account review api meta")
            .finish()
            .code(78)
            .says(cause);
    }
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh"]
fn a_missing_accounts_file_gives_no_account() {
    let (world, github, work) = fleet(|_| json!({}));
    std::fs::remove_file(world.root.join("fleet/github-accounts.json")).unwrap();

    world
        .shim(&work, "gh --account review api meta")
        .finish()
        .code(78)
        .says("no account");
    assert!(github.take().is_empty());
}

/// The prefix stands in for `docker exec`: it passes on only the variables that a container would have of its own.
#[test]
#[ignore = "slow, and needs gh"]
fn behind_a_prefix_the_longest_root_maps_the_folder() {
    let (world, github, work) = fleet(|world| {
        let own = r#"PATH="$PATH" HOME="$HOME" HTTPS_PROXY="$HTTPS_PROXY" SSL_CERT_FILE="$SSL_CERT_FILE" GIT_SSL_CAINFO="$GIT_SSL_CAINFO" GH_TOKEN=containers"#;
        script(
            world.bin.join("container"),
            &format!("echo \"$*\" >>$HOME/argv; shift; cd /; exec env -i {own} \"$@\""),
        );
        let paths = json!({"/srv": "/nowhere", "/srv/data": world.root});
        json!({"git": {"name": "Worker", "email": "w@example.com"}, "command_prefix": ["container", "c"], "worktree_paths": paths})
    });
    world
        .session(
            &world.home,
            "--account review",
            "git -C /srv/data/work commit --allow-empty -m x; git -C /srv/data/work push origin main; gh api meta",
        )
        .finish()
        .ok();
    assert!(
        github
            .assert_only("bot")
            .iter()
            .any(|request| request.path.contains("receive-pack"))
    );
    assert_eq!(world.real_git(&work, "log -1 --format=%cn"), "Worker");
    assert!(!read(world.home.join("argv")).contains("ghp_"));
}

/// An agent with a key on its account and a signing key, in which `doctor` finds nothing.
struct Patient {
    world: World,
    github: GitHub,
    work: PathBuf,
}

impl Patient {
    fn healthy() -> Self {
        let (world, github) = World::with_github();
        let key = new_key(&world, "key");
        github.answer("GET /user/keys", 200, json!([{"key": key}]));
        write(
            world.home.join("signers"),
            format!("bot@example.com {key}\n"),
        );
        write(
            world.home.join(".profile"),
            format!("PATH={}\n", world.shimmed_path()),
        );
        let work = world.workspace(
            "  ssh-keys: ~/key.pub\n  verify-cache: 1s\ngit: {signing: {path: ~/key, allowed-signers-file: ~/signers}}",
        );
        Self {
            world,
            github,
            work,
        }
    }

    fn break_five_things(&self) {
        self.github.answer("GET /user/keys", 200, json!([]));
        self.world.sh(
            &self.world.home,
            ": >signers; echo PATH=/usr/bin:/bin >.profile
            echo x >>../state/runtime/agents/bot/gh/config.yml; chmod 644 ../state/agents/bot/agent.json",
        );
    }

    fn doctor(&self) -> Command {
        let mut doctor = self.world.cli(&self.work, "doctor --json");
        doctor.env("PATH", self.world.shimmed_path());
        doctor
    }

    /// The checks that fail. Each must have a fix, and `doctor` must change nothing.
    #[track_caller]
    fn findings(&self, doctor: &mut Command) -> String {
        let with_time =
            |file: PathBuf| (file.symlink_metadata().unwrap().modified().unwrap(), file);
        let stored = || Vec::from_iter(files_below(&self.world.state).into_iter().map(with_time));
        let before = stored();

        let report = doctor.finish();

        let mut failed: Vec<Value> = serde_json::from_value(report.json()).unwrap();
        failed.retain(|check| check["ok"] == false);
        assert_eq!(stored(), before);
        assert_eq!(report.status.success(), failed.is_empty());
        assert!(failed.iter().all(|check| check["fix"].is_string()));

        let names = failed.iter().map(|check| check["check"].as_str().unwrap());
        Vec::from_iter(names).join(" ")
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn doctor_finds_nothing_in_a_healthy_set_up() {
    let patient = Patient::healthy();

    assert_eq!(patient.findings(&mut patient.doctor()), "");
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn doctor_finds_a_path_without_the_shims() {
    let patient = Patient::healthy();
    let path = format!("{}:/usr/bin:/bin", patient.world.bin.display());

    assert_eq!(patient.findings(patient.doctor().env("PATH", path)), "path");
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn doctor_finds_another_accounts_token() {
    let patient = Patient::healthy();

    let findings = patient.findings(patient.doctor().env("BOT_TOKEN", OPERATOR_TOKEN));

    assert_eq!(findings, "login");
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn doctor_names_every_finding_at_once() {
    let patient = Patient::healthy();
    patient.break_five_things();

    assert_eq!(
        patient.findings(&mut patient.doctor()),
        "login-shell file-modes gh-config signing keys"
    );
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn doctor_goes_on_under_the_accepted_copy_of_a_changed_manifest() {
    let patient = Patient::healthy();
    patient.break_five_things();
    write(patient.work.join(".agent-system/agent.yaml"), BOT);

    assert_eq!(
        patient.findings(&mut patient.doctor()),
        "login-shell file-modes manifest gh-config signing keys"
    );
}
