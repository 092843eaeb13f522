//! Every command of git, and the classifiers that are too small for a file of their own.

use super::rules::*;
use super::{
    Git, config, fetch, history, lfs, maintenance, programs, push, refs, submodule, transfer,
    work_tree,
};
use crate::classify::{Authorship, Rule, owned};
use crate::model::{Direction, Fate, Footprint};

pub(super) enum Handling {
    /// A read that touches no file's content, so that even a partial clone stays off the network.
    Inert,
    Always(&'static Rule),
    /// It replaces nothing on this machine, unless its classifier says so.
    Adds(fn(&mut Git)),
    Depends(fn(&mut Git)),
}

pub(super) fn handling(name: &str) -> Option<Handling> {
    use Handling::*;
    Some(match name {
        "status" | "rev-parse" | "ls-files" | "for-each-ref" | "show-ref" | "merge-base"
        | "name-rev" | "describe" | "version" | "-v" | "--version" | "check-attr"
        | "check-ignore" | "check-mailmap" | "check-ref-format" | "column" | "stripspace"
        | "count-objects" | "get-tar-commit-id" | "show-index" | "patch-id" | "url-parse"
        | "show-branch" | "env--helper" | "sh-i18n--envsubst" | "fmt-merge-msg" => Inert,
        "cat-file"
        | "ls-tree"
        | "cherry"
        | "verify-commit"
        | "verify-tag"
        | "verify-pack"
        | "pack-redundant"
        | "repo"
        | "merge-tree"
        | "upload-pack"
        | "upload-archive"
        | "upload-archive--writer"
        | "last-modified"
        | "format-rev" => Always(&READ),
        "log" | "show" | "diff" | "whatchanged" | "shortlog" | "rev-list" | "blame"
        | "annotate" | "pickaxe" | "range-diff" | "diff-files" | "diff-index" | "diff-tree"
        | "diff-pairs" | "fast-export" => Adds(walk),
        "add" | "stage" => Adds(work_tree::add),
        "update-index" => Depends(work_tree::update_index),
        "write-tree" | "mktree" | "mktag" | "update-server-info" | "pack-refs" | "pack-objects"
        | "index-pack" | "unpack-objects" | "unpack-file" | "prune-packed" | "bugreport"
        | "diagnose" | "backfill" => Adds(|git| git.add(&WRITE)),
        "mailinfo"
        | "mailsplit"
        | "merge-ours"
        | "merge-recursive"
        | "merge-recursive-ours"
        | "merge-recursive-theirs"
        | "merge-subtree"
        | "merge-octopus"
        | "merge-resolve"
        | "add--interactive" => Always(&WRITE),
        "gui" | "citool" | "gui--askpass" | "gui--askyesno" | "instaweb" | "web--browse"
        | "difftool--helper" => Always(&GUI),
        "init" | "init-db" => Adds(init),
        "daemon" => Adds(daemon),
        "receive-pack" | "http-backend" | "shell" | "checkout--worker" | "fsmonitor--daemon"
        | "merge-index" | "merge-one-file" | "remote-ext" | "remote-fd" | "remote-http"
        | "remote-https" | "remote-ftp" | "remote-ftps" | "http-fetch" => Always(&UNKNOWN_COMMAND),
        "help" | "-h" | "--help" => Depends(|git| help(git, git.args)),
        "grep" => Depends(grep),
        "archive" => Adds(archive),
        "difftool" => Depends(difftool),
        "mergetool" => Depends(|git| {
            if git.args == ["--tool-help"] {
                git.inert()
            } else {
                git.add(&GUI)
            }
        }),
        "var" => Depends(var),
        "hash-object" => Adds(|git| writes_with(git, "hash-object", "w")),
        "interpret-trailers" => Depends(|git| writes_with(git, "interpret-trailers", "in-place")),
        "fsck" | "fsck-objects" => Adds(|git| writes_with(git, "fsck", "lost-found")),
        "format-patch" => Adds(format_patch),
        "merge-file" => Depends(merge_file),
        "apply" => Depends(apply),
        "rerere" => Depends(|git| reads_with(git, &["status", "diff", "remaining"])),
        "bundle" => Adds(bundle),
        "commit-graph" | "multi-pack-index" => Adds(|git| reads_with(git, &["verify"])),
        "hook" => Depends(|git| reads_with(git, &["list"])),
        "for-each-repo" => Depends(for_each_repo),
        "config" => Adds(config::config),
        "checkout" => Depends(work_tree::checkout),
        "switch" => Depends(work_tree::switch),
        "restore" => Depends(work_tree::restore),
        "reset" => Depends(work_tree::reset),
        "clean" => Depends(work_tree::clean),
        "rm" => Depends(work_tree::remove),
        "mv" => Depends(work_tree::rename),
        "read-tree" => Depends(work_tree::read_tree),
        "checkout-index" => Depends(work_tree::checkout_index),
        "worktree" => Depends(work_tree::worktree),
        "sparse-checkout" => Depends(work_tree::sparse_checkout),
        "branch" => Depends(refs::branch),
        "tag" => Depends(refs::tag),
        "update-ref" => Depends(refs::update_ref),
        "symbolic-ref" => Depends(refs::symbolic_ref),
        "refs" => Depends(refs::refs),
        "replace" => Depends(refs::replace),
        "stash" => Depends(refs::stash),
        "commit" => Depends(history::commit),
        "commit-tree" => Adds(history::commit_tree),
        "merge" | "cherry-pick" | "revert" | "am" => Depends(history::merge),
        "rebase" => Depends(history::rebase),
        "replay" => Depends(history::replay),
        "history" => Depends(history::history),
        "notes" => Depends(history::notes),
        "bisect" | "bisect--helper" => Depends(history::bisect),
        "filter-branch" | "filter-repo" => Depends(history::filter),
        "fast-import" => Depends(history::fast_import),
        "gc" => Depends(maintenance::gc),
        "maintenance" => Depends(maintenance::maintenance),
        "prune" => Depends(maintenance::prune),
        "repack" => Depends(maintenance::repack),
        "reflog" => Depends(maintenance::reflog),
        "push" | "send-pack" => Adds(push::push),
        "http-push" => Adds(push::http_push),
        "fetch" => Adds(fetch::fetch),
        "pull" => Depends(fetch::pull),
        "remote" => Adds(fetch::remote),
        "clone" => Adds(transfer::clone),
        "ls-remote" => Adds(transfer::ls_remote),
        "fetch-pack" | "request-pull" => Adds(transfer::unparsed_fetch),
        "subtree" => Depends(transfer::subtree),
        "submodule" | "submodule--helper" => Depends(submodule::submodule),
        "lfs" => Depends(lfs::lfs),
        _ if name == "credential" || name.starts_with("credential-") => Depends(credential),
        _ => return None,
    })
}

/// Whether some supported installation of git lacks this command, so that an alias of its name would run.
pub(super) fn may_be_absent(name: &str) -> bool {
    let newer = [
        "backfill",
        "diff-pairs",
        "format-rev",
        "history",
        "last-modified",
        "refs",
        "replay",
        "repo",
        "url-parse",
    ];
    let separate = ["lfs", "filter-repo", "subtree", "gui", "citool", "instaweb"];
    newer.contains(&name) || separate.contains(&name) || is_deprecated(name)
}

/// From 2.52 on, an alias wins over these builtins.
pub(super) fn is_deprecated(name: &str) -> bool {
    matches!(name, "whatchanged" | "pack-redundant")
}

pub(super) fn help<'a>(git: &mut Git<'a>, args: &'a [String]) {
    if crate::argv::git::parse("help", args).last_of(&["web", "man", "info"]) == Some("web") {
        git.add(&GUI)
    } else {
        git.inert()
    }
}

