//! Whose name and whose signature a commit has.

use std::path::{Path, PathBuf};

use crate::support::*;

fn people(world: &World, folder: &Path) -> String {
    world.real_git(folder, "log -1 --format='%an %ae, %cn %ce'")
}

const ALL_BY_BOT: &str = "Bot bot@example.com, Bot bot@example.com";

/// A workspace where the environment, the repository and the operator's configuration each name someone else. Its
/// worktree `linked` is one commit ahead.
fn contested_workspace() -> (World, PathBuf) {
    let mut world = World::new();
    world.set("GIT_AUTHOR_NAME", "Operator");
    let work = world.workspace("");
    world.sh(
        &work,
        "git config user.email local@example.com
        git worktree add -q ../linked; git -C ../linked commit -q --allow-empty -m ahead
        git config --global commit.gpgSign true",
    );
    (world, work)
}

#[test]
fn in_the_workspace_and_its_worktrees_the_agent_is_author_and_committer() {
    let (world, work) = contested_workspace();

    for folder in [&work, &world.root.join("linked")] {
        world
            .shim(folder, "git -c user.name=Other commit --allow-empty -m x")
            .finish()
            .ok();
        assert_eq!(people(&world, folder), ALL_BY_BOT);
    }
}

#[test]
fn a_merge_is_the_agents() {
    let (world, work) = contested_workspace();

    world.shim(&work, "git merge --no-ff linked").finish().ok();

    assert_eq!(people(&world, &work), ALL_BY_BOT);
}

#[test]
fn the_configuration_shows_the_agents_email() {
    let (world, work) = contested_workspace();

    let shown = world.shim(&work, "git config user.email").finish();

    assert_eq!(shown.text(), "bot@example.com");
}

#[test]
fn a_sign_off_is_the_agents() {
    let (world, work) = contested_workspace();

    let patch = world
        .shim(&work, "git format-patch --always --stdout -s -1 linked")
        .finish();

    patch.ok().says("Signed-off-by: Bot <bot@");
}

#[test]
fn a_signature_needs_a_key_of_the_agents() {
    let (world, work) = contested_workspace();

    let commit = world
        .shim(&work, "git commit -S --allow-empty -m x")
        .finish();

    commit.code(78).says("no signing key");
}

#[test]
fn the_operators_global_configuration_is_not_written() {
    let (world, work) = contested_workspace();
    let global = read(world.home.join(".gitconfig"));

    world
        .session(
            &work,
            "",
            "git commit --allow-empty -m x; git merge --no-ff linked",
        )
        .finish()
        .ok();
    world
        .shim(&work, "git config --global user.name X")
        .finish()
        .code(77)
        .says("git.config.global");

    assert_eq!(read(world.home.join(".gitconfig")), global);
}

#[test]
fn gits_name_comes_first_and_the_email_is_the_logins_noreply_address() {
    let (world, work) = contested_workspace();
    world.install(
        &work,
        "schema-version: 1\nagent: {id: bot, name: Bot}\ngithub: {username: the-bot}\ngit: {name: \"It's $(me) too\"}",
    );

    world
        .shim(&work, "git commit --allow-empty -m x")
        .finish()
        .ok();

    assert_eq!(
        world.real_git(&work, "log -1 --format='%cn %ce'"),
        "It's $(me) too the-bot@users.noreply.github.com"
    );
}

#[test]
fn elsewhere_the_commands_and_the_repositorys_identity_are_respected() {
    let mut world = World::new();
    world.set("GIT_COMMITTER_NAME", "Operator");
    let (work, other) = (world.workspace(""), world.repository("other"));
    world.real_git(&other, "config --global author.name Operator");
    for (before, expected) in [
        ("git", "Bot bot@example.com, Bot bot@example.com"),
        (
            "git -c user.name=Suite -c user.email=s@x",
            "Suite s@x, Suite s@x",
        ),
        (
            "GIT_AUTHOR_NAME=Env GIT_AUTHOR_EMAIL=e@x git",
            "Env e@x, Bot bot@example.com",
        ),
        (
            "export HOME=$(mktemp -d); git config --global user.name Scratch; git config --global user.email s@x; git",
            "Scratch s@x, Scratch s@x",
        ),
        (
            "printf '[include]\\npath=~/.gitconfig' >../including; GIT_CONFIG_GLOBAL=$PWD/../including git",
            "Bot bot@example.com, Bot bot@example.com",
        ),
        (
            "ln -s $HOME ../link; HOME=$PWD/../link git",
            "Bot bot@example.com, Bot bot@example.com",
        ),
        (
            "git config user.name Local; git config user.email l@x; git",
            "Local l@x, Local l@x",
        ),
    ] {
        world
            .session(
                &work,
                "--approvals full",
                &format!("cd ../other; {before} commit --allow-empty -m x"),
            )
            .finish()
            .ok();
        assert_eq!(people(&world, &other), expected);
    }
}

