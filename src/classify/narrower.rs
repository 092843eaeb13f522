//! Narrower ids: what sets some calls apart from the others of their rule. Each is given for an effect, however that is
//! spelled.
//!
//! A *hazard* makes a call worse. It is a finding of its own, so it can only tighten a verdict: `git push --no-verify`
//! has `git.push` and `git.hooks.skip`, and the stricter of the two decides.
//!
//! A *kind* says which sort of write a finding is. Where the policy names it, it decides in the place of the finding's
//! rule, which is how a reviewer may comment on an issue but not close it.

use super::Rule;

static KINDS: [&Rule; 2] = [&APPROVE, &COMMENT];

/// Only the look-up before a write can find these, so `explain` never shows them.
pub static LOOKED_UP: [&Rule; 3] = [&OTHERS_ITEM, &BULK, &PUSH_MERGED];

pub fn is_kind(rule: &Rule) -> bool {
    KINDS.contains(&rule)
}

pub fn is_hazard(rule: &Rule) -> bool {
    ALL.contains(&rule) && !is_kind(rule)
}

super::rule::rules! {
    TO_PROTECTED: "git.push.to-protected" Write "it would put commits on a protected branch without a pull request",
        instead "push to a new branch and open a pull request",
        matches ["git push", "git push origin feature:main", "gh api -X PUT repos/o/r/contents/f"], does_not_match ["git push origin feature"];
    HOOKS_SKIP: "git.hooks.skip" Write "it would skip a hook that would otherwise run",
        instead "let the hook run, and mend what it complains of",
        matches ["git commit -n", "git -c core.hooksPath=/dev/null commit"], does_not_match ["git commit -m -n"];
    ADD_IGNORED: "git.add.ignored" Write "it would stage an ignored file",
        instead "leave it out, or change .gitignore if it belongs in the repository",
        matches ["git add -f i.log", "git add -Af"], does_not_match ["git add -f u.txt"];
    OTHERS_WORK: "git.others-work" Write "it would take or undo someone else's work",
        instead "name a stash entry of your own, add a new commit, or rebase before you squash",
        matches ["git reset --soft feature"], does_not_match ["git reset --soft HEAD~1", "git stash pop"];
    OTHERS_ITEM: "gh.others-work" Write "it would close or rewrite another author's issue, pull request, comment or release, or merge a pull request that this session did not open",
        instead "add a comment that says what you propose",
        matches ["gh issue close 2", "gh api -X PATCH repos/o/r/issues/comments/1 -f body=x", "gh pr merge 1"], does_not_match ["gh issue comment 2 -b x", "gh issue edit 2 --add-label bug"];
    BULK: "gh.bulk" Write "it is the 20th issue or pull request in a row that this session opens or closes",
        instead "stop, and tell the operator how many are left",
        matches ["gh issue create -t t -b b"], does_not_match ["gh issue comment 2 -b x"];
    PUSH_MERGED: "git.push.merged" Write "it would push to a branch whose pull request is merged or closed",
        instead "move the new commits to a new branch, and open a pull request for that",
        matches ["git push https://github.com/o/r feature"], does_not_match ["git push https://github.com/o/r :feature"];
    PUSH_TAG: "git.push.tag" Write "it would put a new tag on GitHub, which may start a release",
        instead "push only the branch, and leave the tag to the operator",
        matches ["git push https://github.com/o/r v1", "gh api repos/o/r/git/refs -f ref=refs/tags/v2"], does_not_match ["git push https://github.com/o/r feature"];
    IDENTITY: "git.identity" Write "it would change the name or email on the operator's own commits here",
        instead "leave it out, since the agent's commits have their own author; or give it to one command with `git -c`",
        matches ["git config user.email test@example.com", "git config --unset user.name"], does_not_match ["git config user.name Fixture"];
    PUBLISH: "gh.publish" Write "it would create something that anyone can read", instead "create it private",
        matches ["gh gist create --public a.txt", "gh repo create n --public", "gh api user/repos -f name=n"],
        does_not_match ["gh gist create a.txt", "gh api user/repos -f name=n -F private=true"];
    APPROVE: "gh.pr.approve" Write "it would approve a pull request", instead "gh pr review --comment",
        matches ["gh pr review 1 --approve", "gh api repos/o/r/pulls/1/reviews -f event=APPROVE"], does_not_match ["gh pr review 1 -c -b x"];
    COMMENT: "gh.comment" Write "it would comment",
        matches ["gh pr comment 1 -b x", "gh pr review 1 -r -b x", "gh api repos/o/r/issues/1/comments -f body=x"],
        does_not_match ["gh pr review 1 --approve", "gh issue close 1"];
    SECRET_SUSPECTED: "secret.suspected" Write "what it would send has the shape of a private key or a token",
        instead "take it out, or replace it with a placeholder",
        matches ["gh gist create key.pem"], does_not_match ["gh issue create -b 'rotate the key'"];
}
