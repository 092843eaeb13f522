//! Real programs work with only the shared directory.

use std::path::Path;

use serde_json::json;

use super::scene::Scene;
use crate::support::*;

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn git_gh_and_curl_act_as_the_agent() {
    let scene = Scene::new("");

    scene.sh("git clone -q git@github.com:o/r.git").ok();
    scene
        .in_clone("git switch -qc topic; commit n.txt new; git push -q origin topic")
        .ok();
    scene
        .sh("gh api user --jq .login; gh api repos/o/r/issues -f title=t")
        .ok()
        .says("bot");
    scene
        .curl("-H \"Authorization: Bearer $GH_TOKEN\" https://api.github.com/user")
        .ok()
        .says("bot");

    scene.github.assert_only("bot");
    assert_eq!(
        scene.on_github("git log -1 --format='%an %ce' topic"),
        "Bot bot@example.com"
    );
    assert_eq!(scene.logged(), ["allow git.push", "allow gh.issue.write"]);
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn the_operators_own_login_is_lent_with_their_name() {
    let scene = Scene::on(newcomer(), "--as-me").with_clone();

    scene
        .in_clone("commit n.txt new; git push -q; gh api user")
        .ok();

    scene.github.assert_only("operator");
    assert_eq!(
        scene.on_github("git log -1 --format=%ae main"),
        "operator@example.com"
    );
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn enterprise_hosts_are_served_and_judged() {
    for host in [SERVER_HOST, CLOUD_HOST] {
        let scene = Scene::on(operators_machine_on(host, ""), "");

        scene
            .sh(&format!("git clone -q https://{host}/o/r.git"))
            .ok();
        scene.in_clone("commit n.txt new; git push -q").ok();
        scene
            .in_clone("git push origin :main")
            .fails()
            .says("git.push.protected-branch");
        // gh 2.23 takes an enterprise on ghe.com for a server.
        let api = if host == CLOUD_HOST {
            format!("https://api.{host}/")
        } else {
            String::new()
        };
        scene.sh(&format!("gh api {api}user")).ok().says("bot");
        scene
            .sh(&format!("gh api -X DELETE {api}repos/o/r"))
            .fails()
            .says("gh.repo.delete");
        scene
            .sh("git ls-remote https://github.com/public/r.git")
            .fails();

        let requests = scene.github.assert_only("bot");
        assert!(requests.iter().all(|it| it.host.ends_with(host)));
    }
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_token_command_runs_once_and_again_when_github_rejects_its_token() {
    let (world, github) = World::with_github();
    let (store, count) = (world.home.join("store"), world.home.join("count"));
    write(&store, AGENT_TOKEN);
    script(
        world.bin.join("vault"),
        &format!("echo >>{}; cat {}", count.display(), store.display()),
    );
    let work = world.repository("work");
    world.install(
        &work,
        "schema-version: 1\nagent: {id: bot}\ngithub: {token: {from-command: [vault]}}",
    );
    let scene = Scene::on((world, github, work), "");

    scene.sh("gh api user; gh api user").ok();
    assert_eq!(read(&count).len(), 1);

    scene.github.revoke(AGENT_TOKEN);
    scene
        .github
        .accept("ghp_secondSECONDsecondSECONDsecond000003", "bot");
    write(&store, "ghp_secondSECONDsecondSECONDsecond000003");
    scene.sh("gh api user").fails().says("401");
    scene.sh("gh api user").ok().says("bot");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_token_of_another_login_is_never_used() {
    let (mut world, github, work) = operators_machine("");
    world.set("BOT_TOKEN", OPERATOR_TOKEN);
    let scene = Scene::on((world, github, work), "");

    scene
        .sh("gh api repos/o/r/issues -f title=t")
        .fails()
        .says("belongs to operator");

    assert_eq!(scene.writes(), [""; 0]);
}

const WITH_LFS: &str =
    "git lfs install >/dev/null; git lfs track '*.big' >/dev/null; git add .gitattributes";

#[test]
#[ignore = "needs gh git-lfs ip setpriv socat unshare"]
fn lfs_files_go_both_ways_and_are_searched() {
    let scene = Scene::new("").with_clone();

    scene
        .in_clone(&format!("{WITH_LFS}; commit a.big content; git push -q"))
        .ok();
    scene
        .sh("git clone -q https://github.com/o/r.git again; cat again/a.big")
        .ok()
        .says("content");
    scene.github.assert_only("bot");

    let leak = scene.in_clone(&format!("commit b.big '{PRIVATE_KEY}'; git push -q"));
    leak.fails()
        .says("secret.suspected")
        .says("agent-system approve");
    assert!(
        !scene
            .writes()
            .iter()
            .any(|it| it.starts_with("PUT") || it.ends_with("receive-pack"))
    );
}

#[test]
#[ignore = "needs gh curl git-lfs ip setpriv socat unshare"]
fn the_storage_host_of_lfs_gets_its_own_credential_and_the_box_gets_neither() {
    let scene = Scene::new("").with_clone();
    scene.github.route(|request| {
        let mut batch: serde_json::Value = serde_json::from_slice(&request.body).ok()?;
        let link = json!({"href": "https://other.example/store", "header": {"Authorization": "Signed s3cret"}});
        batch.get_mut("objects")?[0]["actions"] = json!({"upload": link});
        Some(Reply::json(200, batch))
    });
    scene.github.answer("PUT /store", 200, json!({}));

    let batch = r#"-d '{"operation": "upload", "objects": [{}]}' https://github.com/o/r.git/info/lfs/objects/batch"#;
    scene
        .curl(batch)
        .says("status 200")
        .hides("s3cret")
        .hides("other.example");
    scene
        .in_clone(&format!("{WITH_LFS}; commit a.big content; git push -q"))
        .ok();

    let stored = scene
        .github
        .take()
        .into_iter()
        .find(|it| it.host == "other.example")
        .unwrap();
    assert_eq!(
        (stored.header("authorization"), stored.text().as_str()),
        (Some("Signed s3cret"), "content\n")
    );
}

#[test]
#[ignore = "needs gh octokit ip setpriv socat unshare"]
fn octokit_works_and_reads_a_refusal() {
    let scene = Scene::new("");
    let package = std::env::var("TEST_OCTOKIT").expect("run scripts/test");
    let modules = Path::new(&package).ancestors().nth(2).unwrap();
    scene
        .world
        .sh(&scene.inside, &format!("cp -R {} .", modules.display()));
    let program = r#"import { Octokit } from "@octokit/core";
        const octokit = new Octokit({ auth: process.env.GITHUB_TOKEN });
        console.log((await octokit.request("GET /user")).data.login);
        console.log((await octokit.graphql("{viewer{login}}")).viewer.login);
        await octokit.request("DELETE /repos/o/r").catch((error) => console.log(error.status, error.message));"#;
    write(scene.inside.join("main.mjs"), program);

    let output = scene.sh(&format!("{} main.mjs", tool("new-node").display()));

    output
        .ok()
        .says("bot\nbot\n403 agent-system: refused")
        .says("gh.repo.delete");
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn fifty_clients_at_once_are_all_served() {
    let scene = Scene::new("");

    let output = scene.sh("for n in $(seq 50); do curl -fsS https://api.github.com/repos/o/r/issues -d '{}' & done; wait");

    assert_eq!(output.ok().both(), "{}".repeat(50));
    assert_eq!(scene.world.list("log --limit 100").len(), 50);
}