/// A repository with no identity of its own and no manifest. Its branches `ahead` and `aside` each add a commit to `main`.
struct Nameless {
    world: World,
    work: PathBuf,
}

impl Nameless {
    fn new() -> Self {
        let world = World::new();
        let work = world.repository("work");
        world.sh(
            &work,
            "git switch -qc ahead; git commit -q --allow-empty -m ahead
            git switch -qc aside main; git commit -q --allow-empty -m aside; git switch -q main",
        );
        Self { world, work }
    }

    fn run(&self, script: &str) -> Finished {
        self.world.session(&self.work, "", script).finish()
    }
}

#[test]
fn with_no_identity_nothing_is_committed() {
    let nameless = Nameless::new();
    nameless.world.real_git(&nameless.work, "switch -q ahead");

    nameless
        .run("git commit --allow-empty -m x")
        .code(78)
        .says("git config user.name");
    nameless.run("git tag -m x v1").code(78);
    nameless
        .run("git merge aside")
        .fails()
        .says("declare agent.name");
    nameless.run("git rebase aside").code(78);
}

#[test]
fn with_no_identity_what_names_no_author_still_runs() {
    let script = "echo x >a.txt; git stash; git merge ahead; git tag light; git rebase HEAD^";

    Nameless::new().run(script).ok();
}

#[test]
fn with_no_identity_the_operators_is_not_shown() {
    Nameless::new()
        .run("git config user.name")
        .code(1)
        .hides("Operator");
}

#[test]
fn with_no_identity_a_patch_has_the_operators_settings_but_not_their_sign_off() {
    let nameless = Nameless::new();
    nameless
        .world
        .real_git(&nameless.work, "config --global format.subjectPrefix MINE");

    nameless
        .run("git format-patch --always --stdout -1 aside")
        .ok()
        .says("[MINE]");
    nameless
        .run("git format-patch --always --stdout -s -1 aside")
        .fails()
        .hides("Signed-off-by");
}

#[test]
fn a_repositorys_identity_counts_only_once_it_is_whole() {
    let nameless = Nameless::new();
    let Nameless { world, work } = &nameless;

    world.real_git(work, "config user.name Half");
    nameless
        .run("git commit --allow-empty -m x")
        .code(78)
        .says("no author email");
    world.real_git(work, "config user.email whole@x");
    nameless.run("git commit --allow-empty -m x").ok();

    assert_eq!(
        people(&nameless.world, &nameless.work),
        "Half whole@x, Half whole@x"
    );
}

#[test]
fn the_repository_does_not_complete_half_of_a_declared_identity() {
    let nameless = Nameless::new();
    let Nameless { world, work } = &nameless;
    world.sh(
        work,
        "git config user.name Half; git config user.email whole@x",
    );
    world.install(work, "schema-version: 1\nagent: {id: bot, name: Bot}");

    nameless
        .run("git commit --allow-empty -m x")
        .code(78)
        .says("no author email");
}

/// The key is in `~/key`, and in `SSH_KEY` as Windows would paste it.
fn with_ssh_key() -> (World, PathBuf) {
    let mut world = World::new();
    world.sh(
        &world.home,
        "ssh-keygen -q -t ed25519 -N '' -f key; echo \"bot@example.com $(cat key.pub)\" >signers",
    );
    world.set(
        "SSH_KEY",
        read(world.home.join("key"))
            .trim_end()
            .replace('\n', "\r\n"),
    );
    let work = world.repository("work");
    (world, work)
}

