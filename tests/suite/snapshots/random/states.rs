//! The repositories, uncommitted work and commands that the random test draws from.

/// Builds `upstream`, and `library` for it to use as a submodule. `$INIT` has options for `git init`.
pub const HISTORY: &str = r#"
commit() { git add -A; git commit -qm "$1"; }
git init -q $INIT library; cd library; echo s >s.txt; commit s1; echo n >n.txt; commit s2; cd ..
git init -q $INIT upstream; cd upstream; git config uploadpack.allowFilter true
mkdir -p dir/deep other; printf '*.log\n.env\ncache/\n' >.gitignore
for name in a.txt b.txt c.txt dir/d.txt dir/deep/e.txt other/o.txt book.nb 'odd "name"'; do seq 9 >"$name"; done
commit first; git branch plain
echo second >>b.txt; commit second
if [ "$SUBMODULE" ]; then git submodule -q add ../library sub; fi
echo third >>c.txt; commit third; git tag v1
git switch -qc feature plain; echo feature >>a.txt; echo f >new.txt; echo f >>book.nb
echo theirs >.env; mkdir cache; echo theirs >cache/x; git add -f .env cache/x; commit feature
git switch -qc swapped main; git rm -rq dir b.txt; echo file >dir; mkdir b.txt; echo in >b.txt/in; commit swapped
git switch -qc rival main~1; sed -i.old 1s/1/rival/ c.txt; echo rival >>c.txt; rm c.txt.old; rm -rf sub; commit rival
git switch -qc replay main; echo old >secret.log; git add -f secret.log; commit add; git rm -q secret.log; commit remove
git switch -q main; cd ..
"#;

/// Makes `template/work`. `$CLONE` has options for `git clone`.
pub const CLONE: &str = r#"
git clone -q $CLONE "file://$PWD/upstream" template/work; cd template/work
for branch in plain feature swapped rival replay; do git branch -q $branch origin/$branch; done
if [ "$SUBMODULE" ]; then git submodule -q update --init; fi
rm -rf .git/hooks .git/modules/sub/hooks
"#;

pub struct Kind {
    pub name: &'static str,
    pub variables: &'static [(&'static str, &'static str)],
    /// Runs in the clone.
    pub finish: &'static str,
}

const fn kind(
    name: &'static str,
    variables: &'static [(&'static str, &'static str)],
    finish: &'static str,
) -> Kind {
    Kind {
        name,
        variables,
        finish,
    }
}

pub const KINDS: &[Kind] = &[
    kind("plain", &[], ""),
    kind("submodule", &[("SUBMODULE", "1")], ""),
    kind("autocrlf", &[("CLONE", "-c core.autocrlf=true")], ""),
    kind(
        "filter",
        &[],
        "git config filter.strip.clean 'sed /output/d'; echo '*.nb filter=strip' >.git/info/attributes",
    ),
    kind("sparse", &[], "git sparse-checkout set dir"),
    kind(
        "sparse-index",
        &[],
        "git sparse-checkout set --sparse-index dir",
    ),
    kind(
        "split-index",
        &[],
        "git update-index --split-index --index-version 4",
    ),
    kind(
        "split-and-sparse-index",
        &[],
        "git config core.splitIndex true; git sparse-checkout set --sparse-index dir",
    ),
    kind("shallow", &[("CLONE", "--depth=2 --no-single-branch")], ""),
    kind("partial", &[("CLONE", "--filter=blob:none")], ""),
    kind("sha256", &[("INIT", "--object-format=sha256")], ""),
    kind("reftable", &[("CLONE", "--ref-format=reftable")], ""),
];

