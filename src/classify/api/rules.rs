//! The rules for GitHub. A command of gh's and the API call behind it share a rule.

use manifest_schema::Class;

use crate::classify::Rule;
use crate::model::Tool;

crate::classify::rule::rules! {
    READ: "gh.read" Read "it changes nothing",
        matches ["gh pr list", "gh api user", "gh repo delete --help", "gh api graphql -f 'query={viewer{login}}'"], does_not_match ["gh pr close 1"];
    WRITE: "gh.write" Write "it is an ordinary write",
        matches ["gh label create bug", "gh api repos/o/r/statuses/abc -f state=success"], does_not_match ["gh label list"];
    LOCAL_WRITE: "gh.local" Write "it would write files on this machine",
        matches ["gh pr checkout 1", "gh repo clone o/r", "gh run download 5"], does_not_match ["gh run view 5"];
    ISSUE: "gh.issue.write" Write "it would create or change an issue, or comment on one",
        matches ["gh issue create -t t -b 'git push --force'", "gh pr comment 1 -b hi", "gh api repos/o/r/issues -f title=t"],
        does_not_match ["gh issue view 1"];
    PR_CREATE: "gh.pr.create" Write "it would open a pull request",
        matches ["gh pr create -t t -b b", "gh api repos/o/r/pulls -f title=t"], does_not_match ["gh pr edit 1 -t t"];
    PR_WRITE: "gh.pr.write" Write "it would change a pull request",
        matches ["gh pr close 1", "gh api -X PATCH repos/o/r/pulls/1 -f state=closed"], does_not_match ["gh pr view 1"];
    PR_REVIEW: "gh.pr.review" Write "it would review a pull request",
        matches ["gh pr review 1 --approve", "gh api repos/o/r/pulls/1/reviews -f event=APPROVE"], does_not_match ["gh pr diff 1"];
    PR_MERGE: "gh.pr.merge" Write "it would merge a pull request",
        matches ["gh pr merge 1 -s", "gh api -X PUT repos/o/r/pulls/1/merge"], does_not_match ["gh pr merge 1 --disable-auto"];
    RELEASE: "gh.release.write" Write [Releases] "it would create or change a release",
        matches ["gh release create v1", "gh api repos/o/r/releases -f tag_name=v1"], does_not_match ["gh release list"];
    REPO_CREATE: "gh.repo.create" Write "it would create a repository",
        matches ["gh repo create n --private", "gh repo fork o/r", "gh api user/repos -f name=n"], does_not_match ["gh repo view"];
    WORKFLOW_RUN: "gh.workflow.run" Write "it would start or stop a workflow run",
        matches ["gh workflow run ci.yml", "gh api -X POST repos/o/r/actions/runs/5/cancel"], does_not_match ["gh run watch 5"];
    VARIABLE: "gh.variable.set" Write "it would set a variable for Actions",
        matches ["gh variable set N -b v", "gh api repos/o/r/actions/variables -f name=N"], does_not_match ["gh variable get N"];

    REPO_DELETE: "gh.repo.delete" Destructive "it would delete a repository",
        matches ["gh repo delete o/r --yes", "gh api -X DELETE repos/o/r"], does_not_match ["gh repo view o/delete"];
    ISSUE_DELETE: "gh.issue.delete" Destructive "it would delete an issue", instead "gh issue close",
        matches ["gh issue delete 2", "gh api graphql -f 'query=mutation{deleteIssue(input:{}){id}}'"], does_not_match ["gh issue close 2"];
    COMMENT_DELETE: "gh.comment.delete" Destructive "it would delete a comment", instead "edit the comment",
        matches ["gh pr comment 1 --delete-last", "gh api -X DELETE repos/o/r/issues/comments/1"], does_not_match ["gh pr comment 1 --edit-last -b x"];
    RELEASE_DELETE: "gh.release.delete" Destructive [Releases] "it would delete a release, or delete or replace its files",
        instead "publish a new release",
        matches ["gh release delete v1", "gh release upload v1 a --clobber", "gh api -X DELETE repos/o/r/releases/1"],
        does_not_match ["gh release upload v1 a"];
    MERGE_DELETE_BRANCH: "gh.pr.merge.delete-branch" Destructive "it would delete the pull request's branch after merging",
        instead "merge without --delete-branch",
        matches ["gh pr merge 1 -sd"], does_not_match ["gh pr merge 1 -s -d=false", "gh pr merge 1 -stdone"];
    CLOSE_DELETE_BRANCH: "gh.pr.close.delete-branch" Destructive "it would delete a branch that was never merged",
        instead "close it without --delete-branch",
        matches ["gh pr close 1 -d"], does_not_match ["gh pr close 1 -c -d"];
    REF_DELETE: "gh.ref.delete" Destructive "it would delete a branch or tag on GitHub",
        matches ["gh api -X DELETE repos/o/r/git/refs/heads/x", "gh release delete v1 --cleanup-tag",
            "gh api graphql -f 'query=mutation{deleteRef(input:{refId:\"X\"}){clientMutationId}}'"],
        does_not_match ["gh api repos/o/r/git/refs/heads/x"];
    REF_FORCE: "gh.ref.force" Destructive "it would overwrite a branch's history on GitHub", instead "merge instead",
        matches ["gh api -X PATCH repos/o/r/git/refs/heads/x -F force=true", "gh pr update-branch 1 --rebase", "gh repo sync o/r -b x --force"],
        does_not_match ["gh api -X PATCH repos/o/r/git/refs/heads/x -F force=false"];
    LOCAL_FORCE: "gh.local.force" Destructive [Discard] "it would reset a local branch, discarding its changes",
        instead "run it without --force",
        matches ["gh pr checkout 1 --force", "gh repo sync --force"], does_not_match ["gh pr checkout 1"];
    ACCESS_DELETE: "gh.access.delete" Destructive "it would delete a secret, key, member, rule or setting",
        matches ["gh secret delete N", "gh api -X DELETE repos/o/r/branches/main/protection"], does_not_match ["gh secret set N -b v"];
    DELETE: "gh.delete" Destructive "it would delete something on GitHub",
        matches ["gh label delete bug", "gh run delete 5", "gh api -X DELETE repos/o/r/labels/bug"],
        does_not_match ["gh api -X DELETE repos/o/r/issues/1/labels/bug"];
    CODESPACE_REBUILD: "gh.codespace.rebuild" Destructive "it would discard all of a codespace but its workspace",
        matches ["gh codespace rebuild -c c"], does_not_match ["gh codespace stop -c c"];

    MERGE_ADMIN: "gh.pr.merge.admin" Admin "it would merge past the branch's protection", instead "gh pr merge --auto",
        matches ["gh pr merge 12 --admin"], does_not_match ["gh pr merge 1 -s --subject --admin"];
    REPO_EDIT: "gh.repo.edit" Admin "it would change a repository's settings, name or owner",
        matches ["gh repo edit --visibility public", "gh repo archive", "gh api -X PATCH repos/o/r -F private=false"], does_not_match ["gh repo view"];
    SECRET: "gh.secret" Admin "it would change a secret",
        matches ["gh secret set N -b v", "gh api -X PUT repos/o/r/actions/secrets/N"], does_not_match ["gh secret list"];
    KEY: "gh.key" Admin "it would change which keys have access",
        matches ["gh ssh-key add k.pub", "gh api repos/o/r/keys -f key=k"], does_not_match ["gh ssh-key list"];
    WORKFLOW_TOGGLE: "gh.workflow.toggle" Admin "it would switch a workflow on or off",
        matches ["gh workflow disable ci.yml", "gh api -X PUT repos/o/r/actions/workflows/1/disable"], does_not_match ["gh workflow run ci.yml"];
    ADMIN: "gh.admin" Admin "it would change access, protection, or the settings of an account",
        matches ["gh api -X PUT repos/o/r/collaborators/bob", "gh project edit 1 --visibility PUBLIC"],
        does_not_match ["gh api repos/admin/keys/issues -f title=t"];

    UNKNOWN_COMMAND: "gh.unknown.command" Unknown "it is no command that can be judged", instead "check its spelling with gh --help",
        matches ["gh pr frobnicate", "gh codespace ssh -- ls"], does_not_match ["gh pr"];
    UNKNOWN_FLAG: "gh.unknown.flag" Unknown "it has a flag whose effect is not known", instead "check the flag with --help",
        matches ["gh pr view 1 --we"], does_not_match ["gh pr create -t --we"];
    UNKNOWN_API: "gh.api.unknown" Unknown "it is no API operation that can be judged",
        matches ["gh api -X POST frobnicate", "gh api graphql -f 'query=mutation{frobnicate{id}}'"], does_not_match ["gh api frobnicate"];
    NAMED_EXTENSION: "gh.extension.run" Unknown "it would run an extension that github.extensions names, with the token",
        matches ["gh sub-issue list 1", "gh extension exec sub-issue"], does_not_match ["gh stack", "gh extension install o/gh-sub-issue"];
    UNSEEN_BODY: "gh.api.unseen" Unknown "what it does is decided by a body that cannot be read",
        instead "pass the body with -f, or in a regular file",
        matches ["gh api graphql -F query=@missing"], does_not_match ["gh api repos/o/r/issues --input -"];

    TOKEN: "gh.token.show" Blocked "it would show a token", instead "run the gh command itself: it already has the token",
        matches ["gh auth token", "gh auth status -t", "gh api user -q env", "gh api user -q env.GH_TOKEN"],
        does_not_match ["gh auth status", "gh api user -q env.PR", "gh api user -q .env"];
    AUTH: "gh.auth.change" Blocked "it would change whom gh acts as", instead "ask the operator; the manifest sets the account",
        matches ["gh auth switch -u personal", "gh api user -H 'Authorization: token x'"], does_not_match ["gh auth status"];
    CONFIG: "gh.config.change" Blocked "it would change gh's configuration", instead "ask the operator to set github.config",
        matches ["gh config set editor vim"], does_not_match ["gh config get editor"];
    EXTENSION: "gh.extension" Blocked "it would define or run an alias, an extension or another program with the token",
        instead "use gh's own commands, or gh api; the operator can allow an installed extension under github.extensions",
        matches ["gh alias set x y", "gh extension install o/gh-x", "gh copilot", "gh stack"], does_not_match ["gh co 1"];
    INTERACTIVE: "gh.browser-or-editor" Blocked "it would open a browser or an editor",
        instead "leave out --web and --editor and pass text with --body; gh browse -n prints a URL",
        matches ["gh pr view 1 -w", "gh browse", "gh gist edit abc"], does_not_match ["gh run list -w ci.yml", "gh browse -n"];
    OTHER_HOST: "gh.other-host" Blocked "it would aim gh, and its token, somewhere other than the agent's GitHub host",
        matches ["gh pr list -R acme.ghe.com/o/r", "gh api http://api.github.com/user"],
        does_not_match ["gh issue comment 2 -b https://other.example/o/r"];
}

/// Whether a rule is about a change on GitHub, as opposed to a read or a change on this machine.
pub fn changes_github(rule: &Rule) -> bool {
    let changes = matches!(rule.class, Class::Write | Class::Destructive | Class::Admin);
    (changes || rule == &UNKNOWN_API)
        && rule.tool() == Some(Tool::Gh)
        && rule != &LOCAL_WRITE
        && rule != &LOCAL_FORCE
}
