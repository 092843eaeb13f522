//! `github.app`, against an independent emulator of GitHub's side.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::support::app::*;
use crate::support::*;

const HOUR: Duration = Duration::from_secs(3600);
const KEY_IN_FILE: &str = "{path: ~/app.pem}";

struct Setup {
    world: World,
    github: GitHub,
    app: App,
    work: PathBuf,
}

impl Setup {
    fn new(host: &str, key: &str, lifetime: Duration, more: &str) -> Self {
        Self::installed_on(&[], host, key, lifetime, more)
    }

    /// With further repositories. `more` is appended to the manifest.
    fn installed_on(
        repositories: &[String],
        host: &str,
        key: &str,
        lifetime: Duration,
        more: &str,
    ) -> Self {
        let (world, github, work) = operators_machine_on(host, "");
        let file = world.home.join("app.pem");
        new_app_key(&world, &file);
        let app = App::start(&github, &file, lifetime, repositories);

        let manifest = format!(
            "schema-version: 1\nagent: {{id: bot}}\ngithub:\n  host: {host}\n  app: {{id: {APP_ID}, private-key: {key}}}\n{more}"
        );
        world.install(&work, &manifest);
        Self {
            world,
            github,
            app,
            work,
        }
    }

    fn plain() -> Self {
        Self::new("github.com", KEY_IN_FILE, HOUR, "")
    }