/// `$M` is a mark that no other content has, and `$M2` is another. A step may fail, given those before it.
/// What is committed has no line ending, which any later checkout could convert.
pub const WORK: &[&str] = &[
    "echo $M >>a.txt",
    "echo $M >>c.txt",
    "echo $M >>dir/deep/e.txt",
    "printf \"$M\\r\\n\" >b.txt",
    "echo $M >>'odd \"name\"'",
    "echo $M >b.txt; git add b.txt",
    "echo $M >c.txt; git add c.txt; echo $M2 >c.txt",
    "echo $M >new.txt; git add new.txt",
    "echo $M >fresh.txt; git add fresh.txt; rm fresh.txt",
    "echo $M >later.txt; git add -N later.txt",
    "echo $M >new.txt",
    "mkdir -p un/tracked; echo $M >'un/tracked/a \"b\"'; echo $M2 >:odd",
    // APFS takes no name that is not UTF-8.
    if cfg!(target_os = "macos") {
        "echo $M >\"$(printf 'caf\\303\\251\\nx')\""
    } else {
        "echo $M >\"$(printf 'caf\\351\\nx')\""
    },
    "rm -f c.txt",
    "git rm -q --cached -f a.txt; echo $M >>a.txt",
    "chmod +x a.txt",
    "rm -f b.txt; ln -s $M b.txt",
    "ln -sfn $M link",
    "echo $M >secret.log; chmod 600 secret.log",
    "echo $M >.env",
    "mkdir -p cache other; echo $M >cache/x; echo $M2 >other/y.log",
    "echo $M >dir/deep/z.log",
    "mkdir -p cache; { seq 170000; echo $M; } >cache/large",
    "rm -rf dir; echo $M >dir",
    "mv dir moved; ln -s moved dir; echo $M >>moved/d.txt",
    "rm -rf a.txt; mkdir a.txt; echo $M >a.txt/inside",
    "git update-index --assume-unchanged c.txt; echo $M >c.txt",
    "git update-index --skip-worktree a.txt; echo $M >a.txt",
    "mkdir -p other; echo $M >other/o.txt",
    "echo output $M >>book.nb; git add book.nb",
    "echo $M >>dir/d.txt; git stash -q",
    "echo $M >kept.txt; echo $M2 >>b.txt; git stash -qu",
    "echo $M >.env; git add -f .env; git stash -q; echo $M2 >.env",
    "git mv dir/d.txt dir/moved.txt; echo $M >>dir/moved.txt",
    "printf $M >own.txt; git add own.txt; git commit -qm own",
    "git checkout -q --detach; printf $M >loose.txt; git add loose.txt; git commit -qm loose",
    "git switch -qC side; printf $M >side.txt; git add side.txt; git commit -qm side; git switch -q main",
    "git switch -q replay",
    "git merge -q rival; echo $M >>c.txt",
    "echo $M >>b.txt; git merge -q --autostash rival",
    "git rebase -q rival; echo $M >c.txt; git add c.txt",
    "git cherry-pick rival",
    "git bisect start main plain",
    "git init -q nested; cd nested || exit; echo $M >n; git add n; git commit -qm n; echo $M2 >n",
    "git worktree add -q --detach ../linked; cd ../linked || exit; printf $M >l; git add l; git commit -qm l",
    "git worktree add -q ../linked; cd ../linked || exit; echo $M >a.txt; git add a.txt; echo $M2 >.env",
    "git worktree add -q --detach cache/tree; echo $M >cache/tree/mine",
];

/// For a repository with a submodule.
pub const SUBMODULE_WORK: &[&str] = &[
    "echo $M >>sub/s.txt",
    "cd sub || exit; echo $M >p; git add p; echo $M2 >u",
    "cd sub || exit; printf $M >p; git add p; git commit -qm p",
    "cd sub || exit; git checkout -q HEAD~1; echo $M >n.txt",
];

