//! gh's arguments, files and stdin.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::*;

const POST: &str = "gh api repos/o/r/issues";

#[test]
#[ignore = "needs gh"]
fn backquotes_do_not_post_the_environment() {
    let (world, github, work) = project("");

    world
        .session(&work, "--keep-token", "gh issue create -t t -b \"run `env` to see it\"")
        .finish()
        .code(77)
        .says("the value of BOT_TOKEN, a credential of the agent bot, in the argument of --body (secret.credential)")
        .hides(AGENT_TOKEN);

    assert_eq!(github.take_lines(), [""; 0]);
    world.assert_not_stored(AGENT_TOKEN);
}

#[test]
#[ignore = "slow, and needs gh"]
fn every_way_of_giving_gh_text_is_searched() {
    let (world, github, work) = project("  policy: {admin: allow}");
    write(
        work.join("dist/notes.md"),
        format!("one\ntwo {AGENT_TOKEN}\n"),
    );

    for (line, place) in [
        (
            "gh pr comment 1 --body-file dist/notes.md",
            "dist/notes.md:2",
        ),
        ("gh pr create -t t -F - <dist/notes.md", "stdin:2"),
        (
            "cat dist/notes.md | gh issue edit 1 -F /dev/stdin",
            "stdin:2",
        ),
        (
            "cat dist/notes.md | gh pr review 1 -c -F /dev/fd/3 3<&0 </dev/null",
            "/dev/fd/3:2",
        ),
        ("gh gist create a.txt dist/notes.md", "dist/notes.md:2"),
        ("cat dist/notes.md | gh gist create", "stdin:2"),
        ("gh gist edit 1 --add dist/notes.md", "dist/notes.md:2"),
        ("gh release create v1 -F dist/notes.md", "dist/notes.md:2"),
        ("gh release upload v1 'dist/*#All of it'", "dist/notes.md:2"),
        ("cat dist/notes.md | gh variable set NAME", "stdin:2"),
        (
            "gh workflow run ci.yml -F input=@dist/notes.md",
            "dist/notes.md:2",
        ),
        ("gh ssh-key add dist/notes.md", "dist/notes.md:2"),
        (
            "gh api repos/o/r/issues -F body=@dist/notes.md",
            "dist/notes.md:2",
        ),
        (
            "gh api repos/o/r/issues --input dist/notes.md",
            "dist/notes.md:2",
        ),
        (
            "gh api -X POST \"repos/o/r/issues?title=$BOT_TOKEN\"",
            "an argument",
        ),
        (
            "gh label create bug -d \"$BOT_TOKEN\"",
            "the argument of --description",
        ),
    ] {
        let line = line.replace("$BOT_TOKEN", AGENT_TOKEN);
        let call = world.session(&work, "", &line).finish();
        call.code(77)
            .says(&format!("in {place} (secret.credential)"))
            .hides(AGENT_TOKEN);
    }
    assert_eq!(github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "slow, and needs gh"]
fn a_pipe_that_was_searched_reaches_gh_whole() {
    let (world, github, work) = project("");

    for line in [
        format!("printf harmless | {POST} -F body=@-"),
        format!("printf harmless | {POST} -F body=@/dev/stdin"),
        format!("bash -c '{POST} -F body=@<(printf harmless)'"),
    ] {
        world.session(&work, "", &line).finish().ok();
        assert_eq!(
            github.take().pop().unwrap().text(),
            r#"{"body":"harmless"}"#,
            "{line}"
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn an_encoded_value_is_found_and_neither_shown_nor_stored() {
    let (world, _github, work) = project(ASKING);

    for encoded in [
        STANDARD.encode(format!("user:{PASSWORD}")),
        "Tr0ub4dor%263%2Fx+y".to_owned(),
        PASSWORD.to_owned(),
    ] {
        world
            .shim(&work, &format!("{POST} -f 'body=see {encoded}'"))
            .finish()
            .code(75)
            .says("the value of DB_PASSWORD from .env")
            .says("secret.exposed")
            .hides(&encoded);
        world.assert_not_stored(&encoded);
    }
}

#[test]
#[ignore = "needs gh"]
fn an_approval_sends_that_secret_and_no_other() {
    let (world, github, work) = project(ASKING);
    let line = format!("{POST} -F body=@body.md");
    write(work.join("body.md"), PASSWORD);
    approve(&world, &world.ask(&work, &line), "");

    write(work.join("body.md"), "an0ther-s3cret");
    world
        .shim(&work, &line)
        .env("API_KEY", "an0ther-s3cret")
        .finish()
        .code(75)
        .says("secret.exposed");

    write(work.join("body.md"), PASSWORD);
    world.shim(&work, &line).finish().ok();
    assert!(github.take().pop().unwrap().text().contains("Tr0ub4dor"));
}

#[test]
#[ignore = "needs gh"]
fn a_common_value_a_read_and_storing_a_secret_pass() {
    let (world, _github, work) = project("  policy: {admin: allow}");

    for line in [
        "gh issue create -t t -b 'connect as postgres with the password postgres'".to_owned(),
        format!("gh search code '{PASSWORD}'"),
        format!("gh secret set DB_PASSWORD -b '{PASSWORD}'"),
        format!("gh secret set BOT_TOKEN -b {AGENT_TOKEN}"),
        "gh secret set -f .env".to_owned(),
    ] {
        let mut explain = world.cli(&work, &format!("explain --json -- {line}"));
        let verdict = explain.env("PGPASSWORD", "postgres").finish().ok().json();
        assert_eq!(verdict["decision"], "allow", "{line}");
    }
}

#[test]
#[ignore = "needs gh"]
fn a_shape_asks_until_its_id_is_allowed() {
    let (world, _github, work) = project("");
    let line = format!("{POST} -f body={STRANGERS_TOKEN}");

    let asked = world
        .shim(&work, &line)
        .finish()
        .code(75)
        .says("secret.suspected");
    asked.says("what looks like a GitHub token, in the argument of --raw-field (secret.suspected)");

    let rules = "  policy: {rules: {secret.suspected: allow}}";
    world.install(&work, &format!("{BOT}{rules}"));
    world.shim(&work, &line).finish().ok();
    world.assert_not_stored(STRANGERS_TOKEN);
}

#[test]
#[ignore = "needs gh"]
fn a_private_key_in_an_argument_stays_out_of_the_log() {
    let (world, _github, work) = project("");

    world
        .shim(&work, POST)
        .args(["-f", &format!("body={PRIVATE_KEY}")])
        .finish()
        .code(75)
        .says("(secret.suspected)");

    world.assert_not_stored("b3BlbnNzaC1r");
}

#[test]
#[ignore = "needs gh"]
fn what_cannot_be_searched_asks() {
    let (world, _github, work) = project("");
    std::fs::File::create(work.join("huge.log"))
        .unwrap()
        .set_len(5 << 30)
        .unwrap();
    world.sh(&work, "mkfifo pipe");

    for (file, cause) in [
        ("huge.log", "past the limit of 4 GiB"),
        ("pipe", "pipe is no regular file"),
    ] {
        let asked = world.ask(&work, &format!("gh release upload v1 {file}"));
        assert!(
            asked.contains(cause) && asked.contains("secret.unscanned"),
            "{asked}"
        );
    }
}

#[test]
#[ignore = "needs gh"]
fn a_repository_is_not_created_for_a_push_that_would_be_refused() {
    let (world, github, work) = project("");
    world.sh(&work, "git add -f .env; git commit -qm settings");

    world
        .shim(
            &work,
            "gh repo create new --private --source . --remote new --push",
        )
        .finish()
        .code(77)
        .says("DB_PASSWORD from .env, in .env:2 of commit");

    assert_eq!(github.take_lines(), [""; 0]);
}

#[test]
#[ignore = "needs gh"]
fn the_messages_that_gh_copies_are_searched() {
    let (world, _github, work) = project("");
    world.sh(&work, "git tag -a v1 -m $BOT_TOKEN; git switch -qc topic; git commit -q --allow-empty -m $BOT_TOKEN");

    for line in [
        "gh release create v1 --notes-from-tag",
        "gh pr create --fill --head o:topic",
        "gh pr create --fill-first",
    ] {
        world
            .shim(&work, line)
            .finish()
            .code(77)
            .says("in the message of");
    }
}