    fn call(&self, line: &str) -> Finished {
        self.world.shim(&self.work, line).finish()
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn an_app_commits_pushes_and_calls_the_api_as_its_bot_on_each_kind_of_host() {
    for host in ["github.com", SERVER_HOST, CLOUD_HOST] {
        let Setup {
            world,
            github,
            app,
            work,
        } = Setup::new(host, KEY_IN_FILE, HOUR, "");

        let script = "git commit -q --allow-empty -m x; git push -q origin HEAD:new; gh api repos/o/r/issues -f title=t";
        world.session(&work, "", script).finish().ok();

        let remote = github.repositories.join("o/r.git");
        assert_eq!(
            world.real_git(&remote, "log -1 --format='%an %ae' new"),
            format!("{APP_LOGIN} {APP_USER_ID}+{APP_LOGIN}@users.noreply.{host}")
        );
        assert!(
            github
                .take()
                .iter()
                .all(|it| it.host.ends_with(host) && it.login.as_deref() != Some("operator"))
        );
        world.assert_not_stored("PRIVATE KEY");
        world.assert_not_stored(&app.minted()[0].token);
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_read_gets_a_token_that_cannot_write() {
    let setup = Setup::plain();

    setup.call("gh api repos/o/r").ok();
    setup.call("git fetch -q origin").ok();

    let minted = setup.app.minted();
    assert!(!minted.is_empty() && minted.iter().all(|it| it.writes.is_empty()));
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_session_reuses_its_token() {
    let setup = Setup::plain();

    let script = "for round in 1 2 3 4 5; do gh api repos/o/r; done";
    setup.world.session(&setup.work, "", script).finish().ok();

    assert_eq!(setup.app.minted().len(), 1);
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_session_that_outlives_a_token_does_not_notice() {
    let setup = Setup::new("github.com", KEY_IN_FILE, Duration::from_secs(8), "");

    let script = "gh api repos/o/r; sleep 8; gh api repos/o/r";
    setup.world.session(&setup.work, "", script).finish().ok();

    assert_eq!(setup.app.minted().len(), 2);
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_key_in_a_variable_reaches_no_session_and_no_hook() {
    let mut setup = Setup::new("github.com", "{from-environment: APP_PEM}", HOUR, "");
    let key = read(setup.world.home.join("app.pem"));
    setup.world.set("APP_PEM", key);
    script(setup.work.join(".git/hooks/pre-commit"), "env");

    let commit = "git commit --allow-empty -m x";
    let in_session = setup
        .world
        .session(&setup.work, "", &format!("env; gh api repos/o/r; {commit}"))
        .finish();

    in_session.ok().says(APP_LOGIN).hides("PRIVATE KEY");
    setup.call(commit).ok().says(APP_LOGIN).hides("PRIVATE KEY");
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_wrong_key_is_named() {
    let setup = Setup::plain();
    let file = setup.world.home.join("app.pem");
    std::fs::remove_file(&file).unwrap();
    new_app_key(&setup.world, &file);

    setup
        .call("gh api repos/o/r")
        .code(78)
        .says("rejected the App's key");
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_write_where_the_app_is_not_installed_says_so() {
    Setup::plain()
        .call("gh api repos/stranger/r/issues -f title=t")
        .code(78)
        .says("not installed on stranger/r");
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn each_refusal_of_a_token_has_its_own_message() {
    let setup = Setup::plain();
    for (status, message, code, expected) in [
        (
            401,
            "'Expiration time' claim ('exp') is too far in the future",
            78,
            "clock",
        ),
        (
            422,
            "The permissions requested are not granted to this installation.",
            78,
            "lacks a permission",
        ),
        (
            403,
            "API rate limit exceeded for installation ID 9.",
            69,
            "rate limit",
        ),
        (403, "This installation has been suspended", 78, "suspended"),
        (
            403,
            "The organization has an IP allow list enabled",
            78,
            "this machine's address",
        ),
    ] {
        setup
            .github
            .answer("access_tokens", status, json!({"message": message}));
        setup.call("gh api repos/o/r").code(code).says(expected);
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_redirect_to_another_host_is_not_followed() {
    let setup = Setup::plain();
    setup.github.route(|_| {
        Some(Reply {
            status: 307,
            headers: "Location: https://other.example/\r\n".into(),
            body: Vec::new(),
        })
    });

    setup.call("gh api repos/o/r").code(78).says("redirect");
    assert!(
        setup
            .github
            .take()
            .iter()
            .all(|it| it.host == "api.github.com")
    );
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_token_is_asked_for_only_the_repositories_in_scope() {
    let setup = Setup::new("github.com", KEY_IN_FILE, HOUR, "  repositories: [origin]");

    setup.call("gh api repos/o/r/issues -f title=t").ok();

    let minted = setup.app.minted();
    assert!(!minted.is_empty() && minted.iter().all(|it| it.repositories == ["o/r"]));
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_read_gets_the_installation_of_the_repository_that_it_is_about() {
    let setup = Setup::plain();

    setup.call("gh api graphql -f query={viewer{login}}").ok();
    for line in ["gh api repos/o/r/issues", "gh release list -R o/r"] {
        setup
            .world
            .shim(&setup.world.home, &line.replacen("gh", "gh --agent bot", 1))
            .finish()
            .ok();
    }

    assert_eq!(setup.app.minted().len(), 3);
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn neither_a_first_commit_nor_a_partial_clone_gets_a_token_that_can_write() {
    let setup = Setup::plain();
    // With a netrc, the token would be loaded before git asks for it.
    std::fs::remove_file(setup.world.home.join(".netrc")).unwrap();
    let remote = setup.github.repositories.join("o/r.git");
    setup
        .world
        .real_git(&remote, "config uploadpack.allowFilter true");

    setup.call("git commit -q --allow-empty -m x").ok();
    setup
        .call("git clone -qn --filter=blob:none https://github.com/o/r.git partial")
        .ok();
    setup.call("git -C partial show HEAD:a.txt").ok();

    assert!(setup.app.minted().iter().all(|it| it.writes.is_empty()));
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_public_repository_without_the_app_does_not_hide_a_private_one_of_its_owner() {
    let setup = Setup::plain();

    let script = "gh api repos/p/public; gh api repos/p/private; gh api repos/p/public";
    setup.world.session(&setup.work, "", script).finish().ok();

    assert_eq!(setup.app.minted().len(), 2);
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_scope_may_cover_more_repositories_than_github_takes_names() {
    let many = Vec::from_iter((0..520).map(|number| format!("o/service-{number}")));
    let script =
        "for name in service-0 service-519; do gh api repos/o/$name/issues -f title=t; done";

    for (pattern, read_of_another) in [("o/*", 0), ("o/service-*", 1)] {
        let scope = format!("  repositories: ['{pattern}']");
        let setup = Setup::installed_on(&many, "github.com", KEY_IN_FILE, HOUR, &scope);

        setup.world.session(&setup.work, "", script).finish().ok();
        setup.call("gh api repos/o/private").code(read_of_another);
        setup.call("gh api repos/p/private").fails().says("403");
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_repository_is_reached_by_its_former_name() {
    for (host, former, present, scope) in [
        ("github.com", "o/renamed", "o/r", ""),
        (
            "github.com",
            "o/renamed",
            "o/r",
            "  repositories: [o/renamed]",
        ),
        (
            SERVER_HOST,
            "o/moved",
            "p/private",
            "  repositories: [o/moved]",
        ),
    ] {
        let setup = Setup::new(host, KEY_IN_FILE, HOUR, scope);

        setup
            .call(&format!("gh api repos/{former} --jq .full_name"))
            .ok()
            .says(present);
        setup
            .call(&format!("gh api repos/{former}/issues -f title=t"))
            .ok()
            .says(APP_LOGIN);

        let token = setup.app.minted().pop().unwrap();
        assert_eq!(token.repositories == [present], !scope.is_empty());
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_repository_in_scope_that_the_app_lacks_is_named_as_the_cause() {
    let setup = Setup::new(
        "github.com",
        KEY_IN_FILE,
        HOUR,
        "  repositories: [p/private, p/public]",
    );

    setup
        .call("gh api repos/p/private")
        .code(78)
        .says("not installed on every repository");
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn a_socks_proxy_serves_the_app_as_it_serves_gh() {
    let mut setup = Setup::plain();
    let proxy = setup.github.proxy.replace("http://", "socks5://");
    setup.world.set("HTTPS_PROXY", &proxy);
    setup.world.set("https_proxy", &proxy);

    setup
        .call("gh api repos/o/r --jq .full_name")
        .ok()
        .says("o/r");
}

#[test]
#[ignore = "needs gh and ssh-keygen and emulate"]
fn an_app_reads_its_own_draft_release() {
    let setup = Setup::plain();
    setup
        .call("gh api repos/o/r/releases -f tag_name=v1-draft -F draft=true")
        .ok();

    setup
        .call("gh api repos/o/r/releases")
        .ok()
        .says("v1-draft");

    for (line, writes) in [
        ("gh release list", &["contents"][..]),
        ("gh release list -R p/public", &[]),
    ] {
        setup.call(line).ok();
        assert_eq!(setup.app.minted().pop().unwrap().writes, writes, "{line}");
    }
}
