//! What a verdict lets through because it is saved does come back.

use crate::support::snapshots::Desk;
use crate::support::*;

/// Runs `line` in a session as a host would: only if the hook lets it through.
fn as_a_host(line: &str) -> String {
    let event = serde_json::json!({
        "hook_event_name": "PreToolUse",
        "tool_name": "Bash",
        "tool_input": {"command": line},
    });
    format!(
        "agent-system hook claude >~/answer <<'END'\n{event}\nEND
        if grep -E '\"(deny|ask)\"' ~/answer; then exit 9; fi
        {line}"
    )
}

#[test]
fn a_named_file_outside_every_work_tree_comes_back() {
    for line in [
        "rm ~/notes/one",
        "rm -f ~/notes/*",
        "for f in ~/notes/*; do rm \"$f\"; done",
        "cp a.txt ~/notes/one",
        "echo x >~/notes/one",
        "mv ~/notes gone && rm -rf gone",
    ] {
        let world = World::new();
        let work = world.repository("work");
        write(work.join("a.txt"), "a");
        write(world.home.join("notes/one"), "mine");

        let script = format!("{}\nagent-system undo", as_a_host(line));
        let ran = world.session(&work, "", &script).finish();

        assert!(ran.status.success(), "{line}: {}", ran.both());
        assert_eq!(read(world.home.join("notes/one")), "mine", "{line}");
    }
}

#[test]
fn a_starting_directory_is_never_temporary() {
    let world = World::new();
    let start = tempfile::tempdir().unwrap();
    write(start.path().join("src/one"), "mine");

    let script = format!("{}\nagent-system undo", as_a_host("rm -rf src"));
    world.session(start.path(), "", &script).finish().ok();

    assert_eq!(read(start.path().join("src/one")), "mine");
}

#[test]
fn a_delete_inside_a_work_tree_runs_and_comes_back_with_the_history() {
    for (line, repository) in [
        ("find . -type f | grep -v README | xargs rm -f", "."),
        ("rm -rf vendor", "vendor/lib"),
    ] {
        let world = World::new();
        let work = world.repository("work");
        world.sh(
            &work,
            "git clone -q . vendor/lib; git -C vendor/lib commit -q --allow-empty -m unpushed; echo mine >new.txt",
        );
        let log = format!("-C {repository} log --format=%H");
        let before = world.real_git(&work, &log);

        let script = format!("{}\nagent-system undo", as_a_host(line));
        let ran = world.session(&work, "", &script).finish();

        assert!(ran.status.success(), "{line}: {}", ran.both());
        assert_eq!(world.real_git(&work, &log), before, "{line}");
        assert_eq!(read(work.join("new.txt")), "mine\n", "{line}");
    }
}

#[test]
fn a_tag_that_a_configured_refspec_prunes_comes_back() {
    let desk = Desk::new(
        "git clone -q --bare . ../remote.git; git remote add fork ../remote.git; git tag local
        git config --add remote.fork.fetch '+refs/tags/*:refs/tags/*'",
    );
    let manifest = format!("{BOT}git: {{policy: {{recoverable: allow}}}}");
    desk.world.install(&desk.work, &manifest);

    desk.git("remote prune fork").ok();
    assert_eq!(desk.sh("git tag"), "");
    desk.undo("").ok();

    assert_eq!(desk.sh("git tag"), "local");
}

#[test]
fn a_refusal_names_only_the_files_that_a_pathspec_reaches() {
    let world = World::new();
    let work = world.workspace("");
    world.sh(
        &work,
        "mkdir src; echo 1 | tee src/in.txt >out.txt; git add src out.txt; git commit -qm more
        echo 2 | tee src/in.txt out.txt >src/new.txt",
    );

    for line in ["git restore src/in.txt", "git checkout -- src/"] {
        let refused = world.shim(&work, line).finish().code(77);
        refused.says("src/in.txt").hides("out.txt").hides("new.txt");
    }
}

#[test]
fn a_file_of_the_git_directory_comes_back() {
    for file in [".git/hooks/mine", ".git/config"] {
        let world = World::new();
        let work = world.repository("work");
        write(work.join(".git/hooks/mine"), "mine");
        let before = read(work.join(file));

        let script = format!("{}\nagent-system undo", as_a_host(&format!("rm {file}")));
        world.session(&work, "", &script).finish().ok();

        assert_eq!(read(work.join(file)), before);
    }
}