/// The commands that take revision and diff options. Those do not abbreviate, and only `--output` writes.
pub(super) fn walk(git: &mut Git) {
    git.add(&READ);
    let options = git.args.split(|arg| arg == "--").next().unwrap_or_default();
    for (at, arg) in options.iter().enumerate() {
        let separate = options
            .get(at + 1)
            .filter(|_| arg == "--output")
            .map(String::as_str);
        if let Some(file) = arg.strip_prefix("--output=").or(separate) {
            output_file(git, file);
        }
    }
}

/// Writing a report twice is ordinary work. Writing it over a tracked file is not.
fn output_file(git: &mut Git, file: &str) {
    git.add(&WRITE);
    if !git.exists(file) {
        return;
    }

    git.changes(Footprint::Paths(Fate::Overwritten, owned(&[file])));
    if !git.files(&[], &[&format!(":(literal){file}")]).is_empty() {
        git.add_for_paths(&OVERWRITE, "overwrite", &[file]);
    }
}

fn writes_with(git: &mut Git, row: &str, option: &str) {
    if let Some(parsed) = git.parse_harmless(row, git.args) {
        git.write_if(parsed.on(option));
    }
}

fn reads_with(git: &mut Git, subcommands: &[&str]) {
    let (subcommand, _) = git.subcommand();
    git.write_if(!subcommands.contains(&subcommand));
}

fn init(git: &mut Git) {
    let Some(parsed) = git.parse_harmless("init", git.args) else {
        return;
    };
    git.add(&WRITE);

    // With a git directory named, it is that one which is made or made again.
    let names_git_directory = git
        .location
        .globals
        .iter()
        .any(|it| it.starts_with("--git-dir"))
        || git.variable("GIT_DIR").is_some();
    if !names_git_directory {
        git.acts_on(&[parsed.operand(0).unwrap_or(".")]);
    }
}

