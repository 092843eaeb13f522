//! In a session, what goes past the shim gets nothing of the operator's.

use crate::support::*;

/// `$GIT` and `$GH` are the real tools' paths.
fn by_path(world: &World, work: &std::path::Path, script: &str) -> Finished {
    let mut session = world.session(work, "", script);
    session
        .env("GIT", real_git())
        .env("GH", world.bin.join("gh"))
        .finish()
}

#[track_caller]
fn assert_nobody(github: &GitHub) {
    let requests = github.take();
    assert!(
        requests.iter().all(|it| it.login.is_none()),
        "{requests:#?}"
    );
}

#[test]
#[ignore = "needs gh"]
fn gh_by_its_path_is_told_to_use_its_name() {
    let (mut world, github, work) = operators_machine("");
    world.set("GITHUB_TOKEN", OPERATOR_TOKEN);

    by_path(&world, &work, "$GH api user")
        .fails()
        .says("call gh by name");
    by_path(&world, &work, "$GH auth token").hides(OPERATOR_TOKEN);
    assert_nobody(&github);
}

#[test]
#[ignore = "needs gh"]
fn git_by_its_path_gets_no_credential_over_https_or_ssh() {
    let (world, github, work) = operators_machine("");

    for remote in [
        "origin",
        "git@github.com:o/r.git",
        "ssh://git@github.com/o/r.git",
    ] {
        by_path(&world, &work, &format!("$GIT push {remote} HEAD:new"))
            .fails()
            .says("call `git` by name");
    }
    assert_nobody(&github);
}

#[test]
#[ignore = "needs gh"]
fn git_by_its_path_commits_as_no_one_in_the_workspace_and_its_worktrees() {
    let (world, _github, work) = operators_machine("");
    world.real_git(&work, "worktree add -q ../side");

    for start in [
        "",
        "cd ../side;",
        "unset $($GIT rev-parse --local-env-vars);",
    ] {
        by_path(
            &world,
            &work,
            &format!("{start} $GIT commit --allow-empty -m x"),
        )
        .fails();
    }
    assert_eq!(world.real_git(&work, "rev-list --count --all"), "1");
}

#[test]
#[ignore = "needs gh"]
fn a_script_that_clears_gits_variables_gets_neither_helper_nor_netrc() {
    let (world, github, work) = operators_machine("");
    // The manual names this as a limit: such a header outranks what is left of the fence.
    world.sh(&work, "for path in '' o o/r.git; do git config --global --unset http.https://github.com/$path.extraHeader; done");

    let script = "unset $($GIT rev-parse --local-env-vars); $GIT push origin HEAD:new";
    by_path(&world, &work, script)
        .fails()
        .says("call `git` by name");
    assert_nobody(&github);
}

#[test]
#[ignore = "needs gh and direnv"]
fn a_git_that_direnv_puts_first_cannot_push() {
    let (world, github, work) = operators_machine("");
    world.provide("direnv");
    write(
        work.join(".envrc"),
        format!("PATH_add {}", world.bin.display()),
    );
    world.sh(&work, "direnv allow");

    by_path(&world, &work, "direnv exec . git push -f origin HEAD:main").fails();
    assert_nobody(&github);
}

#[test]
#[ignore = "needs gh"]
fn an_anonymous_fetch_still_works() {
    let (world, github, work) = operators_machine("");

    by_path(
        &world,
        &work,
        "$GIT clone -q https://github.com/public/r.git ../clone",
    )
    .ok();
    assert_nobody(&github);
}

#[test]
#[ignore = "needs gh"]
fn another_host_is_left_as_the_operator_has_it() {
    let (world, github, work) = operators_machine("");

    by_path(
        &world,
        &work,
        "$GIT ls-remote https://other.example/o/r.git",
    )
    .ok();
    github.assert_only("operator");
}

#[test]
fn a_test_suite_that_moves_home_has_its_own_identity() {
    let world = World::new();
    let work = world.workspace("");

    let script = "export HOME=$(mktemp -d); cd $HOME; $GIT config --global user.name Suite; $GIT config --global user.email s@example.com
        $GIT init -q r; cd r; $GIT commit -q --allow-empty -m x; $GIT log --format=%an";
    assert_eq!(by_path(&world, &work, script).ok().text(), "Suite");
}

#[test]
#[ignore = "needs gh"]
fn a_hook_that_clears_gits_variables_still_commits_and_pushes_as_the_agent() {
    let (world, github, work) = operators_machine("");
    let other = world.repository("other");
    let body = format!(
        "unset $(git rev-parse --local-env-vars); cd {}; git commit -q --allow-empty -m hooked; git push -q https://github.com/o/r.git HEAD:refs/heads/hooked",
        other.display()
    );
    script(work.join(".git/hooks/pre-commit"), &body);

    world
        .session(&work, "", "git commit --allow-empty -m x")
        .finish()
        .ok();

    assert_eq!(
        world.real_git(&other, "log -1 --format='%an %s'"),
        "Bot hooked"
    );
    github.assert_only("bot");
}

