//! What a command can change on this machine.

/// One part of what a command can change. A command that can change nothing has none.
///
/// [`Everything`](Self::Everything) is the default. The others only save work: they say what need not be looked at,
/// and what has to be kept beforehand although no checkpoint holds it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Footprint {
    /// Files are staged or committed. That loses nothing, so it takes no step of its own, but is a part of one around it.
    Staging,
    /// The repository's own configuration. Like staging, it is only a part of the step around it.
    Settings,
    /// Full names, or patterns of them. `HEAD` stands for HEAD and its branch too.
    Refs(Vec<String>),
    /// A ref of a remote. `target` is what takes its place, if anything does.
    RemoteRef {
        remote: String,
        name: String,
        /// Its tip, if the remote has been asked. Otherwise its remote-tracking branch has to do.
        old: Option<String>,
        target: Option<String>,
    },
    /// These files or directories, even if they are ignored.
    Paths(Fate, Vec<String>),
    /// The untracked files below these pathspecs are deleted. With none, all are.
    Untracked {
        with_ignored: bool,
        pathspecs: Vec<String>,
    },
    /// HEAD, its branch, the index, the tracked files, and whatever is in the way of the files of these revisions.
    WorkTree(Vec<String>),
    /// Reflog entries, and the objects that only they hold.
    Reflogs,
    Everything,
}

/// What happens to a file that a command names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Fate {
    /// Its name is removed, so a hard link keeps its content.
    Deleted,
    /// It may be written into, so only a copy will do.
    Overwritten,
}
