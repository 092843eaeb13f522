//! The tools of GitHub's MCP server, each as the `gh api` call that makes the same request.
//!
//! The names and the arguments are those of its published list (github/github-mcp-server, August 2026), with the older
//! names that it still takes. Where the server looks up a node id and then uses GraphQL, the REST request with the same
//! effect stands here. Every argument that is not part of the route goes into the body, so it is searched for secrets.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

const READS: &str = "actions_get actions_list download_workflow_run_artifact find_duplicate get_code_quality_finding \
    get_code_scanning_alert get_commit get_copilot_space get_dependabot_alert get_discussion get_discussion_comments \
    get_file_blame get_file_contents get_gist get_global_security_advisory get_issue get_issue_comments get_job_logs \
    get_label get_latest_release get_me get_notification_details get_project get_project_field get_project_item \
    get_pull_request get_pull_request_comments get_pull_request_diff get_pull_request_files get_pull_request_reviews \
    get_pull_request_status get_release_by_tag get_repository_tree get_secret_scanning_alert get_tag get_team_members \
    get_teams get_workflow get_workflow_job get_workflow_job_logs get_workflow_run get_workflow_run_logs \
    get_workflow_run_usage github_support_docs_search issue_dependency_read issue_read list_branches \
    list_code_scanning_alerts list_commits list_copilot_spaces list_dependabot_alerts list_discussion_categories \
    list_discussions list_gists list_global_security_advisories list_issue_fields list_issue_types list_issues list_label \
    list_notifications list_org_repository_security_advisories list_project_fields list_project_items list_projects \
    list_pull_requests list_releases list_repository_collaborators list_repository_security_advisories \
    list_secret_scanning_alerts list_starred_repositories list_tags list_workflow_jobs list_workflow_run_artifacts \
    list_workflow_runs list_workflows projects_get projects_list pull_request_read search_code search_commits \
    search_issues search_orgs search_pull_requests search_repositories search_users ui_get web_search";