#[test]
#[ignore = "needs gh"]
fn a_hook_that_the_operator_includes_by_directory_runs_beside_their_netrc() {
    let (world, github, _) = operators_machine("");
    let work = world.home.join("projects/app");
    world.real_git(&world.root, &format!("clone -q work {}", work.display()));
    script(world.home.join("hooks/pre-push"), "echo the hook ran");
    write(world.home.join("included"), "[core]\nhooksPath = ~/hooks\n");
    world.real_git(
        &work,
        "config --global 'includeIf.gitdir:~/projects/.path' '~/included'",
    );

    let push = "git push -q https://github.com/o/r.git HEAD:refs/heads/new";
    world
        .session(&work, "--agent bot", push)
        .finish()
        .ok()
        .says("the hook ran");
    github.assert_only("bot");
}

#[test]
#[ignore = "needs git-absorb"]
fn an_extension_with_a_git_library_of_its_own_commits_as_the_agent() {
    let world = World::new();
    world.provide("git-absorb");
    let work = world.workspace("git: {extensions: {absorb: allow}}");

    let script = "seq 9 >n.txt; git add n.txt; git commit -qm numbers; seq 8 >n.txt; git add n.txt; git absorb --base HEAD~";
    world.session(&work, "", script).finish().ok();

    assert_eq!(
        world.real_git(&work, "log -1 --format='%an %cn %s'"),
        "Bot Bot fixup! numbers"
    );
}

#[test]
#[ignore = "needs git-absorb"]
fn such_an_extension_is_refused_where_it_would_take_the_repositorys_author() {
    let world = World::new();
    world.provide("git-absorb");
    let work = world.workspace("git: {extensions: {absorb: allow}}");
    world.real_git(&work, "config user.email operator@example.com");

    world
        .shim(&work, "git absorb --force")
        .finish()
        .code(78)
        .says("the repository's own user.email");
}

#[test]
#[ignore = "needs gh and zsh"]
fn a_start_up_file_cannot_swap_in_the_operators_token() {
    let (mut world, github) = World::with_github();
    let work = world.repository("work");
    world.set("GH_TOKEN", AGENT_TOKEN);
    let in_zsh = || world.cli(&work, "run -- zsh -c 'gh api user'").finish();

    in_zsh().ok();
    github.assert_only("bot");

    let export = format!("export GH_TOKEN={OPERATOR_TOKEN}");
    write(world.home.join(".zshenv"), export);
    in_zsh().ok();
    github.assert_only("bot");

    world
        .cli(&work, "run -- zsh -c '. ~/.zshenv; gh api user'")
        .finish()
        .code(77)
        .says("another token")
        .hides(OPERATOR_TOKEN);
    assert!(github.take().is_empty());
}

#[test]
#[ignore = "needs gh and zsh"]
fn a_start_up_file_brings_back_neither_the_operators_name_nor_their_gh_login() {
    let (mut world, github) = World::with_github();
    let work = world.repository("work");
    world.log_operator_in("github.com");

    let gh_directory = world.home.join(".config/gh").display().to_string();
    let mut exports = String::new();
    for (name, value) in [
        ("GH_CONFIG_DIR", gh_directory.as_str()),
        ("GIT_AUTHOR_NAME", "Pat O'Neil"),
        ("GIT_AUTHOR_EMAIL", "pat@example.com"),
    ] {
        world.set(name, value);
        exports += &format!("export {name}=\"{value}\"\n");
    }
    for file in [".zshenv", ".bash_profile"] {
        write(world.home.join(file), &exports);
    }

    let gh = world.bin.join("gh");
    let script = format!(
        "echo \"[$GIT_AUTHOR_NAME$GIT_AUTHOR_EMAIL]\"; {} api user",
        gh.display()
    );
    for shell in ["zsh -c", "bash -lc"] {
        let mut run = world.cli(&work, &format!("run -- {shell}"));
        run.arg(&script)
            .finish()
            .fails()
            .says("[]")
            .says("call gh by name");
    }
    assert!(github.take().is_empty());
}

#[test]
fn a_bash_hook_gets_the_author_that_git_exports() {
    let mut world = World::new();
    let work = world.repository("work");
    world.set("GIT_AUTHOR_NAME", "Pat");
    let hook = work.join(".git/hooks/commit-msg");
    write(&hook, "#!/bin/bash\necho \"by $GIT_AUTHOR_NAME\"\n");
    chmod(&hook, 0o755);

    let commit = "git commit --allow-empty -m x";
    let mut session = world.session(&work, "--name Pat --email pat@example.com", commit);
    session.finish().ok().says("by Pat");
}

#[test]
#[ignore = "needs zsh"]
fn a_zsh_script_below_git_commits_as_the_agent_whatever_zshenv_exports() {
    let mut world = World::new();
    let work = world.repository("work");
    world.set("GIT_AUTHOR_NAME", "Pat");
    write(world.home.join(".zshenv"), "export GIT_AUTHOR_NAME=Pat");

    let script = "git commit -q --allow-empty -m one
        git rebase -q -x 'zsh -c \"git commit -q --allow-empty -m two\"' HEAD~1";
    let options = "--name Bot --email bot@example.com";
    world.session(&work, options, script).finish().ok();

    assert_eq!(world.real_git(&work, "log -1 --format=%s/%an"), "two/Bot");
}
