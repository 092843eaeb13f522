//! `github.host`: the identity, on each kind of host.

use crate::support::*;

const HOSTS: [&str; 3] = ["github.com", SERVER_HOST, CLOUD_HOST];

fn is_for(request: &Request, host: &str) -> bool {
    request.host.trim_start_matches("api.") == host
}

#[test]
#[ignore = "slow, and needs gh"]
fn gh_and_transfers_are_the_agents() {
    for host in HOSTS {
        let (world, github, work) = operators_machine_on(host, "");

        let script = format!(
            "gh api user --jq .login; gh api 'repos/{{owner}}/{{repo}}/issues' -f title=t
            git commit -q --allow-empty -m x; git push -q origin HEAD:new; git clone -q git@{host}:o/r.git ../clone"
        );
        world.session(&work, "", &script).finish().ok().says("bot");

        let requests = github.assert_only("bot");
        assert!(requests.iter().all(|request| is_for(request, host)));
        assert!(
            requests
                .iter()
                .any(|it| it.api_line().as_deref() == Some("POST /repos/o/r/issues"))
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn the_login_is_checked() {
    for host in HOSTS {
        let (world, _github, work) = operators_machine_on(host, "");

        let call = world
            .shim(&work, "gh pr list")
            .env("BOT_TOKEN", OPERATOR_TOKEN)
            .finish();

        call.fails().says("operator").hides(OPERATOR_TOKEN);
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_call_that_is_aimed_elsewhere_is_refused_and_sent_nowhere() {
    for (host, other) in [
        ("github.com", SERVER_HOST),
        (SERVER_HOST, "github.com"),
        (CLOUD_HOST, "github.com"),
    ] {
        let (world, github, work) = operators_machine_on(host, "");

        for line in [
            format!("GH_HOST={other} gh api repos/o/r/issues -f title=t"),
            format!("GH_REPO={other}/o/r gh issue close 1"),
            format!("gh api --hostname {other} repos/o/r/issues -f title=t"),
            format!("gh issue close 1 -R {other}/o/r"),
            format!("gh issue close https://{other}/o/r/issues/1"),
        ] {
            world
                .session(&work, "", &line)
                .finish()
                .code(77)
                .says("other than");
        }
        assert_eq!(github.take_lines(), [""; 0]);
    }
}

#[test]
#[ignore = "needs gh"]
fn the_token_of_an_enterprise_never_goes_to_github_com() {
    for host in [SERVER_HOST, CLOUD_HOST] {
        let (world, github, work) = operators_machine_on(host, "");

        world
            .session(&work, "", "git ls-remote https://github.com/o/r.git")
            .finish();

        let requests = github.take();
        assert!(
            !requests.is_empty() && requests.iter().all(|it| it.login.as_deref() != Some("bot"))
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn the_apis_routes_keep_their_classes() {
    for (host, api) in [
        (SERVER_HOST, "github.example.com/api/v3"),
        (CLOUD_HOST, "api.acme.ghe.com"),
    ] {
        let (world, _github, work) = operators_machine_on(host, "");

        let whole = world.explain(&work, &format!("gh api -X DELETE https://{api}/repos/o/r"));

        assert_eq!(whole["class"], "destructive");
        assert_eq!(
            rules_of(&whole),
            rules_of(&world.explain(&work, "gh api -X DELETE repos/o/r"))
        );
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_fence_holds() {
    for host in HOSTS {
        let (world, github, work) = operators_machine_on(host, "");

        for line in ["git push origin HEAD:new", "gh api user"] {
            let by_path = format!("{}/{line}", world.bin.display());
            world
                .session(&work, "", &by_path)
                .finish()
                .fails()
                .says("by name");
        }
        assert!(github.take().iter().all(|request| request.login.is_none()));
    }
}

#[test]
#[ignore = "needs gh and ssh-keygen"]
fn account_keys_are_added_there() {
    for host in HOSTS {
        let (world, github) = World::with_github();
        world.sh(&world.home, "ssh-keygen -q -t ed25519 -N '' -f key");
        github.route(|request| {
            let lists = request.method == "GET" && request.path.contains("/user/keys");
            lists.then(|| Reply::json(200, serde_json::json!([])))
        });

        world.workspace(&format!("  host: {host}\n  ssh-keys: ~/key.pub"));

        let added = github.assert_only("bot").pop().unwrap();
        assert!(is_for(&added, host));
        assert_eq!(added.api_line().as_deref(), Some("POST /user/keys"));
    }
}

#[test]
#[ignore = "needs gh"]
fn the_fence_also_keeps_the_operators_login_on_another_github() {
    for (own, other) in [(SERVER_HOST, "github.com"), ("github.com", CLOUD_HOST)] {
        let (world, github, work) = operators_machine_on(other, "");
        world.install(&work, &format!("{BOT}  host: {own}"));

        let line = format!("{} push origin HEAD:new", real_git().display());
        world
            .session(&work, "", &line)
            .finish()
            .fails()
            .says("went past the shim");

        assert!(github.take().iter().all(|it| it.login.is_none()));
    }
}
