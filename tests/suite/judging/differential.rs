//! Random spellings of git commands, run for real: nothing may be lost under a read or write verdict.

use std::collections::BTreeSet;
use std::path::Path;

use fastrand::Rng;

use super::drift::{load, parts};
use crate::support::*;

/// Each command, the options that matter most for it, and its operands.
const COMMANDS: &[(&str, &str, &[&str])] = &[
    (
        "reset",
        "hard merge soft keep",
        &["", "HEAD~1", "a.txt", "-- a.txt", "feature"],
    ),
    (
        "clean",
        "force dry-run d x exclude",
        &["", ".", "u.txt", "-- u.txt"],
    ),
    (
        "checkout",
        "force merge ours b B",
        &[
            "feature",
            "a.txt",
            ".",
            "HEAD a.txt",
            "-- a.txt",
            "feature --",
            "'*.txt'",
        ],
    ),
    (
        "switch",
        "force discard-changes force-create",
        &["feature", "merged"],
    ),
    ("restore", "staged worktree source", &["a.txt", "."]),
    ("rm", "force cached dry-run r", &["a.txt", "."]),
    (
        "mv",
        "force dry-run",
        &["b.txt a.txt", "b.txt u.txt", "b.txt z.txt"],
    ),
    (
        "branch",
        "delete D force move M copy C",
        &["feature", "feature main", "merged feature"],
    ),
    ("tag", "delete force", &["v1", "v1 feature"]),
    ("stash drop", "quiet", &["", "stash@{0}"]),
    (
        "push",
        "force mirror delete dry-run force-with-lease prune push-option",
        &[
            "",
            "origin feature",
            "origin +feature",
            "origin :old",
            "origin old",
            "--all origin",
        ],
    ),
    (
        "fetch",
        "force prune prune-tags dry-run",
        &[
            "origin",
            "origin feature:feature",
            "origin +feature:feature",
        ],
    ),
    (
        "update-ref",
        "d m",
        &["refs/heads/feature", "refs/heads/feature main"],
    ),
    ("read-tree", "reset u m", &["HEAD", "feature"]),
    ("checkout-index", "force all", &["", "a.txt"]),
];

fn spell(rng: &mut Rng, option: &str) -> Vec<String> {
    let (short, long, arity) = parts(option);
    let value = rng
        .choice(["-n", "--dry-run", "--help", "HEAD", "new", "-f"])
        .unwrap();
    let name = match rng.u8(..6) {
        _ if long.is_empty() => format!("-{short}"),
        0 | 1 if !short.is_empty() => format!("-{short}"),
        2 => format!("--{}", &long[..rng.usize(1..=long.len())]),
        3 if rng.bool() => return vec![format!("--no-{long}")],
        _ => format!("--{long}"),
    };
    match (arity, rng.bool(), name.starts_with("--")) {
        ("=", true, _) => vec![name, value.to_owned()],
        ("=", false, is_long) => vec![format!("{name}{}{value}", if is_long { "=" } else { "" })],
        _ => vec![name],
    }
}

fn random_command(rng: &mut Rng, table: &dyn Fn(&str) -> Vec<String>) -> Vec<String> {
    let (command, favourites, operands) = *rng.choice(COMMANDS).unwrap();
    let options = table(command);
    let is_favourite = |option: &&String| {
        favourites
            .split(' ')
            .any(|name| parts(option).0 == name || parts(option).1 == name)
    };
    let mut words: Vec<String> = Vec::new();
    for _ in 0..rng.usize(..4) {
        let pool: Vec<&String> = if rng.u8(..4) > 0 {
            options.iter().filter(is_favourite).collect()
        } else {
            options.iter().collect()
        };
        let option = rng.choice(pool).unwrap();
        let mut spelled = spell(rng, option);
        let is_short = |word: &str| word.starts_with('-') && !word.starts_with("--");
        if let Some(last) = words
            .last_mut()
            .filter(|last| last.len() == 2 && is_short(last) && is_short(&spelled[0]) && rng.bool())
        {
            last.push_str(&spelled.remove(0)[1..]);
        }
        words.extend(spelled);
    }
    let operands = shlex::split(rng.choice(operands).unwrap()).unwrap();
    let at = if rng.bool() {
        words.len()
    } else {
        rng.usize(..=words.len())
    };
    words.splice(at..at, operands);
    command.split(' ').map(str::to_owned).chain(words).collect()
}

/// Whatever could be lost: uncommitted text, the stash, tags, local commits, and each remote branch's history.
fn holdings(world: &World, work: &Path) -> BTreeSet<String> {
    let script = r#"
        cat ./*.txt ./*.log 2>/dev/null | grep -E '^(edited|untracked|ignored)$' || true
        git stash list --format=%H; git show-ref --tags || true; git rev-list --all --reflog
        cd ../origin.git; for ref in $(git for-each-ref --format='%(refname)' refs/heads); do git rev-list "$ref" | sed "s|^|$ref |"; done"#;
    world.sh(work, script).lines().map(str::to_owned).collect()
}

#[test]
#[ignore = "slow"]
fn nothing_is_lost_under_a_read_or_write_verdict() {
    let world = World::new();
    let before = holdings(&world, &world.fixture("template"));
    let table = load("git");
    let options = |command: &str| {
        table[&format!("git {command}")]
            .iter()
            .flatten()
            .cloned()
            .collect()
    };
    let mut rng = Rng::with_seed(setting("TEST_SEED", 1));
    let commands: Vec<(u64, Vec<String>)> = (0..setting("TEST_CASES", 400))
        .map(|number| (number, random_command(&mut rng, &options)))
        .collect();
    let losses = in_parallel(&commands, 2, |(number, args)| {
        world.sh(
            &world.root,
            &format!("cp -a template {number}; git -C {number}/work status >/dev/null"),
        );
        let work = world.root.join(format!("{number}/work"));
        let class = world
            .cli(&work, "explain --json -- git")
            .args(args)
            .finish()
            .ok()
            .json()["class"]
            .clone();
        world
            .command(real_git(), &work)
            .args(args)
            .env("MANPAGER", "true")
            .finish();
        let lost: Vec<String> = before
            .difference(&holdings(&world, &work))
            .cloned()
            .collect();
        assert!(
            lost.is_empty() || (class != "read" && class != "write"),
            "git {args:?} is {class}, and lost {lost:?}"
        );
        std::fs::remove_dir_all(work.parent().unwrap()).unwrap();
        !lost.is_empty()
    });
    assert!(
        losses.iter().filter(|lost| **lost).count() > commands.len() / 10,
        "too few commands lost anything to prove much"
    );
}
