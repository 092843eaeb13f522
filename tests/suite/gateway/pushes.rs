//! A push is judged by what it really does.

use serde_json::json;

use super::scene::Scene;
use crate::support::*;

const POLICY: &str = "  policy: {destructive: ask}\ngit: {policy: {recoverable: allow}}\n";
const THEIRS: &str = "git branch -f side $(git commit-tree -p main -m theirs main^{tree})";
/// `post OLD NEW REF` sends one command, and then stdin as its pack.
const POST: &str = r#"post() {
    line="$1 $2 $3"; { printf '%04x%s0000' $((${#line} + 4)) "$line"; cat; } >../request
    curl -sS --data-binary @../request https://github.com/o/r.git/git-receive-pack
}; none=0000000000000000000000000000000000000000"#;

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn dropping_anothers_commit_asks_and_an_approval_lets_that_push_through() {
    let scene = Scene::new(POLICY).with_clone();
    scene.on_github(THEIRS);
    scene.in_clone("commit n.txt new").ok();

    let asked = scene.in_clone("git push -f origin HEAD:side").fails();
    let asked = asked
        .says("[remote rejected]")
        .says("git.push.force")
        .says("\"theirs\" by Operator")
        .says("instead:");
    assert_eq!(scene.writes(), [""; 0]);

    approve(&scene.world, &asked.both(), "");
    scene.in_clone("git push -f origin HEAD:side").ok();
    assert_eq!(scene.on_github("git log -1 --format=%s side"), "n.txt");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_force_that_loses_nothing_or_only_the_agents_own_commits_runs() {
    let scene = Scene::new(POLICY).with_clone();

    scene
        .in_clone("commit n.txt new; git push -f origin main")
        .ok();
    scene
        .in_clone("git switch -qc topic; commit t.txt t; git push origin topic")
        .ok();
    scene
        .in_clone("git reset -q --hard HEAD~1; commit u.txt u; git push -f origin topic")
        .ok();

    assert_eq!(
        scene.on_github("git log --format=%s topic"),
        "u.txt\nn.txt\nfirst"
    );
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_rewind_of_the_default_branch_is_refused_though_it_sends_no_object() {
    let scene = Scene::new("  policy: {destructive: allow}\n").with_clone();
    scene
        .in_clone("commit n.txt new; git push -q origin main main:trunk")
        .ok();
    scene.on_github("git symbolic-ref HEAD refs/heads/trunk");
    scene.github.take();

    for refspec in [
        "+HEAD~1:main",
        "+HEAD~1:trunk",
        ":trunk",
        "HEAD:refs/heads/harmless :main",
    ] {
        let refused = scene.in_clone(&format!("git push origin {refspec}"));
        refused.fails().says("git.push.protected-branch");
    }
    assert_eq!(scene.writes(), [""; 0]);
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn the_stricter_of_force_and_lease_decides() {
    let scene = Scene::new(
        "  policy: {destructive: allow}\ngit: {policy: {rules: {git.push.force: deny}}}",
    )
    .with_clone();
    scene.on_github(THEIRS);

    let refused = scene.in_clone("git fetch -q; git push --force-with-lease origin HEAD:side");

    refused.fails().says("(git.push.force)");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn new_commits_tags_names_and_options_are_searched_and_nothing_of_them_stays() {
    let scene = Scene::new(POLICY).with_clone();
    write(scene.work.join(".env"), "API_KEY=k9Xq2LmZ7vB4nR8tW1yC\n");
    scene.on_github("git config receive.advertisePushOptions true");

    for (script, rule) in [
        (
            format!("commit k {AGENT_TOKEN}; git rm -q k; git commit -qm gone; git push"),
            "secret.credential",
        ),
        (
            format!("commit k '{PRIVATE_KEY}'; git push"),
            "secret.suspected",
        ),
        (
            "commit k k9Xq2LmZ7vB4nR8tW1yC; git push".to_owned(),
            "secret.exposed",
        ),
        (
            format!("git tag -am {AGENT_TOKEN} v1; git push origin v1"),
            "secret.credential",
        ),
        (
            format!("commit k k; git push -o {AGENT_TOKEN}"),
            "secret.credential",
        ),
        (
            "git push origin HEAD:k9Xq2LmZ7vB4nR8tW1yC".to_owned(),
            "secret.exposed",
        ),
    ] {
        let refused = scene.in_clone(&format!("git reset -q --hard origin/main; {script}"));
        refused.fails().says(rule).hides(AGENT_TOKEN);
    }

    assert_eq!(scene.writes(), [""; 0]);
    let objects = "for d in gateway/mirrors/*; do git --git-dir=$d cat-file --batch-all-objects --batch; done";
    assert!(
        !scene
            .world
            .sh(&scene.world.state, objects)
            .contains(AGENT_TOKEN)
    );
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_key_that_github_has_already_stops_no_edit_of_its_file() {
    let (world, github, work) = operators_machine("");
    write(work.join("fixture.pem"), PRIVATE_KEY);
    let remote = github.repositories.join("o/r.git");
    world.sh(
        &work,
        &format!(
            "git add .; git commit -qm key; git push -q {} main",
            remote.display()
        ),
    );
    let scene = Scene::on((world, github, work), "").with_clone();

    scene
        .in_clone("echo more >>fixture.pem; git commit -qam more; git push")
        .ok();
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn first_shallow_and_large_pushes_arrive_whole() {
    let scene = Scene::new("").with_clone();
    scene
        .world
        .real_git(&scene.github.repositories, "init -q --bare o/empty.git");

    // Past a megabyte, git first probes and then sends in chunks.
    let large =
        "head -c 3000000 /dev/urandom >large; git add large; git commit -qm large; git push -q";
    scene
        .in_clone(&format!(
            "{large}; git push -q https://github.com/o/empty.git main"
        ))
        .ok();
    scene
        .sh("rm -rf r; git clone -q --depth 1 https://github.com/o/r.git")
        .ok();
    scene
        .in_clone("echo x >>large; git commit -qam thin; git push -q")
        .ok();

    assert_eq!(
        scene.on_github("git fsck; git log --format=%s main"),
        "thin\nlarge\nfirst"
    );
    assert_eq!(
        scene.on_github("git --git-dir=../empty.git log --format=%s main"),
        "large\nfirst"
    );
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_push_outside_the_scope_is_refused_and_its_repository_is_not_copied() {
    let scene = Scene::new("  repositories: [o/r]\n").with_clone();

    for name in ["public/r", "o/missing"] {
        let refused = scene.in_clone(&format!("git push https://github.com/{name}.git HEAD:x"));
        refused.fails().says("scope.repository");
    }
    assert!(!scene.world.state.join("gateway/mirrors").exists());
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn a_command_that_names_a_wrong_old_tip_is_not_sent() {
    let scene = Scene::new("  policy: {destructive: allow}\n").with_clone();
    scene.on_github(THEIRS);

    for old in ["$none", "$(git rev-parse HEAD)"] {
        let answer = scene.in_clone(&format!(
            "{POST}; post {old} $none refs/heads/side </dev/null"
        ));
        answer
            .says("ng refs/heads/side")
            .says("not where this push expects");
    }
    assert_eq!(scene.writes(), [""; 0]);
}

#[test]
#[ignore = "needs gh curl ip setpriv socat unshare"]
fn github_gets_only_the_objects_that_were_searched() {
    let scene = Scene::new("").with_clone();
    let stray = scene
        .in_clone("commit n.txt new; echo stray | git hash-object -w --stdin")
        .ok();
    let stray = stray.text();
    let push = |objects: &str| {
        let pack = format!("{{ {objects}; }} | git pack-objects -q --stdout");
        scene.in_clone(&format!(
            "{POST}; {pack} | post $none $(git rev-parse HEAD) refs/heads/x"
        ))
    };

    push("git rev-parse HEAD").says("ng refs/heads/x");
    scene
        .in_clone(&format!(
            "{POST}; echo PACK | post $none $(git rev-parse HEAD) refs/heads/x"
        ))
        .says("ng refs/heads/x");
    assert_eq!(scene.writes(), [""; 0]);

    push(&format!("git rev-list --objects HEAD; echo {stray}")).says("ok refs/heads/x");
    assert_eq!(
        scene.on_github(&format!("git cat-file -e {stray} || echo absent")),
        "absent"
    );
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn pushes_at_once_all_arrive() {
    let scene = Scene::new("").with_clone();

    let each = "git push -q origin $(git commit-tree -p HEAD -m $n HEAD^{tree}):refs/heads/b$n";
    let output = scene.in_clone(&format!("for n in $(seq 8); do {each} & done; wait"));

    assert_eq!(output.ok().both(), "");
    assert_eq!(
        scene.on_github("git branch --list 'b*' | wc -l").trim(),
        "8"
    );
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_merged_pull_request_and_a_new_tag_ask_as_beside_a_shim() {
    let scene = Scene::on(newcomer(), "--as-me --preset contributor").with_clone();
    scene
        .in_clone("git switch -qc topic; commit t.txt t; git push origin topic")
        .ok();
    let head = json!({"ref": "topic", "sha": scene.on_github("git rev-parse topic")});
    let merged = json!([{"number": 7, "state": "closed", "merged_at": "2027-01-01T00:00:00Z", "head": head}]);
    scene.github.answer("/pulls?head=o%3Atopic", 200, merged);

    scene
        .in_clone("commit u.txt u; git push origin topic")
        .fails()
        .says("git.push.merged")
        .says("#7");
    scene
        .in_clone("git tag v1; git push origin v1")
        .fails()
        .says("git.push.tag");
    scene
        .in_clone("git push origin HEAD:main")
        .fails()
        .says("git.push.to-protected");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_push_leaves_a_receipt_and_what_it_drops_is_kept() {
    let scene = Scene::new("  policy: {destructive: allow}\n").with_clone();
    let theirs = scene.on_github(&format!("{THEIRS}; git rev-parse side"));

    scene
        .in_clone("commit n.txt new; git push -f origin HEAD:side")
        .ok();

    let entry = &scene.world.list("log")[0];
    let moved = &entry["receipt"]["refs"][0];
    assert_eq!(
        (&moved["repository"], &moved["name"]),
        (&json!("o/r"), &json!("refs/heads/side"))
    );
    assert_eq!(
        (&moved["old"], &moved["new"]),
        (
            &json!(theirs),
            &json!(scene.on_github("git rev-parse side"))
        )
    );
    assert!(entry["snapshot"].is_string(), "{entry}");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn under_as_me_only_what_the_gateway_has_seen_written_is_the_agents() {
    let scene = Scene::on(newcomer(), "--as-me").with_clone();
    let theirs = scene.on_github(&format!("{THEIRS}; git rev-parse side"));
    // A host's sandbox can write there.
    write(
        scene.world.state.join("runtime/commits/1"),
        format!("{theirs} 0 99999999999\n"),
    );
    let replace = "git reset -q --hard origin/main; commit u.txt u; git push -f origin HEAD:topic";

    scene
        .in_clone("commit t.txt t; git push origin HEAD:refs/heads/topic")
        .ok();
    scene.in_clone(replace).ok();
    scene
        .in_clone("git push -f origin HEAD:side")
        .fails()
        .says("git.push.force");

    let earlier = "GIT_AUTHOR_DATE=2020-01-01T00:00:00 git commit -q --allow-empty -m earlier";
    scene
        .in_clone(&format!("{earlier}; git push origin HEAD:topic"))
        .ok();
    scene
        .in_clone(replace)
        .fails()
        .says("\"earlier\" by Operator");
}

#[test]
#[ignore = "needs gh ip setpriv socat unshare"]
fn a_branch_is_protected_as_soon_as_it_is_the_default() {
    let scene = Scene::new("git: {policy: {rules: {git.push.to-protected: deny}}}").with_clone();
    scene.world.real_git(
        &scene.github.repositories,
        "init -q --bare -b trunk o/empty.git",
    );
    let push = |name: &str| {
        scene.in_clone(&format!("commit n.txt $(git rev-parse HEAD); git push https://github.com/o/{name}.git HEAD:refs/heads/trunk"))
    };

    push("r").ok();
    push("empty").ok();
    scene.on_github("git symbolic-ref HEAD refs/heads/trunk");

    for name in ["r", "empty"] {
        push(name).fails().says("git.push.to-protected");
    }
}
