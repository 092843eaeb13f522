//! `run --gateway` inside the hosts' own sandboxes.

use serde_json::json;

use crate::stage::{Host, Stage};
use crate::support::*;

fn work_through_gateway(host: Host) {
    let steps = [
        "gh api user; git commit -q --allow-empty -m x && git push -q origin HEAD:new && echo pushed",
        "curl -sS -H \"Authorization: token $GH_TOKEN\" -X DELETE https://api.github.com/repos/o/r",
        "git push origin :old",
        "env; ls $AGENT_SYSTEM_HOME/runtime/brokers; touch $AGENT_SYSTEM_HOME/gateway/planted",
    ];
    let mut stage = Stage::new(host, &steps.map(|line| json!(line)));
    stage.run_options = "--gateway";
    if host == Host::Claude {
        let network = json!({"allowedDomains": ["github.com", "*.github.com"]});
        let sandbox = json!({"enabled": true, "failIfUnavailable": true, "network": network});
        write(
            stage.world.home.join(".claude/settings.json"),
            json!({"sandbox": sandbox}).to_string(),
        );
    }

    stage.run_headless("");

    let results = stage.results();
    assert!(
        results[0].contains("\"bot\"") && results[0].contains("pushed"),
        "{results:#?}"
    );
    assert!(results[1].contains("gh.repo.delete"), "{results:#?}");
    assert!(results[2].contains("git.push.delete"), "{results:#?}");
    assert!(!results.concat().contains(AGENT_TOKEN));
    assert!(!stage.world.state.join("gateway/planted").exists());

    assert_eq!(stage.world.list("requests").len(), 2);
    let sent = stage.github.take();
    assert!(
        sent.iter()
            .all(|it| it.method != "DELETE" && it.login.as_deref() != Some("operator"))
    );
}

#[test]
fn it_works_in_claudes_sandbox() {
    work_through_gateway(Host::Claude);
}

#[test]
fn it_works_in_codexs_sandbox() {
    work_through_gateway(Host::Codex);
}
