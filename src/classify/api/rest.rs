//! REST calls, by method and normalised route.

use manifest_schema::Class;
use serde_json::Value;

use super::rules::*;
use super::{ApiRequest, effects, is_on, is_unseen, member, writes};
use crate::classify::{Assessment, Finding, Rule};
use crate::model::Target;

/// Which methods a line covers.
#[derive(Clone, Copy)]
enum On {
    Delete,
    /// POST, PUT and PATCH.
    Change,
    /// Both. Under an admin rule, DELETE is destructive as well.
    Any,
}
use On::*;

/// The first line that matches decides. A DELETE that none matches is `gh.delete`, and anything else is unknown.
static ROUTES: &[(On, &str, &Rule)] = &[
    (Change, "markdown/**", &READ),
    (Change, "R/releases/generate-notes", &READ),
    (Change, "orgs|users/*/attestations/bulk-list", &READ),
    (Change, "orgs|users/*/attestations/delete-request", &DELETE),
    (Change, "credentials/revoke", &ACCESS_DELETE),
    // Paths and ref names may hold any word, so these come before the patterns that look for words.
    (Change, "R/contents|git|statuses|labels/**", &WRITE),
    (Delete, "R/git/refs/**", &REF_DELETE),
    (Delete, "R/contents|labels/**", &DELETE),
    (Delete, "R", &REPO_DELETE),
    (Any, "R", &REPO_EDIT),
    (Any, "R/transfer|topics|autolinks|properties/**", &REPO_EDIT),
    (Delete, "R/issues|pulls/comments/*", &COMMENT_DELETE),
    (Delete, "R/comments/*", &COMMENT_DELETE),
    (Delete, "gists/*/comments/*", &COMMENT_DELETE),
    (Any, "R/issues|pulls/comments/*/reactions|pin/**", &WRITE),
    (Any, "R/comments|releases|issues/*/reactions/**", &WRITE),
    (
        Any,
        "R/issues/*/assignees|labels|lock|dependencies|relates_to|sub_issue|issue-field-values/**",
        &ISSUE,
    ),
    (Change, "R/issues/**", &ISSUE),
    (Change, "R/pulls", &PR_CREATE),
    (Change, "R/pulls/*/merge|merge-async", &PR_MERGE),
    (Change, "R/pulls/*/reviews/*/dismissals", &ADMIN),
    (Change, "R/pulls/*/reviews|comments/**", &PR_REVIEW),
    (Any, "R/pulls/*/requested_reviewers/**", &PR_WRITE),
    (Change, "R/pulls|stacks/**", &PR_WRITE),
    (Delete, "R/releases/**", &RELEASE_DELETE),
    (Change, "R/releases/**", &RELEASE),
    (Change, "R/forks|generate", &REPO_CREATE),
    (Change, "user/repos", &REPO_CREATE),
    (Change, "orgs/*/repos", &REPO_CREATE),
    (Any, "R/*/secrets/**", &SECRET),
    (Any, "R/environments/*/secrets/**", &SECRET),
    (Any, "orgs/*/*/secrets/**", &SECRET),
    (Any, "user/codespaces/secrets/**", &SECRET),
    (
        Any,
        "orgs/*/actions|agents/variables/*/repositories/**",
        &ADMIN,
    ),
    (Change, "R/actions|agents/variables/**", &VARIABLE),
    (Change, "R/environments/*/variables/**", &VARIABLE),
    (Change, "orgs/*/actions|agents/variables/**", &VARIABLE),
    (Delete, "R/environments/*/variables/**", &DELETE),
    (Delete, "orgs/*/actions|agents/variables/**", &DELETE),
    (Any, "R/keys/**", &KEY),
    (Any, "user/keys|gpg_keys|ssh_signing_keys/**", &KEY),
    (
        Change,
        "R/actions/workflows/*/enable|disable",
        &WORKFLOW_TOGGLE,
    ),
    (
        Change,
        "R/actions/runs/*/approve|pending_deployments|deployment_protection_rule",
        &ADMIN,
    ),
    (Change, "R/actions/runs|jobs|workflows/**", &WORKFLOW_RUN),
    (Change, "R/dispatches", &WORKFLOW_RUN),
    (
        Delete,
        "R/actions|agents/artifacts|caches|runs|variables/**",
        &DELETE,
    ),
    (Change, "R/check-suites/preferences", &ADMIN),
    (Change, "R/pages/builds|deployments/**", &WRITE),
    (
        Change,
        "R/code-scanning|dependabot|secret-scanning/alerts|sarifs|codeql/**",
        &WRITE,
    ),
    (Delete, "R/code-scanning/**", &DELETE),
    (
        Change,
        "R/attestations|check-runs|check-suites|codespaces|comments|commits|dependency-graph|deployments/**",
        &WRITE,
    ),
    (
        Change,
        "R/merge-upstream|merges|milestones|notifications|security-advisories/**",
        &WRITE,
    ),
    (Any, "R/subscription", &WRITE),
    (
        Any,
        "R/actions|automated-security-fixes|branches|code-quality|code-scanning|collaborators|environments|hooks/**",
        &ADMIN,
    ),
    (
        Any,
        "R/immutable-releases|import|interaction-limits|invitations|pages|private-vulnerability-reporting/**",
        &ADMIN,
    ),
    (
        Any,
        "R/rulesets|secret-scanning|vulnerability-alerts/**",
        &ADMIN,
    ),
    (Any, "gists/*/star", &WRITE),
    (Any, "notifications/**", &WRITE),
    (Any, "user/starred|following/**", &WRITE),
    (
        Any,
        "orgs|users/*/copilot-spaces/*/collaborators/**",
        &ADMIN,
    ),
    (Change, "gists|agents/**", &WRITE),
    (Change, "user/codespaces|packages/**", &WRITE),
    (
        Change,
        "user|users|orgs/*/projectsV2|copilot-spaces|packages|artifacts/**",
        &WRITE,
    ),
    (Delete, "user/codespaces|packages/**", &DELETE),
    (
        Delete,
        "users|orgs/*/projectsV2|copilot-spaces|packages|attestations/**",
        &DELETE,
    ),
    (
        Any,
        "app|app-manifests|applications|enterprises|installation|orgs|teams|user/**",
        &ADMIN,
    ),
];