/// Each line has the tools' names, a method, a route, and fields that are sent unless the call has them itself.
///
/// `TOOL.METHOD` is a tool with that `method` or `action`. `R` is `repos/{owner}/{repo}`. A tool's first line whose
/// arguments the call has is the one that counts. `MUTATION NAME` is a GraphQL mutation with those fields as its input.
const WRITES: &str = "
    actions_run_trigger.run_workflow|run_workflow POST R/actions/workflows/{workflow_id}/dispatches
    actions_run_trigger.rerun_workflow_run|rerun_workflow_run POST R/actions/runs/{run_id}/rerun
    actions_run_trigger.rerun_failed_jobs|rerun_failed_jobs POST R/actions/runs/{run_id}/rerun-failed-jobs
    actions_run_trigger.cancel_workflow_run|cancel_workflow_run POST R/actions/runs/{run_id}/cancel
    actions_run_trigger.delete_workflow_run_logs|delete_workflow_run_logs DELETE R/actions/runs/{run_id}/logs
    create_repository POST orgs/{organization}/repos private=true
    create_repository POST user/repos private=true
    delete_repository DELETE R
    fork_repository POST R/forks
    star_repository PUT user/starred/{owner}/{repo}
    unstar_repository DELETE user/starred/{owner}/{repo}
    create_branch POST R/git/refs ref=refs/heads/{branch}
    create_or_update_file PUT R/contents/{path}
    push_files|delete_file PATCH R/git/refs/heads/{branch} force=false
    create_gist POST gists public=false
    update_gist PATCH gists/{gist_id}
    label_write.create POST R/labels
    label_write.update PATCH R/labels/{name}
    label_write.delete DELETE R/labels/{name}
    issue_write.create|create_issue POST R/issues
    issue_write.update|update_issue|update_issue_body|update_issue_title|update_issue_state PATCH R/issues/{issue_number}
    update_issue_assignees|update_issue_labels|update_issue_milestone|update_issue_type PATCH R/issues/{issue_number}
    set_issue_fields POST R/issues/{issue_number}/issue-field-values
    assign_copilot_to_issue|assign_copilot_to_issue_with_intent POST R/issues/{issue_number}/assignees
    add_issue_comment POST R/issues/{issue_number}/comments body={body}
    add_issue_comment|add_issue_comment_reaction POST R/issues/comments/{comment_id}/reactions
    add_issue_comment|add_issue_reaction POST R/issues/{issue_number}/reactions
    sub_issue_write.add|add_sub_issue POST R/issues/{issue_number}/sub_issues
    sub_issue_write.remove|remove_sub_issue DELETE R/issues/{issue_number}/sub_issue
    sub_issue_write.reprioritize|reprioritize_sub_issue PATCH R/issues/{issue_number}/sub_issues/priority
    issue_dependency_write.add POST R/issues/{issue_number}/dependencies/blocked_by
    issue_dependency_write.remove DELETE R/issues/{issue_number}/dependencies/blocked_by/{related_issue_number}
    create_pull_request|create_pull_request_with_copilot POST R/pulls
    update_pull_request|update_pull_request_body|update_pull_request_title PATCH R/pulls/{pullNumber}
    update_pull_request_state|update_pull_request_draft_state PATCH R/pulls/{pullNumber}
    update_pull_request_branch PUT R/pulls/{pullNumber}/update-branch
    merge_pull_request PUT R/pulls/{pullNumber}/merge
    request_pull_request_reviewers|request_copilot_review POST R/pulls/{pullNumber}/requested_reviewers
    pull_request_review_write.create|create_pull_request_review POST R/pulls/{pullNumber}/reviews
    pull_request_review_write.submit_pending|submit_pending_pull_request_review POST R/pulls/{pullNumber}/reviews
    pull_request_review_write.delete_pending|delete_pending_pull_request_review POST R/pulls/{pullNumber}/reviews
    add_comment_to_pending_review|add_pull_request_review_comment POST R/pulls/{pullNumber}/comments
    add_reply_to_pull_request_comment POST R/pulls/{pullNumber}/comments/{commentId}/replies body={body}
    add_reply_to_pull_request_comment POST R/pulls/comments/{commentId}/reactions
    add_pull_request_review_comment_reaction POST R/pulls/comments/{comment_id}/reactions
    pull_request_review_write.resolve_thread MUTATION resolveReviewThread threadId={threadId}
    pull_request_review_write.unresolve_thread MUTATION unresolveReviewThread threadId={threadId}
    resolve_review_thread MUTATION resolveReviewThread threadId={threadID}
    unresolve_review_thread MUTATION unresolveReviewThread threadId={threadID}
    discussion_comment_write.add|discussion_comment_write.reply POST R/comments
    discussion_comment_write.update MUTATION updateDiscussionComment commentId={commentNodeID} body={body}
    discussion_comment_write.delete MUTATION deleteDiscussionComment id={commentNodeID}
    discussion_comment_write.mark_answer MUTATION markDiscussionCommentAsAnswer id={commentNodeID}
    discussion_comment_write.unmark_answer MUTATION unmarkDiscussionCommentAsAnswer id={commentNodeID}
    projects_write.delete_project_item|delete_project_item DELETE orgs/{owner}/projectsV2/{project_number}/items
    projects_write.delete_project_view DELETE orgs/{owner}/projectsV2/{project_number}/views
    projects_write.add_project_item|projects_write.update_project_item|add_project_item POST orgs/{owner}/projectsV2
    projects_write.update_project_items|projects_write.create_project|update_project_item POST orgs/{owner}/projectsV2
    projects_write.create_project_view|projects_write.update_project_view POST orgs/{owner}/projectsV2
    projects_write.create_project_status_update|projects_write.create_iteration_field POST orgs/{owner}/projectsV2
    dismiss_notification PATCH notifications/threads/{threadID}
    manage_notification_subscription PUT notifications/threads/{notificationID}/subscription
    manage_repository_notification_subscription PUT R/subscription
    mark_all_notifications_read PUT notifications";

/// What stays as it is in a route. A branch and a file's path have slashes of their own.
const IN_SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
const IN_PATH: &AsciiSet = &IN_SEGMENT.remove(b'/');

fn lines() -> impl Iterator<Item = Vec<&'static str>> {
    WRITES
        .trim()
        .lines()
        .map(|line| line.split_whitespace().collect())
}

pub fn only_reads(tool: &str) -> bool {
    READS.split(' ').any(|read| read == tool)
}

pub fn is_known(tool: &str) -> bool {
    let mut names = lines().flat_map(|line| line[0].split('|'));
    only_reads(tool) || names.any(|name| name.split('.').next() == Some(tool))
}

/// gh's arguments for a call of `tool`. For one that is not known they name no route, which makes the call unknown.
pub fn as_gh_api(tool: &str, arguments: &Value) -> Vec<String> {
    if only_reads(tool) {
        let repository = filled("repos/{owner}/{repo}", arguments, Encoding::Route);
        return vec!["api".to_owned(), repository.unwrap_or("user".to_owned())];
    }

    let with_method = format!("{tool}.{}", arguments["method"].as_str().unwrap_or(""));
    let mut own_lines = lines().filter(|line| {
        line[0]
            .split('|')
            .any(|name| name == tool || name == with_method)
    });
    let args = own_lines.find_map(|line| request(&line[1..], arguments));
    args.unwrap_or_else(|| {
        let mut args = ["api", "--method=POST", "unknown-mcp-tool"]
            .map(str::to_owned)
            .to_vec();
        args.push(format!("--raw-field=tool={tool}"));
        add_fields("arguments", arguments, &mut args);
        args
    })
}

