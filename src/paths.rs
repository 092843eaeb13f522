//! Paths without their `.` and `..`.

use std::path::{Component, Path, PathBuf};

/// `path` with each `..` taking off the name before it. It looks at no file.
pub fn without_dots(path: &Path) -> PathBuf {
    walked(path, |_| {})
}

/// `path` without links and dots, as far as it exists.
pub fn resolved(path: &Path) -> PathBuf {
    walked(path, |so_far| {
        // Where names ignore case, `.GIT` is `.git`, and the system says how it is really spelled.
        if (cfg!(target_os = "macos") || so_far.is_symlink())
            && let Ok(real) = so_far.canonicalize()
        {
            *so_far = real;
        }
    })
}

/// Follows `path` name by name, and lets `after_name` change where that has led.
fn walked(path: &Path, after_name: impl Fn(&mut PathBuf)) -> PathBuf {
    let mut so_far = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(so_far.pop()),
            Component::CurDir => {}
            name => {
                so_far.push(name);
                after_name(&mut so_far);
            }
        }
    }
    so_far
}

/// `path` as it will be found once the line has made its directories: `new/../x` is `x`, although `new` is not there yet.
pub fn through_missing(path: PathBuf) -> PathBuf {
    let goes_up = path.components().any(|it| it == Component::ParentDir);
    if goes_up && path.symlink_metadata().is_err() {
        resolved(&path)
    } else {
        path
    }
}