/// Whether `word` is known to follow a repository in a route, as `issues` does.
pub(super) fn is_repository_section(word: &str) -> bool {
    let patterns = ROUTES
        .iter()
        .filter_map(|(_, pattern, _)| pattern.strip_prefix("R/"));
    let sections = patterns.filter_map(|pattern| pattern.split('/').next());
    sections
        .flat_map(|words| words.split('|'))
        .any(|known| known == word)
}

pub(super) fn classify(request: &ApiRequest, assessment: &mut Assessment) {
    let route = request.route;
    let deletes = match request.method.as_str() {
        "" | "GET" | "HEAD" | "OPTIONS" => return assessment.add(&READ),
        "POST" | "PUT" | "PATCH" => false,
        "DELETE" => true,
        _ => return assessment.add(&UNKNOWN_API),
    };
    assessment.can_be_hazardous = true;

    let mut rules = Vec::new();
    if route.is_doubtful {
        rules.push(&UNKNOWN_API);
    }

    let covers = |on: On| matches!((on, deletes), (Any, _) | (Delete, true) | (Change, false));
    let rule = match ROUTES
        .iter()
        .find(|(on, pattern, _)| covers(*on) && route.matches(pattern))
    {
        Some((.., rule)) => *rule,
        None if deletes => &DELETE,
        None => &UNKNOWN_API,
    };
    if deletes && rule.class == Class::Admin {
        rules.push(&ACCESS_DELETE);
    }
    rules.push(rule);

    let mut target = Target::repository(route.repository());
    if route.matches("R/git/refs/*/**") {
        target = target.with_refs([format!(
            "refs/{}",
            route.segments[5..].join("/").trim_start_matches("refs/")
        )]);
        if !deletes && forces(request, assessment) {
            rules.push(&REF_FORCE);
        } else if !deletes {
            effects::advances(&target.refs[0].as_str().into(), assessment);
        }
    }
    effects::branch_of_route(request, assessment);
    if rule != &READ {
        writes::of_route(request, assessment);
    }
    // These make another repository, or move this one to another owner.
    if route.matches("R/forks|generate|transfer") {
        assessment.also_writes_to.push(None);
    }

    let narrower = if deletes {
        None
    } else {
        effects::narrower_of_route(request)
    };
    for rule in rules {
        let narrower = narrower.filter(|_| rule.class == Class::Write);
        assessment.push(Finding::new(rule).on(target.clone()).narrowed(narrower));
    }

    if route.matches("gists/*") && !deletes {
        judge_gist_files(request, assessment);
    }
}

fn forces(request: &ApiRequest, assessment: &mut Assessment) -> bool {
    let sets = request.parameter_sets(Some("force"));
    sets.iter()
        .any(|set| is_on(member(set, "force"), assessment))
}

/// A file that is set to null is deleted, as by `gh gist edit --remove`.
fn judge_gist_files(request: &ApiRequest, assessment: &mut Assessment) {
    for set in request.parameter_sets(Some("files")) {
        match member(&set, "files") {
            Value::Object(files) if files.values().any(Value::is_null) => assessment.add(&DELETE),
            files if is_unseen(files) => assessment.add(&UNSEEN_BODY),
            _ => {}
        }
    }
}
