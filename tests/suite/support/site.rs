//! A GitHub that remembers: the [emulator](super::emulator) has the issues, pull requests and comments of `o/r`, and the
//! mock before it has git's transport. The mock also turns the few GraphQL requests of gh's own commands into REST.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::emulator::{EmulatedApi, Emulator};
use super::*;

const COLLEAGUE_TOKEN: &str = "ghp_colleagueCOLLEAGUEcolleagueCOLLEAGU3";

pub struct Site {
    _emulator: Emulator,
    api: EmulatedApi,
    pub world: World,
    pub github: GitHub,
    /// A clone of `o/r`, in which `run` finds the agent `bot`.
    pub work: PathBuf,
    pub remote: PathBuf,
}

impl Site {
    pub fn new(preset: &str) -> Self {
        let (world, github, work) =
            operators_machine(&format!("  verify-cache: 1h\npreset: {preset}\n"));
        world.install(&work, &read(work.join(".agent-system/agent.yaml")));
        let remote = github.repositories.join("o/r.git");
        world.real_git(&work, "fetch -q origin");

        let people = [
            (AGENT_TOKEN, "bot"),
            (OPERATOR_TOKEN, "operator"),
            (COLLEAGUE_TOKEN, "ann"),
            ("owners-token", "o"),
        ];
        let emulator = Emulator::start(json!({
            "tokens": Value::from_iter(people.map(|(token, login)| (token, json!({"login": login})))),
            "users": (["o", "bot", "operator", "ann"].map(|login| json!({"login": login}))),
            "repos": [{"owner": "o", "name": "r"}],
        }));
        let api = emulator.api;
        for login in ["bot", "operator", "ann"] {
            send(
                api,
                "token owners-token",
                "PUT",
                &format!("collaborators/{login}"),
                json!({"permission": "push"}),
            );
        }
        github.route(move |request| answer(api, request));
        github.take();

        Self {
            _emulator: emulator,
            api,
            world,
            github,
            work,
            remote,
        }
    }

    /// A request of Ann's, a colleague, below `repos/o/r/`. It does not pass the mock.
    #[track_caller]
    pub fn ann(&self, method: &str, route: &str, body: Value) -> Value {
        let (status, answer) = send(
            self.api,
            &format!("token {COLLEAGUE_TOKEN}"),
            method,
            route,
            body,
        );
        assert!(status < 300, "{method} {route}: {status} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, route: &str) -> Value {
        self.ann("GET", route, Value::Null)
    }

    /// The bodies of an issue's comments.
    pub fn comments(&self, number: u64) -> Vec<Value> {
        let comments = self.get(&format!("issues/{number}/comments"));
        comments
            .as_array()
            .unwrap()
            .iter()
            .map(|it| it["body"].clone())
            .collect()
    }

    pub fn session(&self, options: &str, script: &str) -> Finished {
        self.world.session(&self.work, options, script).finish()
    }

    pub fn cli(&self, words: &str) -> Finished {
        self.world.cli(&self.work, words).finish()
    }

    /// The receipt of the latest call that has one.
    #[track_caller]
    pub fn last_receipt(&self) -> Value {
        let entries = self.world.list("log").into_iter();
        entries
            .map(|mut it| it["receipt"].take())
            .rfind(Value::is_object)
            .unwrap()
    }
}

fn send(
    api: EmulatedApi,
    authorization: &str,
    method: &str,
    route: &str,
    body: Value,
) -> (u16, Value) {
    let request = Request {
        host: String::new(),
        method: method.to_owned(),
        path: String::new(),
        headers: vec![
            ("authorization".to_owned(), authorization.to_owned()),
            ("content-type".to_owned(), "application/json".to_owned()),
        ],
        body: body.to_string().into(),
        login: None,
    };
    api.forward(&request, &format!("/repos/o/r/{route}"))
}

fn answer(api: EmulatedApi, request: &Request) -> Option<Reply> {
    request.login.as_ref()?;
    let line = request.api_line()?;
    let path = line.split_once(' ').unwrap().1;
    if path == "/graphql" {
        return Some(Reply::json(200, json!({"data": graphql(api, request)?})));
    }

    let (status, body) = path
        .starts_with("/repos/")
        .then(|| api.forward(request, path))?;
    // No body may follow this status.
    Some(if status == 204 {
        Reply {
            status,
            headers: String::new(),
            body: Vec::new(),
        }
    } else {
        Reply::json(status, body)
    })
}

/// The node id of issue or pull request 7 is `N_7`.
fn graphql(api: EmulatedApi, request: &Request) -> Option<Value> {
    let sent: Value = serde_json::from_slice(&request.body).unwrap();
    let (query, variables) = (sent["query"].as_str()?, &sent["variables"]);
    let input = &variables["input"];
    let rest = |method: &str, route: String, body: Value| {
        send(
            api,
            request.header("authorization").unwrap(),
            method,
            &route,
            body,
        )
        .1
    };
    let number = |id: &Value| id.as_str().unwrap().trim_start_matches("N_").to_owned();
    let node = |number: &str| {
        let issue = rest("GET", format!("issues/{number}"), Value::Null);
        let is_pull = issue["pull_request"].is_object();
        json!({
            "__typename": if is_pull { "PullRequest" } else { "Issue" },
            "id": format!("N_{number}"),
            "number": issue["number"],
            "url": format!("https://github.com/o/r/{}/{number}", if is_pull { "pull" } else { "issues" }),
            "title": issue["title"],
            "body": issue["body"],
            "state": issue["state"].as_str().unwrap_or("").to_uppercase(),
            "closed": issue["state"] == "closed",
            "author": {"login": issue["user"]["login"]},
            "repository": {"nameWithOwner": "o/r"},
        })
    };

    Some(if query.contains("nodes(ids") {
        json!({"nodes": Value::from_iter(variables["ids"].as_array()?.iter().map(|id| node(&number(id))))})
    } else if query.contains("IssueByNumber") {
        json!({"repository": {"hasIssuesEnabled": true, "issue": node(&variables["number"].to_string())}})
    } else if query.contains("closeIssue") {
        let id = variables.get("id").unwrap_or(&input["issueId"]);
        rest(
            "PATCH",
            format!("issues/{}", number(id)),
            json!({"state": "closed"}),
        );
        json!({"closeIssue": {"issue": {"id": id}}})
    } else if query.contains("updateIssue") {
        let fields = ["title", "body"]
            .into_iter()
            .filter(|it| input[it].is_string());
        rest(
            "PATCH",
            format!("issues/{}", number(&input["id"])),
            fields.map(|it| (it, input[it].clone())).collect(),
        );
        json!({"updateIssue": {"__typename": "UpdateIssuePayload"}})
    } else if query.contains("addComment") {
        let on = number(&input["subjectId"]);
        let made = rest(
            "POST",
            format!("issues/{on}/comments"),
            json!({"body": input["body"]}),
        );
        let url = format!(
            "https://github.com/o/r/issues/{on}#issuecomment-{}",
            made["id"]
        );
        json!({"addComment": {"commentEdge": {"node": {"url": url}}}})
    } else {
        return None;
    })
}