/// `None` if the call lacks an argument that `line` needs.
fn request(line: &[&str], arguments: &Value) -> Option<Vec<String>> {
    let [method, route, fields @ ..] = line else {
        return None;
    };
    let mut body = arguments.as_object()?.clone();
    body.retain(|name, value| {
        name != "method" && !value.is_null() && !route.contains(&format!("{{{name}}}"))
    });

    let mut given = serde_json::Map::new();
    for (name, template) in fields.iter().filter_map(|field| field.split_once('=')) {
        let value = match template.parse::<bool>() {
            Ok(switch) => body.get(name).cloned().unwrap_or(switch.into()),
            Err(_) => filled(template, arguments, Encoding::None)?.into(),
        };
        given.insert(name.to_owned(), value);
    }

    let mut args = vec!["api".to_owned()];
    if *method == "MUTATION" {
        let input_type = format!("{}{}Input", route[..1].to_ascii_uppercase(), &route[1..]);
        let query = format!(
            "mutation($input: {input_type}!) {{ {route}(input: $input) {{ clientMutationId }} }}"
        );
        args.extend(["graphql".to_owned(), format!("--raw-field=query={query}")]);
        add_fields("input", &given.into(), &mut args);
        return Some(args);
    }

    let route = match route.strip_prefix('R') {
        Some(rest) => {
            body.retain(|name, _| name != "owner" && name != "repo");
            format!("repos/{{owner}}/{{repo}}{rest}")
        }
        None => (*route).to_owned(),
    };
    args.extend([
        format!("--method={method}"),
        filled(&route, arguments, Encoding::Route)?,
    ]);
    body.extend(given);
    for (name, value) in &body {
        add_fields(name, value, &mut args);
    }
    Some(args)
}

#[derive(Clone, Copy)]
enum Encoding {
    Route,
    None,
}

/// `template` with each `{NAME}` replaced by that argument. `None` if one is missing.
fn filled(template: &str, arguments: &Value, encoding: Encoding) -> Option<String> {
    let mut pieces = template.split(['{', '}']);
    let mut text = pieces.next()?.to_owned();

    while let (Some(name), Some(after)) = (pieces.next(), pieces.next()) {
        // The server's forerunner has this name for it.
        let older = arguments
            .get("pull_number")
            .filter(|_| name == "pullNumber");
        let value = match arguments.get(name).or(older)? {
            Value::String(value) if !value.is_empty() => value.clone(),
            Value::Number(number) => number.as_f64()?.to_string(),
            _ => return None,
        };
        text += &match (encoding, name) {
            (Encoding::None, _) => value,
            (Encoding::Route, "branch" | "path") => {
                utf8_percent_encode(&value, IN_PATH).to_string()
            }
            (Encoding::Route, _) => utf8_percent_encode(&value, IN_SEGMENT).to_string(),
        };
        text += after;
    }
    Some(text)
}

/// Adds `value` in gh's notation. Text goes by `--raw-field`, so an `@` in it names no file.
fn add_fields(key: &str, value: &Value, args: &mut Vec<String>) {
    match value {
        Value::String(text) => args.push(format!("--raw-field={key}={text}")),
        Value::Array(items) => items
            .iter()
            .for_each(|item| add_fields(&format!("{key}[]"), item, args)),
        Value::Object(fields) => {
            for (name, value) in fields {
                add_fields(&format!("{key}[{name}]"), value, args);
            }
        }
        plain => args.push(format!("--field={key}={plain}")),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    #[test]
    fn every_line_makes_a_request_from_its_own_arguments() {
        for line in lines() {
            let names = line[1..]
                .iter()
                .flat_map(|word| word.split(['{', '}']).skip(1).step_by(2));
            let arguments: Value = names
                .chain(["owner", "repo"])
                .map(|name| (name, "1"))
                .collect();

            assert!(request(&line[1..], &arguments).is_some(), "{line:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_argument_stays_one_part_of_the_route(owner in ".{1,12}") {
            let args = as_gh_api("merge_pull_request", &json!({"owner": owner, "repo": "r", "pullNumber": 1}));

            prop_assert_eq!(args[2].split(['/', '?', '#', '{']).count(), 6);
        }
    }
}