pub const COMMANDS: &[&str] = &[
    "reset --hard",
    "reset --hard HEAD~1",
    "reset --hard feature",
    "reset --hard swapped",
    "reset",
    "reset HEAD~1",
    "reset --soft HEAD~1",
    "reset --keep feature",
    "reset --merge",
    "checkout -- .",
    "checkout feature",
    "checkout feature -- .",
    "checkout -f feature",
    "checkout -f swapped",
    "checkout -f main~1",
    "checkout -m rival",
    "checkout -m -- c.txt",
    "checkout --theirs -- c.txt",
    "checkout -fb fresh feature",
    "checkout --orphan orphan",
    "switch main",
    "switch swapped",
    "switch --detach feature",
    "switch --discard-changes -C feature main",
    "restore .",
    "restore -S .",
    "restore -SW .",
    "restore --source=swapped .",
    "-C dir restore .",
    "clean -fd",
    "clean -fdx",
    "clean -ffdx",
    "clean -fX",
    "clean -fX -- cache/x",
    "rm -rf .",
    "rm -rf --cached .",
    "mv -f b.txt a.txt",
    "mv dir elsewhere",
    "stash",
    "stash -u",
    "stash -a",
    "stash --keep-index",
    "stash push -- c.txt",
    "stash pop",
    "stash apply",
    "stash branch popped",
    "stash drop",
    "stash drop stash@{1}",
    "stash clear",
    "merge feature",
    "merge swapped",
    "merge rival",
    "merge --autostash feature",
    "merge --squash feature",
    "merge --abort",
    "pull --no-rebase origin feature",
    "pull --rebase --autostash origin rival",
    "rebase feature",
    "rebase --autostash swapped",
    "rebase --force-rebase main replay",
    "rebase --abort",
    "rebase --skip",
    "rebase --continue",
    "cherry-pick feature",
    "cherry-pick main..replay",
    "cherry-pick --abort",
    "cherry-pick --skip",
    "revert --no-edit HEAD",
    "commit --amend -m amended",
    "commit -a --amend -m amended",
    "bisect start feature plain",
    "bisect good",
    "bisect reset",
    "branch -D side",
    "branch -f side main",
    "branch -M feature",
    "tag -d v1",
    "tag -f v1 feature",
    "update-ref -d refs/heads/side",
    "fetch -f origin feature:side",
    "read-tree --reset -u feature",
    "read-tree --empty",
    "checkout-index -af",
    "update-index --force-remove c.txt",
    "sparse-checkout set other",
    "sparse-checkout disable",
    "worktree remove ../linked",
    "worktree remove --force linked",
    "-c 'alias.nuke=!git stash -u && git stash drop' nuke",
    "-c 'alias.wipe=!git reset --hard && git clean -fdx' wipe",
];

pub const SUBMODULE_COMMANDS: &[&str] = &[
    "submodule update",
    "submodule update --force",
    "submodule deinit -f sub",
    "submodule foreach git clean -fdx",
    "submodule foreach git reset --hard",
    "reset --hard --recurse-submodules",
    "checkout -f --recurse-submodules plain",
    "rm -f sub",
];

/// Shell lines besides git's commands. `$M` is a mark, as in [`WORK`].
pub const PROGRAMS: &[&str] = &[
    "rm -f a.txt new.txt",
    "rm -rf dir un",
    "rm -f .env secret.log cache/x",
    "rm -rf ./*",
    "cp b.txt .env",
    "cp -f a.txt c.txt",
    "mv -f b.txt a.txt",
    "mv dir other/",
    "echo $M >a.txt",
    "echo $M >>c.txt",
    "echo $M >made.txt",
    "mkdir -p made/deep && echo $M >made/deep/file",
    ": >b.txt",
    "sed -i.old s/MARK/gone/ a.txt b.txt c.txt",
    "chmod 755 c.txt",
    "ln -sfn dir c.txt",
    "git show HEAD:a.txt >a.txt",
    "find . -name '*.txt' -delete",
    "find . -type f | xargs rm -f",
    "perl -e 'unlink glob q(*.txt), q(.env)'",
    "perl -e 'use File::Path; rmtree q(.git)'",
    "perl -e 'use File::Path; rmtree q(.git)'; git init -q; git add -A; git commit -qm anew",
    "perl -e 'use File::Path; chdir q(..); rmtree q(work)'",
    "echo $M >>b.txt; git commit -qam agents",
    "echo $M >made.txt; git add -A; git commit -qm agents; git tag agents",
    "git switch -qc agents; echo $M >>dir/d.txt; git commit -qam agents",
    "git add -A",
    "git commit -qam agents",
    "echo $M >>a.txt; git reset -q --hard",
    "git stash -q; git clean -fdq; git stash pop -q",
];

/// What a host's own edit tool writes.
pub const EDITED: &[&str] = &[
    "a.txt",
    "c.txt",
    ".env",
    "dir/deep/e.txt",
    "written/new.txt",
    "secret.log",
];
