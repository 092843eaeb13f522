//! The rules for shell lines. Beyond these, other programs are not judged.

crate::classify::rule::rules! {
    REMOVE: "shell.rm" Write "it would delete files, which are saved first",
        matches ["rm -r u.txt", "find . -name '*.txt' -delete"], does_not_match ["rm -r node_modules", "rm a.txt"];
    REMOVE_TREE: "shell.rm-rf" Destructive "it would delete a whole tree of files",
        instead "leave it in place, or ask the operator to delete it",
        matches ["rm -rf build", "rm -R build --force", "rm -r .git", "find ~ -delete"], does_not_match ["rm -f a.txt", "echo rm -rf"];
    SUDO: "shell.sudo" Destructive "it would run a command as another user", instead "ask the operator to run it",
        matches ["sudo ls"], does_not_match ["echo sudo ls"];
    UNREADABLE: "shell.unreadable" Unknown "it runs git or gh past the shim, in a way that cannot be read beforehand",
        instead "call git or gh by that bare name, or write its arguments out",
        matches ["/usr/bin/git $COMMAND", "/usr/bin/git push origin \"$BRANCH\""],
        does_not_match ["/usr/bin/git commit -m \"$MESSAGE\"", "make $TARGET"];
}
