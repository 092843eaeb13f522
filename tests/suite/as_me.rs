//! Under `--as-me`, git does what the operator's own would do in that repository.

use std::path::{Path, PathBuf};

use crate::support::*;

const COMMIT: &str = "git commit -q --allow-empty -m x";

fn as_me(world: &World, directory: &Path, script: &str) -> Finished {
    world.session(directory, "--as-me", script).finish()
}

/// An operator who is logged in, and a repository with one commit.
fn operator() -> (World, PathBuf) {
    let world = World::new();
    world.log_operator_in("github.com");
    let work = world.repository("work");
    (world, work)
}

/// The operator signs every commit with `~/mine`. `~/bots` is another key, and both can be verified.
fn signing_operator() -> (World, PathBuf) {
    let (world, work) = operator();
    world.sh(
        &world.home,
        r#"for key in mine bots; do ssh-keygen -qt ed25519 -N '' -f $key; echo "$key $(cat $key.pub)" >>signers; done
        git config --global gpg.format ssh; git config --global gpg.ssh.allowedSignersFile ~/signers
        git config --global user.signingKey '~/mine.pub'; git config --global commit.gpgSign true"#,
    );
    (world, work)
}

/// The name of the key that signed HEAD, or nothing.
fn signer(world: &World, work: &Path) -> String {
    world.real_git(work, "log -1 --format=%GS")
}

fn emails(world: &World, work: &Path) -> String {
    world.real_git(work, "log -1 --format='%ae %ce'")
}

#[test]
#[ignore = "needs ssh-keygen"]
fn whatever_makes_a_commit_or_a_tag_signs_it() {
    let (world, work) = signing_operator();
    world.sh(
        &work,
        "git config --global tag.gpgSign true; git switch -qc side; echo s >s; git add s; git commit -qm side
        git switch -q main",
    );
    script(work.join(".git/hooks/post-checkout"), COMMIT);

    for line in [
        COMMIT,
        "git commit -q --allow-empty --amend -m y",
        "git merge -q --no-ff side",
        "git -c 'alias.save=!git commit --allow-empty -m z' save",
        "git switch -q side; rm .git/hooks/post-checkout",
        "git rebase -q --force-rebase HEAD~2",
    ] {
        let before = world.real_git(&work, "rev-parse HEAD side");
        as_me(&world, &work, line).ok();
        assert_eq!(signer(&world, &work), "mine", "{line}");
        assert!(
            line.contains("rebase") || before != world.real_git(&work, "rev-parse HEAD side"),
            "{line}"
        );
    }
    as_me(&world, &work, "git tag -m x v1; git verify-tag v1").ok();
}