/// What a server does is up to its clients. Test suites run one on loopback, for repositories of their own.
fn daemon(git: &mut Git) {
    git.add(&UNKNOWN_COMMAND);

    let (mut addresses, mut served) = (Vec::new(), Vec::new());
    for arg in git.args {
        addresses.extend(arg.strip_prefix("--listen="));
        if !arg.starts_with('-') {
            served.push(arg.as_str());
        }
    }
    served.extend(
        git.args
            .iter()
            .filter_map(|arg| arg.strip_prefix("--base-path=")),
    );
    let is_private = !addresses.is_empty() && addresses.into_iter().all(crate::url::is_loopback);

    git.assessment.writes_elsewhere |= !is_private || served.is_empty();
    git.acts_on(&served);
}

fn bundle(git: &mut Git) {
    let (subcommand, args) = git.subcommand();
    git.write_if(!matches!(subcommand, "verify" | "list-heads"));
    if let ("create", Some(file)) = (subcommand, args.iter().find(|arg| !arg.starts_with('-'))) {
        output_file(git, file);
    }
}

fn var(git: &mut Git) {
    git.inert();
    if git
        .args
        .iter()
        .any(|arg| arg == "-l" || arg.ends_with("_IDENT"))
    {
        git.assessment.needs.authorship = Authorship::Shown;
    }
}

fn grep(git: &mut Git) {
    git.add(&READ);
    if let Some(pager) = crate::argv::git::parse("grep", git.args).value("open-files-in-pager") {
        programs::judge(git, pager);
    }
}

fn archive(git: &mut Git) {
    let Some(parsed) = git.parse_harmless("archive", git.args) else {
        return;
    };
    git.add(&READ);
    if let Some(file) = parsed.value("output") {
        output_file(git, file);
    }
    if let Some(remote) = parsed.value("remote") {
        transfer::options(git, &parsed);
        transfer::to(git, remote, Direction::Fetch);
    }
}

fn difftool(git: &mut Git) {
    let parsed = crate::argv::git::parse("difftool", git.args);
    match parsed.value("extcmd") {
        _ if parsed.on("tool-help") => git.inert(),
        Some(program) if !parsed.on("gui") => {
            git.add(&READ);
            programs::judge(git, program);
        }
        _ => git.add(&GUI),
    }
}

fn format_patch(git: &mut Git) {
    walk(git);
    git.write_if(!git.args.iter().any(|arg| arg == "--stdout"));
    if git.args.iter().any(|arg| names_sender(arg))
        || ["signoff", "coverletter", "from", "thread"]
            .iter()
            .any(|key| git.config().get(&format!("format.{key}")).is_some())
    {
        git.assessment.needs.authorship = Authorship::Shown;
    }
}

/// Whether this option of `format-patch` puts the name of whoever runs it in the patches.
fn names_sender(arg: &str) -> bool {
    match arg.strip_prefix("--") {
        Some(long) => ["signoff", "cover-letter", "from", "thread"]
            .iter()
            .any(|name| long.starts_with(name)),
        None => arg.starts_with('-') && arg.contains('s'),
    }
}

fn merge_file(git: &mut Git) {
    if let Some(parsed) = git.parse_harmless("merge-file", git.args) {
        git.write_if(!parsed.on("stdout"));
        if let Some(file) = parsed.operand(0) {
            git.changes(Footprint::Paths(Fate::Overwritten, owned(&[file])));
        }
    }
}

fn apply(git: &mut Git) {
    if let Some(parsed) = git.parse_harmless("apply", git.args) {
        let applies = parsed.on("apply") || !parsed.any(&["check", "stat", "numstat", "summary"]);
        git.write_if(applies);
    }
}

fn credential(git: &mut Git) {
    match git.args.last().map(String::as_str) {
        _ if git.args.iter().any(|arg| arg == "fill" || arg == "get") => git.add(&CREDENTIAL_SHOW),
        Some("capability") => git.inert(),
        _ => git.add(&CREDENTIAL_SETUP),
    }
}

fn for_each_repo(git: &mut Git) {
    let Some(parsed) = git.parse() else { return };
    let config = git.config();
    let key = parsed.value("config").unwrap_or("").to_ascii_lowercase();
    let mut folders: Vec<_> = config
        .all(&key)
        .map(|folder| Some(git.location.resolve(folder)))
        .collect();
    folders.extend(folders.is_empty().then_some(None));
    for folder in folders {
        git.run_git(&git.child_location(folder), &owned(&parsed.operands));
    }
}
