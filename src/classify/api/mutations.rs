//! GitHub's GraphQL mutations, by name.

use serde_json::Value;
use wildmatch::WildMatch;

use super::nodes::{self, Mutation};
use super::rules::*;
use super::{effects, is_on, is_unseen, member, one_or_more, writes};
use crate::classify::{Assessment, BranchChange, Finding, Rule};
use crate::model::{GitHubHost, RepositoryAddress, Target};

/// The first line with a pattern that matches decides. A mutation that none matches is unknown.
static MUTATIONS: &[(&str, &Rule)] = &[
    ("__typename", &READ),
    ("deleteIssue", &ISSUE_DELETE),
    ("deleteRef deleteLinkedBranch", &REF_DELETE),
    ("delete*Comment", &COMMENT_DELETE),
    ("deleteIssueFieldValue", &ISSUE),
    (
        "*RepositoryRuleset *BranchProtectionRule *Enterprise* *IpAllowList* *VerifiableDomain* *Environment *MigratorRole",
        &ADMIN,
    ),
    (
        "*Migration *Migrations *MigrationSource *InteractionLimit *RepositoryCustomProperty *Sponsor* *CapBypassUsers",
        &ADMIN,
    ),
    (
        "updateOrganization* updateTeam* removeOutsideCollaborator accessUserNamespaceRepository createAttributionInvitation",
        &ADMIN,
    ),
    (
        "updateNotificationRestrictionSetting updateProjectV2Collaborators updateCheckSuitePreferences",
        &ADMIN,
    ),
    (
        "approveDeployments rejectDeployments dismissPullRequestReview",
        &ADMIN,
    ),
    (
        "createIssueType updateIssueType createIssueField updateIssueField",
        &ADMIN,
    ),
    ("delete*", &DELETE),
    (
        "updateRepository* archiveRepository unarchiveRepository updateTopics *TopicSuggestion setRepositoryCustomPropertyValues",
        &REPO_EDIT,
    ),
    ("createRepository cloneTemplateRepository", &REPO_CREATE),
    ("createPullRequest revertPullRequest", &PR_CREATE),
    (
        "mergePullRequest enablePullRequestAutoMerge enqueuePullRequest",
        &PR_MERGE,
    ),
    ("*PullRequestReview* *ReviewThread", &PR_REVIEW),
    (
        "*PullRequest* *equestReviews* requestCopilotCodeReview *FileAsViewed",
        &PR_WRITE,
    ),
    (
        "*Project* *Discussion* *Label *Reaction *Star *Upvote *UserList* *follow*",
        &WRITE,
    ),
    (
        "*Issue* addComment *minimizeComment *Assignable *Labelable *Lockable *BlockedBy *RelatesTo createLinkedBranch",
        &ISSUE,
    ),
    (
        "createRef updateRef updateRefs createCommitOnBranch mergeBranch *CheckRun *CheckSuite createDeployment*",
        &WRITE,
    ),
    (
        "changeUserStatus updateSubscription dismissRepositoryVulnerabilityAlert",
        &WRITE,
    ),
];

/// The inputs of only this many mutations are worked out, since each can be as large as the whole request.
const MAX_EXAMINED: usize = 200;

fn rule_for(name: &str) -> &'static Rule {
    for (patterns, rule) in MUTATIONS {
        if patterns.split(' ').any(|pattern| fits(pattern, name)) {
            return rule;
        }
    }
    &UNKNOWN_API
}

fn fits(pattern: &str, name: &str) -> bool {
    match pattern.contains('*') {
        true => WildMatch::new(pattern).matches(name),
        false => pattern == name,
    }
}