#[test]
#[ignore = "needs gpg"]
fn gpg_signs_with_the_key_of_the_operators_email() {
    let (world, work) = operator();
    world.sh(
        &work,
        "gpg -q --batch --passphrase '' --quick-generate-key 'Operator <operator@example.com>' ed25519
        git config commit.gpgSign true",
    );

    let signed = as_me(&world, &work, &format!("{COMMIT}; git verify-commit HEAD"));

    world.sh(&work, "gpgconf --kill all");
    signed.ok().says("Good signature");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_signing_program_signs_or_stops_the_commit() {
    let (world, work) = signing_operator();
    let vault = "test -e ~/unlocked || { echo the vault is out of reach >&2; exit 1; }; exec ssh-keygen \"$@\"";
    script(world.bin.join("vault"), vault);
    world.real_git(&work, "config --global gpg.ssh.program vault");

    as_me(&world, &work, COMMIT)
        .fails()
        .says("the vault is out of reach")
        .says("do not switch it off");
    as_me(&world, &work, "agent-system doctor")
        .says("FAIL  signing")
        .says("the vault is out of reach");
    assert_eq!(world.real_git(&work, "rev-list --count HEAD"), "1");

    write(world.home.join("unlocked"), "");
    let objects = files_below(&work.join(".git/objects"));
    for directory in [&work, &world.home] {
        as_me(&world, directory, "agent-system doctor").says("ok    signing: your own ssh key");
    }
    assert_eq!(files_below(&work.join(".git/objects")), objects);
    as_me(&world, &work, COMMIT).ok();
    assert_eq!(signer(&world, &work), "mine");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn the_banner_says_who_commits_and_whose_key_signs() {
    let (world, work) = signing_operator();

    on_terminal(world.cli(&work, "run --as-me -- true"), "")
        .ok()
        .says("Operator <operator@example.com>")
        .says("YOUR OWN ssh key")
        .hides("warning");

    write(world.home.join(".gitconfig"), "[user]\nuseConfigOnly\n");
    on_terminal(world.cli(&work, "run --as-me -- true"), "")
        .ok()
        .says("commits will fail");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn a_manifests_name_and_key_win_over_the_operators() {
    let (world, work) = signing_operator();
    let key = "git: {signing: {path: ~/bots}}";

    for (agent, email, key, expected) in [
        ("{id: bot}", "operator@example.com", key, "bots"),
        ("{id: bot, name: B, email: b@x}", "b@x", key, "bots"),
        ("{id: bot, email: b@x}", "b@x", "", "mine"),
        (
            "{id: bot, name: B}",
            "bot@users.noreply.github.com",
            "github: {username: bot}",
            "mine",
        ),
    ] {
        let manifest = format!("schema-version: 1\nagent: {agent}\n{key}");
        write(world.root.join("session.yaml"), manifest);
        for line in [COMMIT, "git commit -qS --allow-empty -m x"] {
            let options = "--as-me --manifest ../session.yaml";
            world.session(&work, options, line).finish().ok();
            assert_eq!(signer(&world, &work), expected, "{agent}");
            assert_eq!(emails(&world, &work), format!("{email} {email}"));
        }
    }
}

#[test]
#[ignore = "needs ssh-keygen"]
fn without_as_me_the_operators_key_signs_under_no_spelling() {
    let (world, work) = signing_operator();
    world.sh(&work, "git config user.name A; git config user.email a@x");
    world.sh(&world.root, "cp -R work other; cp home/mine copy");
    write(
        world.root.join("bot.yaml"),
        format!("{BOT}git: {{signing: {{path: ~/bots}}}}"),
    );

    let commit = "commit --allow-empty -m x";
    for options in ["", "--name N --email n@x", "--manifest ../bot.yaml"] {
        for line in [
            format!("git -c user.signingkey=$HOME/mine {commit} -S"),
            format!("git -c user.signingkey=../copy -c commit.gpgsign=true {commit}"),
            format!("K=$HOME/mine git --config-env user.signingKey=K {commit} -S"),
            "git -c alias.c='-c user.signingkey=../copy commit -S' c --allow-empty -m x".to_owned(),
            format!("git {commit} -S$HOME/mine"),
            format!("git -C ../other {commit} --gpg-sign=../home/mine"),
            "git tag -u ../copy -m x v1".to_owned(),
        ] {
            let refused = world.session(&work, options, &line).finish();
            refused.code(77).says("signing key");
        }
    }
    for line in [
        format!("git -c commit.gpgsign=true {commit}"),
        format!("git config user.signingkey ~/mine; git {commit} -S"),
    ] {
        let refused = world.session(&work, "", &line).finish();
        refused.code(78).says("no signing key");
    }

    script(
        work.join(".git/hooks/post-checkout"),
        &format!("git {commit} -S"),
    );
    let from_hook = world.session(&work, "", "git switch -c new").finish();
    from_hook.says("the operator's is never used");
    assert_eq!(world.real_git(&work, "rev-list --count --all"), "1");
}

#[test]
#[ignore = "needs ssh-keygen"]
fn without_as_me_a_repositorys_own_key_still_signs() {
    let (world, work) = signing_operator();
    world.sh(
        &work,
        "git config user.name A; git config user.email a@x
        git config user.signingkey ~/bots; git config commit.gpgSign true",
    );

    world.session(&work, "", COMMIT).finish().ok();

    assert_eq!(signer(&world, &work), "bots");
}

#[test]
fn each_repository_has_the_address_that_the_operator_includes_there() {
    let (world, personal) = operator();
    let job = world.repository("home/job/app");
    write(world.home.join("job.config"), "[user]\nemail = me@job\n");
    world.real_git(
        &job,
        "config --global 'includeIf.gitdir:~/job/.path' job.config",
    );
    script(job.join(".git/hooks/post-checkout"), COMMIT);

    for start in [&world.home, &personal, &job] {
        for line in [COMMIT, "git checkout -q main"] {
            let script =
                format!("cd ~/job/app; {line}; git config user.email; cd ../../../work; {COMMIT}");
            assert_eq!(as_me(&world, start, &script).ok().text(), "me@job");
            assert_eq!(emails(&world, &job), "me@job me@job");
            assert!(emails(&world, &personal).starts_with("operator@example.com"));
        }
    }
}

#[test]
fn the_operators_variables_name_the_author_as_they_do_for_their_own_git() {
    let (mut world, work) = operator();
    world.set("GIT_AUTHOR_EMAIL", "exported@x");

    as_me(&world, &work, COMMIT).ok();
    assert_eq!(emails(&world, &work), "exported@x operator@example.com");

    let named = "--as-me --name Docs --email docs@x";
    world.session(&work, named, COMMIT).finish().ok();
    assert_eq!(emails(&world, &work), "docs@x docs@x");
}

#[test]
fn an_identity_that_a_host_gives_the_agent_wins() {
    let (world, work) = operator();
    write(world.home.join("own"), "[user]\nname = A\nemail = own@x\n");
    write(
        world.home.join("including"),
        "[include]\npath = ~/.gitconfig\n[user]\nemail = including@x\n",
    );
    script(work.join(".git/hooks/pre-commit"), "true");

    for (variables, email) in [
        ("GIT_CONFIG_GLOBAL=~/own", "own@x"),
        ("GIT_CONFIG_GLOBAL=~/including", "including@x"),
        ("GIT_AUTHOR_EMAIL=v@x GIT_COMMITTER_EMAIL=v@x", "v@x"),
        (
            "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=user.email GIT_CONFIG_VALUE_0=c@x",
            "c@x",
        ),
    ] {
        as_me(&world, &work, &format!("{variables} {COMMIT}")).ok();
        assert_eq!(emails(&world, &work), format!("{email} {email}"));
    }
}

#[test]
#[ignore = "needs gh"]
fn a_call_that_brings_another_login_is_not_sent_as_the_operator() {
    let (world, github, work) = newcomer();
    let hosts = format!("github.com:\n  oauth_token: {AGENT_TOKEN}\n  user: bot\n");
    write(world.home.join("bots/hosts.yml"), hosts);
    write(world.home.join("own"), "[credential]\nhelper = store\n");

    for line in [
        "GH_TOKEN=$BOT_TOKEN gh issue comment 2 -b hi",
        "GITHUB_TOKEN=$BOT_TOKEN gh api user",
        "GH_CONFIG_DIR=~/bots gh api user",
        "GH_TOKEN=$BOT_TOKEN git push origin HEAD:new",
        "GIT_CONFIG_GLOBAL=~/own git push origin HEAD:new",
    ] {
        as_me(&world, &work, line)
            .code(77)
            .says("another token")
            .hides(AGENT_TOKEN);
    }
    assert_eq!(github.take_lines(), [""; 0]);

    // As when a shell's start-up file exports them again.
    let own =
        format!("GH_TOKEN={OPERATOR_TOKEN} gh api user; GH_CONFIG_DIR=~/.config/gh gh api user");
    as_me(&world, &work, &own).ok();
    github.assert_only("operator");
}

/// ssh knows GitHub as `github-work` too, and has the key `work` for that name and `personal` for the plain one. Every
/// connection leads to an sshd that serves the mock's repositories, and writes the name of the key to `~/seen`.
fn operator_with_ssh() -> (World, GitHub, PathBuf) {
    let (world, github, work) = newcomer();
    let setup = format!(
        r#"mkdir .ssh; cd .ssh; : >../seen
        for key in host personal work; do ssh-keygen -qt ed25519 -N '' -f $key; done
        for key in personal work; do
            echo "command=\"echo $key >>$HOME/seen; cd {repositories}; eval \$SSH_ORIGINAL_COMMAND\" $(cat $key.pub)"
        done >authorized
        printf '%s\n' "HostKey $PWD/host" "AuthorizedKeysFile $PWD/authorized" 'StrictModes no' 'UsePAM yes' >sshd_config
        [ "$(id -u)" = 0 ] && mkdir -p /run/sshd || sed -i.old /UsePAM/d sshd_config
        printf '%s\n' 'Host github-work' 'HostName github.com' "IdentityFile $PWD/work" \
            'Host *' "IdentityFile $PWD/personal" "ProxyCommand {sshd} -i -f $PWD/sshd_config" \
            "UserKnownHostsFile $PWD/known" 'StrictHostKeyChecking no' 'LogLevel error' >config"#,
        repositories = github.repositories.display(),
        sshd = tool("sshd").display(),
    );
    world.sh(&world.home, &setup);

    // ssh takes no notice of HOME, and there is no user `git` here.
    let ssh = format!(
        "exec {} -F {}/.ssh/config -l \"$(id -un)\" \"$@\"",
        tool("ssh").display(),
        world.home.display()
    );
    script(world.bin.join("ssh"), &ssh);
    world.real_git(&work, "remote set-url origin git@github-work:o/r.git");
    (world, github, work)
}

fn keys_seen(world: &World) -> String {
    world.sh(&world.home, "sort -u seen; : >seen")
}

#[test]
#[ignore = "needs gh and sshd"]
fn ssh_signs_in_with_the_key_that_the_operators_git_would_use() {
    let (world, github, work) = operator_with_ssh();
    world.sh(
        &world.home,
        "git config --global 'includeIf.gitdir:~/job/.path' job.config
        git config --file job.config core.sshCommand 'ssh -i ~/.ssh/work'",
    );

    for (line, key) in [
        ("git fetch origin; git push origin HEAD:new", "work"),
        (
            "git clone ssh://git@github.com/$R/o/r.git ../one",
            "personal",
        ),
        ("git push git@github.com:o/r.git HEAD:other", "personal"),
        ("git clone git@github.com:o/r.git ~/job/r", "work"),
        ("git -C ~/job/r push origin HEAD:third", "work"),
    ] {
        let script = format!("R={}; {line}", github.repositories.display());
        as_me(&world, &work, &script).ok();
        assert_eq!(keys_seen(&world), key, "{line}");
    }
    assert_only_pull_requests_were_read(&github);
}

#[test]
#[ignore = "needs gh and sshd"]
fn an_ssh_alias_is_github_to_the_policy_and_to_the_fence() {
    let (world, _github, work) = operator_with_ssh();
    let contributor = |line: &str| {
        let options = "--as-me --preset contributor";
        world.session(&work, options, line).finish()
    };

    contributor(&format!("{} push origin HEAD:new", real_git().display()))
        .fails()
        .says("call `git` by name");
    contributor("git push git@github-work:o/other.git HEAD:new")
        .code(75)
        .says("write to o/other");
    assert_eq!(keys_seen(&world), "");
    contributor("git push origin HEAD:new").ok();
}

#[test]
#[ignore = "needs gh and sshd"]
fn without_as_me_an_ssh_alias_is_carried_over_https_with_the_agents_token() {
    let (world, github, work) = operator_with_ssh();
    world.install(&work, BOT);
    world.real_git(
        &work,
        "config --global url.git@github-work:.insteadOf work:",
    );

    for line in [
        "git fetch origin",
        "git push origin HEAD:new",
        "git push work:o/r.git HEAD:other",
        "git clone ssh://git@github-work/o/r.git ../copy",
    ] {
        world.session(&work, "", line).finish().ok();
        github.assert_only("bot");
    }
    assert_eq!(keys_seen(&world), "");
}

#[test]
#[ignore = "needs gh and sshd"]
fn an_upstream_behind_an_ssh_alias_is_outside_the_scope() {
    let (world, github, work) = operator_with_ssh();
    world.real_git(&work, "remote set-url origin https://github.com/o/r.git");
    world.real_git(&work, "remote add upstream git@github-work:up/r.git");
    let manifest = "schema-version: 1\nagent: {id: bot}\ngithub: {repositories: [o/r]}";
    write(world.root.join("session.yaml"), manifest);

    let options = "--as-me --manifest ../session.yaml";
    let label = world.session(&work, options, "gh label create x").finish();
    label.fails().says("scope.repository").says("up/r");
    assert_eq!(github.take_lines(), [""; 0]);

    // That is where gh would have written.
    as_me(&world, &work, "gh label create x").ok();
    assert_eq!(github.take_lines(), ["POST /repos/up/r/labels"]);
}

#[test]
#[ignore = "needs gh"]
fn an_operator_with_no_ssh_has_such_urls_carried_over_https() {
    let (world, github, work) = newcomer();

    as_me(&world, &work, "git push git@github.com:o/r.git HEAD:new").ok();

    github.assert_only("operator");
}

#[test]
#[ignore = "needs gh"]
fn gh_clones_with_the_operators_protocol() {
    let (world, _github, work) = newcomer();
    let protocol = || as_me(&world, &work, "gh config get git_protocol").ok();
    assert_eq!(protocol().text(), "https");

    let hosts = world.home.join(".config/gh/hosts.yml");
    write(&hosts, read(&hosts) + "  git_protocol: ssh\n");
    assert_eq!(protocol().text(), "ssh");
}

/// The operator has pushed a commit of theirs to the branch `topic`.
fn shared_branch() -> (World, PathBuf) {
    let (world, work) = operator();
    world.sh(
        &work,
        "git clone -q --bare . ../remote.git; git remote add origin ../remote.git; git switch -qc topic
        echo theirs >theirs; git add theirs; git commit -qm theirs --date='1 hour ago'; git push -qu origin topic",
    );
    (world, work)
}

const ADD_AND_PUSH: &str = "echo more >>a.txt; git commit -qam more; git push -q";
const DROP_LAST: &str = "git reset -q --hard HEAD~; git push -q --force-with-lease";

#[test]
#[ignore = "slow"]
fn a_lease_drops_what_an_agent_made_in_any_session() {
    let (world, work) = shared_branch();

    as_me(&world, &work, &format!("{ADD_AND_PUSH}; {DROP_LAST}")).ok();

    as_me(&world, &work, ADD_AND_PUSH).ok();
    let amend =
        "echo again >>a.txt; git commit -qa --amend -m again; git push -q --force-with-lease";
    as_me(&world, &work, amend).ok();
    as_me(&world, &work, DROP_LAST).ok();
}

#[test]
#[ignore = "slow"]
fn a_lease_asks_before_it_drops_what_the_operator_made() {
    // The last plays the operator in another terminal, while the session runs.
    let meanwhile = format!(
        "env -i HOME=$HOME PATH={}:/bin sh -ec '{ADD_AND_PUSH}'",
        real_git().parent().unwrap().display()
    );
    for before in [
        "true",
        "git rebase -q --force-rebase main; git push -q --force-with-lease",
        "git reset -q --hard HEAD~; git pull -q",
        &meanwhile,
    ] {
        let (world, work) = shared_branch();
        as_me(&world, &work, &format!("{before}; echo ready; {DROP_LAST}"))
            .code(75)
            .says("ready")
            .says("that the agent did not make");
    }
}

#[test]
#[ignore = "needs gh"]
fn a_push_to_another_host_is_an_ordinary_one_with_the_operators_credential() {
    let (world, github, work) = newcomer();
    write(
        world.home.join(".git-credentials"),
        format!("https://operator:{OPERATOR_TOKEN}@other.example\n"),
    );
    world.sh(
        &work,
        "git config --global credential.helper store; git remote add lab https://other.example/o/r.git",
    );

    as_me(&world, &work, "git push lab HEAD:new").ok();
    let requests = github.assert_only("operator");
    assert!(requests.iter().all(|it| it.host == "other.example"));

    for (line, rule) in [
        ("git push -f lab HEAD:main", "protected"),
        ("git push http://github.com/o/r.git HEAD:x", "other-host"),
    ] {
        as_me(&world, &work, line).fails().says(rule);
    }
    let push = "git push lab HEAD:other";
    let without = world.session(&work, "", push).finish();
    without.code(75).says("git.push.other-host");
    write(
        world.organisation_file(),
        "deny: {rules: [git.push.other-host]}",
    );
    as_me(&world, &work, push)
        .code(77)
        .says("git.push.other-host");
    assert_only_pull_requests_were_read(&github);
}

/// No transfer went over HTTPS.
#[track_caller]
fn assert_only_pull_requests_were_read(github: &GitHub) {
    let mut lines = github.take_lines();
    lines.retain(|line| !line.starts_with("GET /repos/o/r/pulls?head="));
    assert_eq!(lines, [""; 0]);
}

/// The operator has defined aliases with their own gh.
fn operator_with_aliases() -> (World, GitHub, PathBuf) {
    let (mut world, github, work) = newcomer();
    // Their own gh would otherwise send more, in the background.
    world.set("GH_TELEMETRY", "disabled");
    world.set("GH_NO_UPDATE_NOTIFIER", "1");
    // An old gh refuses to set these two.
    let config = "version: \"1\"\naliases:\n  issue all: api repos/o/r/issues\n  again: drop\n";
    write(world.home.join(".config/gh/config.yml"), config);
    world.sh(
        &work,
        r#"gh config set editor ''
        gh alias set get 'api'; gh alias set one 'api "repos/o/r/issues/$1"'
        gh alias set drop 'repo delete o/r --yes'; gh alias set twice '!gh api "$1" && gh api "$1"'
        gh alias set show '!echo "[$GH_TOKEN]"; gh auth token'"#,
    );
    github.take();
    (world, github, work)
}

#[test]
#[ignore = "slow, and needs gh"]
fn the_operators_gh_aliases_send_what_their_own_gh_would() {
    let (world, github, work) = operator_with_aliases();

    let mut lines = vec![
        "gh get user",
        "gh one 7 -X GET -f state=all",
        "gh twice meta",
    ];
    // An old gh has no aliases below its own commands.
    world.sh(&work, "gh issue all || true");
    lines.extend((!github.take_lines().is_empty()).then_some("gh issue all"));

    for line in lines {
        world.sh(&work, line);
        let expected = github.take_lines();
        assert!(!expected.is_empty(), "{line}");

        as_me(&world, &work, line).ok();
        assert_eq!(github.take_lines(), expected, "{line}");
    }
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_gh_alias_is_judged_as_what_it_stands_for() {
    let (world, github, work) = operator_with_aliases();

    for line in ["gh drop", "gh again"] {
        as_me(&world, &work, line)
            .fails()
            .says("gh repo delete o/r");
    }
    as_me(&world, &work, "gh show")
        .code(77)
        .says("[]")
        .hides(OPERATOR_TOKEN);
    world
        .session(&work, "", "gh get user")
        .finish()
        .code(77)
        .says("gh.extension");

    for (line, is_stopped) in [("gh one $N && gh twice x", false), ("true; gh drop", true)] {
        let event = hooks::event("codex", &work, line).to_string();
        let mut hook = world.session(&work, "--as-me", "agent-system hook codex");
        let answer = hook.feed(event).ok();
        assert_eq!(answer.stdout.contains("deny"), is_stopped, "{answer:?}");
    }
    assert_eq!(github.take_lines(), [""; 0]);
}
