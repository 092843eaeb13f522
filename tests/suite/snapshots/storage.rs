//! How much room snapshots take, and what happens where there is none.

use std::os::unix::fs::MetadataExt;

#[cfg(target_os = "linux")]
use crate::support::snapshots::ALLOWED;
use crate::support::snapshots::Desk;
use crate::support::*;

const RANDOM_100_KB: &str = "head -c 100000 /dev/urandom";

#[test]
fn snapshots_are_private() {
    let desk = Desk::new("echo staged >a.txt; git add a.txt; echo mine >a.txt");
    desk.git("reset --hard").ok();

    let files = files_below(&desk.world.state.join("snapshots"));
    assert!(files.len() > 2);
    assert!(
        files
            .iter()
            .all(|file| file.metadata().unwrap().mode() & 0o077 == 0)
    );
}

#[test]
fn content_is_stored_once() {
    for size in [100_000, 600_000, 3_000_000] {
        let desk = Desk::new(&format!("head -c {size} /dev/urandom >../data"));
        desk.session("for n in 1 2 3; do cp ../data same; cp ../data twin; echo $n >other; git clean -qf; done").ok();
        assert!(desk.world.snapshot_bytes() < size + 20_000, "{size}");

        desk.undo("").ok();
        desk.sh("cmp ../data same; cmp ../data twin");
    }
}

#[test]
fn dropping_a_stash_entry_stores_only_that_entry() {
    let desk = Desk::new(&format!(
        "for n in 1 2 3 4 5; do {RANDOM_100_KB} >a.txt; git stash -q; done"
    ));
    desk.session("for n in 1 2 3 4 5; do git stash drop -q; done")
        .ok();
    assert!((500_000..530_000).contains(&desk.world.snapshot_bytes()));
}

#[test]
fn a_large_file_is_kept_without_a_copy() {
    let desk = Desk::with_settings(
        "{max-total-size: 1MiB}",
        "echo disk.img >>.git/info/exclude",
    );
    let file = std::fs::File::create(desk.work.join("disk.img")).unwrap();
    file.set_len(50 << 30).unwrap();

    desk.git("clean -qfX disk.img").ok().says("saved 1 file");
    let stored = files_below(&desk.world.state.join("snapshots"));
    assert!(
        stored
            .iter()
            .any(|file| file.metadata().unwrap().len() == 50 << 30)
    );
}

#[test]
fn the_oldest_snapshots_make_room_and_that_is_said() {
    let desk = Desk::with_settings("{max-total-size: 250KiB}", "");
    let discard = || {
        desk.session(&format!("{RANDOM_100_KB} >a.txt; git checkout -q a.txt"))
            .ok()
    };

    discard().hides("removed");
    discard().hides("removed");
    discard().says("removed 1 older snapshot");
    assert_eq!(desk.count(), 2);
    assert!(desk.world.snapshot_bytes() < 250 << 10);
}

#[test]
fn old_snapshots_expire() {
    let desk = Desk::with_settings("{max-age: 0s}", "");
    desk.session("for n in 1 2 3; do echo $n >a.txt; git checkout -q a.txt; done")
        .ok();
    assert_eq!(desk.count(), 1);
}

#[test]
#[ignore = "slow"]
fn a_deleted_snapshot_takes_its_content_along() {
    let desk = Desk::new("echo hunter2 >secret");
    desk.git("clean -qf").ok();

    desk.cli(&format!("snapshots --delete {}", desk.latest()))
        .ok();
    assert_eq!(desk.count(), 0);
    let has_it = |file: &std::path::PathBuf| {
        String::from_utf8_lossy(&std::fs::read(file).unwrap()).contains("hunter2")
    };
    assert_eq!(
        files_below(&desk.world.state).into_iter().find(has_it),
        None
    );
}

fn with_too_much(unsaved: &str) -> Desk {
    Desk::with_settings(
        &format!("{{max-total-size: 10KiB, unsaved: {unsaved}}}"),
        "seq 10000 >a.txt",
    )
}

#[test]
fn what_cannot_be_saved_stops_the_command() {
    let desk = with_too_much("refuse");
    desk.git("reset --hard")
        .code(77)
        .says("git.snapshots.max-total-size")
        .says("git.snapshots.unsaved");
    assert!(desk.read("a.txt").len() > 10_000);
    assert_eq!(desk.count(), 0);
}

#[test]
fn what_cannot_be_saved_does_not_stop_a_command_that_leaves_it_alone() {
    let desk = Desk::with_settings(
        "{max-total-size: 10KiB}",
        "seq 10000 >large; echo mine | tee a.txt >small",
    );
    desk.git("reset --hard").ok().says("saved 1 file");
    desk.git("clean -f small").ok().says("saved 1 file");
    desk.git("clean -f").code(77).says("large cannot be saved");
}

#[test]
fn the_manifest_can_let_it_go_unsaved() {
    let desk = with_too_much("proceed");
    desk.git("reset --hard").ok().says("not saved: a.txt");
}

#[test]
fn the_manifest_can_have_the_operator_asked() {
    let desk = with_too_much("ask");
    let asked = desk
        .git("reset --hard")
        .code(75)
        .says("a.txt cannot be saved");

    let request = word_after(&asked.stderr, "agent-system approve ");
    on_terminal(
        desk.world.cli(&desk.work, &format!("approve {request}")),
        "y\n",
    )
    .ok();
    desk.git("reset --hard").ok().says("not saved: a.txt");
}