#[test]
#[ignore = "needs ssh-keygen"]
fn an_ssh_key_signs_commits_and_annotated_tags_and_does_not_stay_on_disk() {
    let (world, work) = with_ssh_key();
    for (number, source) in ["key: SSH_KEY", "path: ~/key"].into_iter().enumerate() {
        world.install(
            &work,
            &format!("{BOT}git: {{signing: {{{source}, allowed-signers-file: ~/signers}}}}"),
        );
        let script = format!(
            "git commit --allow-empty -m x; git tag -m x v{number}; git tag light{number}; git verify-commit HEAD; git verify-tag v{number}"
        );
        world
            .session(&work, "", &script)
            .finish()
            .ok()
            .says("Good \"git\" signature for bot@example.com");
        world.real_git(
            &work,
            "-c gpg.ssh.allowedSignersFile=~/signers verify-commit HEAD",
        );
        assert_eq!(
            world.real_git(&work, &format!("cat-file -t light{number}")),
            "commit"
        );
        assert!(files_below(&world.root.join("tmp")).is_empty());
        world.assert_not_stored("PRIVATE KEY");
    }
}

/// The shim cannot clean up then, and its janitor does.
#[test]
#[ignore = "needs ssh-keygen"]
fn an_ssh_key_does_not_stay_on_disk_when_the_shim_is_killed() {
    let (world, work) = with_ssh_key();
    world.install(&work, &format!("{BOT}git: {{signing: {{key: SSH_KEY}}}}"));
    script(
        work.join(".git/hooks/pre-commit"),
        "ls $TMPDIR/agent-system-*/.tmp* && kill -KILL $(ps -o ppid= -p $PPID); exit 1",
    );
    assert_eq!(
        world
            .shim(&work, "git commit --allow-empty -m x")
            .finish()
            .status
            .code(),
        None
    );
    eventually(|| files_below(&world.root.join("tmp")).is_empty());
}

#[test]
#[ignore = "needs gpg and gpgsm"]
fn openpgp_and_x509_keys_sign() {
    let world = World::new();
    let work = world.repository("work");
    world.sh(
        &world.home,
        r#"gpg -q --batch --passphrase '' --quick-generate-key 'Bot <bot@example.com>' ed25519
        printf 'Key-Type: RSA\nKey-Length: 2048\nKey-Usage: sign\nSerial: random\nName-DN: CN=Bot\nName-Email: bot@example.com\n' >request
        echo | gpgsm -q --batch --pinentry-mode loopback --passphrase-fd 0 --generate-key request | gpgsm -q --import
        echo "$(gpgsm --list-keys --with-colons | awk -F: '/^fpr/ {print $10; exit}') S relax" >.gnupg/trustlist.txt
        echo disable-crl-checks >.gnupg/gpgsm.conf; gpgconf --reload gpg-agent"#,
    );
    for (format, armour) in [("openpgp", "PGP SIGNATURE"), ("x509", "SIGNED MESSAGE")] {
        world.install(
            &work,
            &format!("{BOT}git: {{signing: {{path: bot@example.com, format: {format}}}}}"),
        );
        world
            .shim(&work, "git commit --allow-empty -m x")
            .finish()
            .ok();
        assert!(
            world
                .real_git(&work, "cat-file commit HEAD")
                .contains(armour)
        );
        world.real_git(&work, "verify-commit HEAD");
    }
    world.sh(&world.home, "gpgconf --kill all");
}

#[test]
fn no_hook_sees_the_operators_identity_in_any_repository() {
    let world = World::new();
    let (work, other) = (world.repository("work"), world.repository("other"));
    world.sh(
        &work,
        "git config user.name Local; git config user.email local@x; git config --global commit.gpgSign true",
    );
    let hook = "unset GIT_DIR; cd ../other; git var GIT_AUTHOR_IDENT >>seen; git config commit.gpgSign >>seen";
    script(work.join(".git/hooks/reference-transaction"), hook);
    for line in [
        "git branch one",
        "git fetch . one:two",
        "echo edit >a.txt; git stash",
    ] {
        write(other.join("seen"), "");
        world.session(&work, "", line).finish().ok();
        let seen = read(other.join("seen"));
        assert!(
            seen.starts_with("Local <local@x>") && !seen.contains("true"),
            "{line}: {seen}"
        );
    }
}
