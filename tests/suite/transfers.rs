//! On a machine full of the operator's credentials, everything that git sends to GitHub is the agent's.

use base64::Engine;

use crate::support::*;

#[test]
#[ignore = "slow, and needs gh"]
fn every_transfer_is_the_agents() {
    let (world, github, work) = operators_machine("");
    world.real_git(&work, "ls-remote origin");
    assert_eq!(github.take()[0].login.as_deref(), Some("operator"));
    for line in [
        "git fetch origin",
        "git pull origin main",
        "git ls-remote https://github.com/o/r.git",
        "git clone https://github.com/o/r.git ../copy",
        "git push origin main:new",
        "git push git@github.com:o/r.git main:ssh",
        "git fetch ssh://org-1@github.com/o/r.git",
        "git clone https://www.github.com/o/r.git ../www",
        "git push https://www.github.com/o/r.git main:www",
        "git remote update",
        "git -c credential.helper= fetch origin",
        "git submodule add git@github.com:o/r.git sub",
        "git -c 'alias.up=!git push origin main:alias' up",
    ] {
        world.shim(&work, line).finish().ok();
        let requests = github.assert_only("bot");
        assert_eq!(
            requests[0].line() == "GET /user",
            line.contains("push"),
            "{line}"
        );
    }
    world.session(&work, "", "git commit -qm sub; git push -q origin main; git clone -q --recurse-submodules https://github.com/o/r.git ../whole").finish().ok();
    assert!(world.root.join("whole/sub/a.txt").exists());
    github.assert_only("bot");
    let home = files_below(&world.home);
    assert!(home.contains(&world.home.join(".git-credentials")));
    assert!(home.iter().all(|file| !read(file).contains(AGENT_TOKEN)));
    world.assert_not_stored(AGENT_TOKEN);
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_operators_rewrites_and_passwords_in_urls_are_undone() {
    let (world, github, work) = operators_machine("");
    for setting in [
        format!("url.https://operator:{OPERATOR_TOKEN}@github.com/.insteadOf https://github.com/"),
        "url.git@github.com:.insteadOf https://github.com/".to_owned(),
        "url.ssh://git@github.com.pushInsteadOf https://github.com".to_owned(),
        format!("remote.origin.pushurl https://operator:{OPERATOR_TOKEN}@github.com/o/r.git"),
    ] {
        world.real_git(&work, &format!("config --global {setting}"));
        world
            .session(&work, "", "git fetch origin; git push origin main")
            .finish()
            .ok()
            .hides(OPERATOR_TOKEN);
        github.assert_only("bot");
        world.real_git(
            &work,
            &format!(
                "config --global --unset {}",
                setting.split(' ').next().unwrap()
            ),
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn a_missing_or_wrong_token_never_falls_back() {
    let (world, github, work) = operators_machine("");
    let with = |token: &str, line: &str| world.shim(&work, line).env("BOT_TOKEN", token).finish();
    with("", "git clone https://github.com/public/r.git ../public").ok();
    with("", "git fetch origin").fails().says("BOT_TOKEN");
    with("", "git push origin main").code(78);
    with("ghp_revokedREVOKED", "git fetch origin").fails();
    let requests = github.take();
    assert!(!requests.is_empty() && requests.iter().all(|request| request.login.is_none()));
    with(OPERATOR_TOKEN, "git push origin main")
        .code(77)
        .says("belongs to operator");
    assert_eq!(github.take_lines(), ["GET /user"]);
}

#[test]
#[ignore = "needs gh"]
fn other_hosts_work_as_usual_and_never_get_the_token() {
    let (world, github, work) = operators_machine("");
    world.real_git(&work, "config --global --unset http.extraHeader");
    world
        .shim(&work, "git fetch https://other.example/o/r.git")
        .finish()
        .ok();
    github.assert_only("operator");
    world
        .shim(&work, "git push https://other.example/o/r.git main")
        .finish()
        .code(77)
        .says("git.push.other-host");
    world
        .shim(&work, "git fetch https://raw.github.com/o/r.git")
        .finish()
        .fails();
    let requests = github.take();
    assert!(!requests.is_empty());
    assert!(
        requests
            .iter()
            .all(|it| it.header("authorization").is_none())
    );
}

#[test]
#[ignore = "needs gh"]
fn the_token_shows_nowhere() {
    // The hook lists every process, and other tests put their token into arguments.
    let token = "ghp_onlyONLYthisTHIStestTESThasHASit0003";
    let (mut world, github, work) = operators_machine("");
    world.set("BOT_TOKEN", token);
    github.accept(token, "bot");
    let hook = "git config -l; git var -l; ps -eo args; printf 'protocol=https\\nhost=github.com\\n' | git credential fill; exit 0";
    script(work.join(".git/hooks/pre-push"), hook);
    let encoded =
        base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{token}"));
    let script = "git config -l; git var -l; GIT_TRACE=1 GIT_TRACE_CURL=1 GIT_TRACE_REDACT=0 git push origin main:new";
    world
        .session(&work, "", script)
        .finish()
        .ok()
        .says("<redacted>")
        .says("git.credential.show")
        .hides(token)
        .hides(&encoded);
    github.assert_only("bot");
}

#[test]
#[ignore = "needs gh"]
fn a_partial_clone_fetches_on_demand_as_the_agent() {
    let (world, github, work) = operators_machine("");
    world.real_git(
        &github.repositories.join("o/r.git"),
        "config uploadpack.allowFilter true",
    );
    world
        .shim(
            &work,
            "git clone -n --filter=blob:none https://github.com/o/r.git partial",
        )
        .finish()
        .ok();
    github.take();
    assert_eq!(
        world
            .shim(&work.join("partial"), "git show HEAD:a.txt")
            .finish()
            .ok()
            .text(),
        "a"
    );
    github.assert_only("bot");
    // To find renames, even `status` needs the content of b.txt.
    let partial = work.join("partial");
    world.sh(
        &partial,
        "git read-tree HEAD; git update-index --force-remove b.txt; echo c >c.txt; git add c.txt",
    );
    world.shim(&partial, "git status").finish().ok();
    github.assert_only("bot");
}

#[test]
#[ignore = "needs gh and git-lfs"]
fn lfs_works_as_the_agent_without_touching_global_config() {
    let (world, github, work) = operators_machine("");
    world.provide("git-lfs");
    let global = read(world.home.join(".gitconfig"));
    world
        .session(&work, "", "cd ..; git lfs install")
        .finish()
        .code(77)
        .says("outside a repository");
    let script = "git lfs install --skip-repo; git lfs install; git lfs track '*.bin'; echo large >x.bin; git add .; git commit -qm lfs; git push origin main; git cat-file -p HEAD:x.bin";
    world
        .session(&work, "", script)
        .finish()
        .ok()
        .says("oid sha256:");
    assert!(
        github
            .assert_only("bot")
            .iter()
            .any(|request| request.method == "PUT")
    );
    assert_eq!(read(world.home.join(".gitconfig")), global);
    world
        .session(
            &work,
            "",
            "git switch -q --detach HEAD~1; rm -r .git/lfs/objects; git switch -q main",
        )
        .finish()
        .ok();
    assert_eq!(read(work.join("x.bin")), "large\n");
    github.assert_only("bot");
}

#[test]
#[ignore = "slow, and needs gh"]
fn strict_mode_accepts_one_plain_repository_and_never_echoes_a_url() {
    let (world, github, work) = operators_machine("git: {transfers: strict}");
    world.sh(&work, "git remote add split https://github.com/o/r.git; git config remote.split.pushurl https://github.com/o/hidden; git config remote.origin.pushurl https://GitHub.com/o/r.git");
    world
        .session(&work, "", "git fetch --prune origin; git pull --no-edit origin main; git -C . push -u origin main")
        .finish()
        .ok();
    github.assert_only("bot");
    world
        .shim(&work, "gh config get git_protocol")
        .finish()
        .ok()
        .says("https");
    for line in [
        "fetch",
        "fetch --all",
        "fetch --multiple origin",
        "fetch --upload-pack=git-upload-pack origin",
        "-c a.b=c fetch origin",
        "-C . -C . fetch origin",
        "fetch --recurse-submodules origin",
        "fetch git@github.com:o/hidden",
        "fetch https://other.example/o/hidden",
        "fetch ../hidden",
        "fetch split",
        "clone https://user@github.com/o/hidden",
        "submodule update",
        "remote update",
    ] {
        world
            .shim(&work, &format!("git {line}"))
            .finish()
            .code(77)
            .says("git.transfer.strict")
            .hides("hidden");
    }
    assert!(github.take().is_empty());
}

/// Ends a helper process with the test.
struct Daemon(std::process::Child);

impl Drop for Daemon {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs sshd"]
fn github_over_ssh_sees_only_the_agents_key() {
    for host in ["github.com", SERVER_HOST, CLOUD_HOST] {
        only_the_agents_key_is_seen_by(host);
    }
}

fn only_the_agents_key_is_seen_by(host: &str) {
    let mut world = World::new();
    let (ssh, work) = (world.folder("ssh"), world.repository("work"));
    // Held until sshd starts, so that no other test is given the port.
    let reserved = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = reserved.local_addr().unwrap().port();
    let setup = format!(
        r#"git clone -q --bare ../work r.git
        for who in host agent operator stranger; do ssh-keygen -q -t ed25519 -N '' -f $who; done
        for who in agent operator; do
            echo "command=\"echo $who >>$PWD/seen; cd $PWD; eval \$SSH_ORIGINAL_COMMAND\" $(cat $who.pub)"
        done >authorized
        printf '%s\n' 'ListenAddress 127.0.0.1:{port}' "HostKey $PWD/host" "AuthorizedKeysFile $PWD/authorized" 'StrictModes no' 'PidFile none' 'UsePAM yes' >sshd_config
        printf '%s\n' 'Host {host} other.example' 'HostName 127.0.0.1' 'Host *' 'Port {port}' "IdentityFile $PWD/operator" "UserKnownHostsFile $PWD/known" 'StrictHostKeyChecking no' >config
        [ "$(id -u)" = 0 ] && mkdir -p /run/sshd || sed -i.old /UsePAM/d sshd_config"#
    );
    world.sh(&ssh, &setup);
    drop(reserved);
    let _sshd = Daemon(
        world
            .command(tool("sshd"), &ssh)
            .args(["-D", "-f", "sshd_config"])
            .spawn()
            .unwrap(),
    );
    let _agent = Daemon(
        world
            .command("ssh-agent", &ssh)
            .args(["-D", "-a", "socket"])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap(),
    );
    eventually(|| {
        std::net::TcpStream::connect(("127.0.0.1", port)).is_ok() && ssh.join("socket").exists()
    });
    world.set("SSH_AUTH_SOCK", ssh.join("socket"));
    world.set(
        "GIT_SSH_COMMAND",
        format!("ssh -F {}/config", ssh.display()),
    );
    world.set("SSH_KEY", read(ssh.join("agent")));
    let user = world.sh(&ssh, "ssh-add -q operator; id -un");
    let seen = || world.sh(&ssh, "cat seen; : >seen");
    let push = format!("git push {user}@{host}:r.git main:new");
    for keys in [
        "{path: ../ssh/agent}",
        "[{path: ../ssh/stranger}, {from-environment: SSH_KEY}]",
    ] {
        world.install(
            &work,
            &format!("{BOT}  host: {host}\ngit: {{ssh: {{private-keys: {keys}}}}}"),
        );
        world.shim(&work, &push).finish().ok();
        assert_eq!(seen(), "agent");
        assert!(files_below(&world.root.join("tmp")).is_empty());
    }
    world
        .shim(&work, &format!("git fetch {user}@other.example:r.git"))
        .finish()
        .ok();
    assert_eq!(seen(), "operator");
    world.install(
        &work,
        &format!("{BOT}  host: {host}\ngit: {{ssh: {{private-keys: {{path: ../ssh/stranger}}}}}}"),
    );
    world
        .shim(&work, &push)
        .finish()
        .fails()
        .says("Permission denied");
    assert_eq!(seen(), "");
}

#[test]
#[ignore = "needs gh"]
fn what_a_hook_commits_and_pushes_is_the_agents() {
    let (world, github, work) = operators_machine("");
    world.sh(
        &work,
        "git config --global author.name Operator; git config --global commit.gpgSign true",
    );
    let hook = "git commit -q --allow-empty -m hook && git push -q origin HEAD:refs/heads/hook";
    for (number, folder) in [".git/hooks", "../everywhere"].into_iter().enumerate() {
        script(work.join(folder).join("post-checkout"), hook);
        world
            .shim(&work, &format!("git switch -c b{number}"))
            .finish()
            .ok();
        github.assert_only("bot");
        assert_eq!(
            world.real_git(&work, &format!("log -1 --format='%an %cn %s' b{number}")),
            "Bot Bot hook"
        );
        world.sh(&work, "rm -r .git/hooks; mkdir .git/hooks; git config --global core.hooksPath $PWD/../everywhere");
    }
}

#[test]
#[ignore = "needs gh"]
fn a_clone_undoes_what_its_own_folder_would_include() {
    let (world, github, work) = operators_machine("");
    world.sh(
        &world.home,
        &format!(
            "git config --global includeIf.gitdir:{}/job/.path job.config
            git config --file job.config url.https://operator:{OPERATOR_TOKEN}@github.com/.insteadOf https://github.com/",
            world.root.display()
        ),
    );
    world
        .shim(&work, "git clone https://github.com/o/r.git ../job/copy")
        .finish()
        .ok();
    github.assert_only("bot");
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_gist_is_cloned_and_pushed_as_the_agent() {
    let (world, github, work) = operators_machine("");
    let gist = github.repositories.join("abc123.git");
    world.real_git(&work, &format!("clone -q --bare . {}", gist.display()));

    let script =
        "gh gist clone abc123 notes; cd notes; git commit -q --allow-empty -m more; git push -q";
    world.session(&work, "", script).finish().ok();

    assert!(
        github
            .assert_only("bot")
            .iter()
            .any(|it| it.host == "gist.github.com")
    );
    assert_eq!(world.real_git(&gist, "log -1 --format=%s"), "more");
}

#[test]
#[ignore = "needs gh and git-lfs"]
fn lfs_gives_up_on_a_token_that_is_rejected() {
    let (world, github, work) = operators_machine("");
    world.provide("git-lfs");
    github.answer(
        "/info/lfs/",
        401,
        serde_json::json!({"message": "Bad credentials"}),
    );

    world.shim(&work, "git lfs locks").finish().fails();

    let attempts = github
        .take_lines()
        .into_iter()
        .filter(|it| it.contains("/info/lfs/"));
    assert!((1..10).contains(&attempts.count()));
}