#[test]
#[cfg(target_os = "linux")]
fn state_on_another_file_system_stops_nothing_that_a_copy_can_serve() {
    let mut world = World::new();
    let device = |path: &std::path::Path| path.metadata().unwrap().dev();
    let places = ["/dev/shm", env!("CARGO_TARGET_TMPDIR")].map(std::path::Path::new);
    let other = places.iter().find(|it| device(it) != device(&world.root));
    let state = tempfile::tempdir_in(other.expect("this test needs two file systems")).unwrap();
    world.set("AGENT_SYSTEM_HOME", state.path());

    let work = world.workspace(ALLOWED);
    world.sh(
        &work,
        "git branch other; echo data.db >>.git/info/exclude; seq 300000 >data.db",
    );
    assert_eq!(
        world
            .shim(&work, "git switch -q other")
            .finish()
            .ok()
            .both(),
        ""
    );
    for (prepare, line, file) in [
        ("", "git clean -fx", "data.db"),
        ("seq 900000 >data.db", "git clean -fx", "data.db"),
        (
            "git worktree add -q ../w; seq 300000 >../w/data.db",
            "git worktree remove ../w",
            "../w/data.db",
        ),
    ] {
        world.sh(&work, prepare);
        let content = read(work.join(file));
        world.shim(&work, line).finish().ok().says("saved");
        world.undo(&work, "").ok();
        assert!(read(work.join(file)) == content, "{line}");
    }
}

#[test]
#[ignore = "slow"]
fn build_output_goes_before_work_and_the_limit_holds() {
    let desk = Desk::with_settings(
        "{max-total-size: 8MiB}",
        "echo dist >>.git/info/exclude; echo mine >a.txt",
    );
    desk.git("checkout a.txt").ok();
    let id = desk.latest();

    for _ in 0..12 {
        desk.sh("mkdir dist; for n in 1 2 3; do head -c 700000 /dev/urandom >dist/$n; done");
        desk.git("clean -qfdX dist").ok().hides("removed");
        assert!(desk.world.snapshot_bytes() < 9 << 20);
    }
    assert_eq!(desk.latest(), id);
    desk.undo("").ok();
    assert_eq!(desk.read("a.txt"), "mine\n");
}

#[test]
fn damaged_content_is_named_stops_no_other_file_and_is_not_borrowed() {
    let desk = Desk::new("echo precious-one >one; echo precious-two >two");
    desk.git("clean -qf").ok();
    let damage = "perl -pi -e s/precious-one/precious-bad/ ../state/snapshots/_content/*";
    desk.sh(damage);

    desk.undo("").code(1).says("all is back but 1 file: one");
    assert_eq!(
        desk.sh("cat two; ls one 2>/dev/null || true"),
        "precious-two"
    );

    // This time a checkpoint has the file already when its copy goes bad.
    desk.sh("echo precious-one >one; sleep 0.1");
    desk.git("reset -q --hard").ok();
    desk.sh(damage);
    desk.git("clean -qf").ok();
    desk.undo("").ok();
    assert_eq!(desk.read("one"), "precious-one\n");
}

#[test]
fn a_store_that_was_deleted_is_filled_again() {
    let desk =
        Desk::new("echo mine >notes; sleep 0.1; git config alias.tidy '!perl -e unlink+notes'");
    desk.git("reset -q --hard").ok();
    desk.sh("rm -r ../state/snapshots");

    desk.assert_undone_exactly("tidy");
}

#[test]
fn a_program_that_writes_to_a_deleted_file_spoils_no_other() {
    for (size, comes_back) in [(2 << 20, true), (70 << 20, false)] {
        let desk = Desk::new("echo '*.db' >>.git/info/exclude; echo mine >z.txt");
        let open = std::fs::File::create(desk.work.join("open.db")).unwrap();
        open.set_len(size).unwrap();
        desk.git("clean -qfx open.db z.txt").ok();
        std::os::unix::fs::FileExt::write_all_at(&open, b"later", 0).unwrap();

        let undo = desk.undo("");
        assert_eq!(desk.read("z.txt"), "mine\n");
        // Where the file system can clone a file, even the large one is safe from the writer.
        match std::fs::read(desk.work.join("open.db")) {
            Ok(bytes) => assert!(undo.status.success() && bytes.starts_with(&[0; 5])),
            Err(_) => assert!(!comes_back && undo.code(1).stderr.contains("open.db")),
        }
    }
}

#[test]
fn deleting_more_build_output_than_the_limit_evicts_no_work() {
    let desk = Desk::with_settings(
        "{max-total-size: 8MiB}",
        "echo build >>.git/info/exclude; mkdir build",
    );
    desk.session("for n in 1 2 3; do echo $n >a.txt; git checkout -q a.txt; done")
        .ok();
    std::fs::File::create(desk.work.join("build/image"))
        .unwrap()
        .set_len(200 << 20)
        .unwrap();

    desk.git("clean -qfdX build").ok().hides("removed");
    assert_eq!(desk.count(), 3);
}

#[test]
fn a_record_that_cannot_be_read_for_a_while_keeps_its_content() {
    let desk = Desk::new("echo first >one");
    desk.git("clean -qf").ok();
    let (first, stored) = (desk.latest(), files_below(&desk.world.state));
    let record = stored.iter().find(|it| it.ends_with("step.jsonl")).unwrap();
    desk.sh("echo second >two");
    desk.git("clean -qf").ok();
    let second = desk.latest();

    // A file that others may write to is not trusted.
    chmod(record, 0o666);
    desk.cli(&format!("snapshots --delete {second}")).ok();
    chmod(record, 0o600);

    desk.undo(&first).ok();
    assert_eq!(desk.read("one").trim(), "first");
}