pub(super) fn classify(
    host: &GitHubHost,
    name: &str,
    input: &dyn Fn() -> Value,
    assessment: &mut Assessment,
) {
    let rule = rule_for(name);
    if rule == &READ {
        return assessment.add(rule);
    }
    let removes =
        name.starts_with("delete") || (name.starts_with("remove") && !name.contains("Bypass"));
    if removes && rule == &ADMIN {
        assessment.add(&ACCESS_DELETE);
    }

    let input = if assessment.mutations.len() < MAX_EXAMINED {
        input()
    } else {
        super::unseen()
    };
    // The ids of a new repository's owner and template say nothing of where it is.
    let ids = if rule == &REPO_CREATE {
        Vec::new()
    } else {
        nodes::ids_in(&input)
    };
    let mut finding = Finding::new(rule).narrowed(effects::narrower_of_mutation(name, &input));
    writes::of_mutation(name, &input, assessment);
    let mut ref_change = None;
    let mut named_refs = Vec::new();

    match name {
        "deleteRef" => {
            finding.target = Target::default().with_refs(ref_in(&input));
            ref_change = Some(BranchChange::Replace);
        }
        "updateRef" => ref_change = Some(update_ref(&input, assessment)),
        "updateRefs" => {
            for update in one_or_more(member(&input, "refUpdates")) {
                let change = update_ref(update, assessment);
                named_refs.extend(ref_in(update).map(|name| (name, change)));
            }
        }
        "createRef" => effects::advances(member(&input, "name"), assessment),
        "mergeBranch" => {
            let base = member(&input, "base");
            effects::advances(base, assessment);
            named_refs.extend(
                base.as_str()
                    .map(|it| (it.to_owned(), BranchChange::Advance)),
            );
        }
        "createCommitOnBranch" => {
            finding.target = commit_on_branch(member(&input, "branch"), assessment);
            ref_change = Some(BranchChange::Advance);
        }
        "addSubIssue" => {
            // A link changes both issues, and here the second can be named by its URL instead of its id.
            if let Some(url) = member(&input, "subIssueUrl").as_str() {
                assessment
                    .also_writes_to
                    .push(super::named_repository(host, url));
            }
        }
        "updatePullRequestBranch" => match member(&input, "updateMethod") {
            method if is_unseen(method) => assessment.add(&UNSEEN_BODY),
            method if method == "REBASE" => assessment.add(&REF_FORCE),
            _ => {}
        },
        "updateProject" | "updateProjectV2" => match member(&input, "public") {
            Value::Null => {}
            public if is_unseen(public) => assessment.add(&UNSEEN_BODY),
            _ => assessment.add(&ADMIN),
        },
        _ => {}
    }

    if finding.target.repository.is_none() {
        assessment.mutations.push(Mutation {
            ids,
            ref_change,
            named_refs,
        });
    }
    assessment.push(finding);
}

/// The ref that an input names, by its name or by its id.
fn ref_in(input: &Value) -> Option<String> {
    match input["name"].as_str() {
        Some(name) => Some(format!("refs/{}", name.trim_start_matches("refs/"))),
        None => nodes::ref_named_by(input["refId"].as_str()?),
    }
}

fn update_ref(update: &Value, assessment: &mut Assessment) -> BranchChange {
    let new_object = member(update, "afterOid");
    if is_unseen(new_object) {
        assessment.add(&UNSEEN_BODY);
    }

    let is_null = |object: &str| object.bytes().all(|digit| digit == b'0');
    let rule = if new_object.as_str().is_some_and(is_null) {
        &REF_DELETE
    } else if is_on(member(update, "force"), assessment) {
        &REF_FORCE
    } else {
        if let Some(name) = ref_in(update) {
            effects::advances(&name.into(), assessment);
        }
        return BranchChange::Advance;
    };

    assessment.push(Finding::new(rule).on(Target::default().with_refs(ref_in(update))));
    BranchChange::Replace
}

/// The one mutation that can name its repository outright.
fn commit_on_branch(branch: &Value, assessment: &mut Assessment) -> Target {
    match branch["id"].as_str() {
        Some(id) => {
            if let Some(name) = nodes::ref_named_by(id) {
                effects::advances(&name.into(), assessment);
            }
            Target::default()
        }
        None => {
            effects::advances(member(branch, "branchName"), assessment);
            let named = &branch["repositoryNameWithOwner"];
            let name = named.as_str().filter(|_| !is_unseen(named));
            Target::repository(
                name.map(|name| RepositoryAddress::GitHub(name.to_ascii_lowercase())),
            )
        }
    }
}
