//! Standing between git and the git that it starts itself.
//!
//! git puts its *exec path* first on the PATH of all that it starts: its own helpers, hooks, script aliases. So none of
//! those reaches the shim. A *mirror* of that directory links to each of its programs, except that its `git` is this
//! binary. Whichever of them pushes, we then see the `git pack-objects` that makes what is sent.
//!
//! ```text
//! runtime/exec-paths/KEY/git        -> the real git
//! runtime/exec-paths/KEY/original   -> the real exec path
//! runtime/exec-paths/KEY/git-core/  the mirror
//! ```

use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::{Launch, last_error_line};
use crate::context::{self, Context};
use crate::failure::{AtPath, Failure, Result};
use crate::state::State;
use crate::text;

const VARIABLE: &str = "GIT_EXEC_PATH";
const MIRRORS: &str = "runtime/exec-paths";
const MIRROR: &str = "git-core";

/// The directory that holds `path`, if that is a mirror.
fn around_mirror(path: &Path) -> Option<&Path> {
    let around = path.parent().filter(|_| path.ends_with(MIRROR))?;
    around.parent()?.ends_with(MIRRORS).then_some(around)
}

/// The real git, if this process was started as the `git` of a mirror.
pub fn git_behind_this_process() -> Option<Launch> {
    let started_as = shim::started_as()?;
    let link = around_mirror(started_as.parent()?)?.join("git");
    Some(Launch::program(fs::read_link(&link).unwrap_or(link)))
}

/// Gives `git` a mirror as its exec path.
pub fn interpose(context: &Context, state: &State, git: &mut Launch) -> Result<()> {
    let inherited = git.variable(context, VARIABLE).unwrap_or("");
    if around_mirror(&text::to_path(inherited)).is_some() {
        return Ok(());
    }

    let own = context::own_path()?;
    let program = git.path().metadata().at("read", git.path())?;
    let key = text::digest([
        &text::from_os(git.path()),
        &format!("{} {}", program.ino(), program.ctime()),
        &text::from_os(&own),
        inherited,
    ]);
    let name = format!("{MIRRORS}/{}", &key[..16]);

    let around = state.path(&name);
    if !is_up_to_date(&around) {
        state.folder(&format!("{name}/{MIRROR}"))?;
        build(&around, &original(git)?, git.path(), &own).at("write", &around)?;
    }
    git.set_path(VARIABLE, &around.join(MIRROR));
    Ok(())
}

/// The mirror's `git` is made last. A program that was installed after that has no link yet.
fn is_up_to_date(around: &Path) -> bool {
    let built = around.join(MIRROR).join("git").symlink_metadata();
    let original = around.join("original").metadata();
    match (
        built.and_then(|it| it.modified()),
        original.and_then(|it| it.modified()),
    ) {
        (Ok(built), Ok(changed)) => changed <= built,
        _ => false,
    }
}

fn original(git: &Launch) -> Result<PathBuf> {
    let mut question = git.clone();
    question.args = vec!["--exec-path".to_owned()];

    let cause = match question.output_within(Duration::from_secs(30))? {
        Some(output) if output.status.success() => {
            return Ok(text::to_path(
                text::from_bytes(&output.stdout).trim_end_matches('\n'),
            ));
        }
        Some(output) => last_error_line(&output),
        None => "it did not answer".to_owned(),
    };
    Err(Failure::failed(format!("git --exec-path failed: {cause}"))
        .fix("run `agent-system doctor`"))
}

/// Several calls may do this at once, and each leaves the same links.
fn build(around: &Path, original: &Path, git: &Path, own: &Path) -> io::Result<()> {
    let mirror = around.join(MIRROR);
    let mut real_git = git.to_owned();
    for entry in fs::read_dir(original).into_iter().flatten() {
        let entry = entry?;
        if entry.file_name() == "git" {
            real_git = entry.path();
        } else {
            link(&entry.path(), &mirror.join(entry.file_name()))?;
        }
    }

    link(&real_git, &around.join("git"))?;
    link(original, &around.join("original"))?;
    link(own, &mirror.join("git"))
}

/// Makes a link, or replaces one at a stroke.
fn link(target: &Path, at: &Path) -> io::Result<()> {
    match symlink(target, at) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            let made = tempfile::Builder::new()
                .make_in(at.with_file_name(""), |path| symlink(target, path))?;
            made.persist(at).map_err(|error| error.error)
        }
        result => result,
    }
}
