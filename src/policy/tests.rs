//! Verdicts in an imagined repository that is on `main` and in which every name exists.

use manifest_schema::Decision::{Allow, Ask, Deny};
use manifest_schema::OrganisationPolicy;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::classify::{Classifier, all_rules, narrower, outgoing};
use crate::fuzz::Imagined;
use crate::model::{Location, Tool};

#[derive(Default)]
struct Setup {
    manifest: String,
    organisation: Option<&'static str>,
    full_approvals: bool,
    lacks_agent: bool,
}

impl Setup {
    fn of(manifest: &str) -> Self {
        Self {
            manifest: manifest.to_owned(),
            ..Self::default()
        }
    }

    /// The strictest ruling on `line`.
    fn ruling(&self, line: &str) -> Ruling {
        self.ruling_with(line, None)
    }

    /// The same, where looking at the repository has turned up `hazard` as well.
    fn ruling_with(&self, line: &str, hazard: Option<&'static Rule>) -> Ruling {
        let text = format!("schema-version: 1\nagent: {{id: bot}}\n{}", self.manifest);
        let organisation = self.organisation.map(|text| Organisation {
            file: "policy.yaml".to_owned(),
            repositories: None,
            deny: manifest_schema::from_yaml::<OrganisationPolicy>(text)
                .unwrap()
                .deny,
        });
        let facts = Imagined::default();
        let policy = Policy {
            manifest: &manifest_schema::parse(&text).unwrap(),
            table: &OnceCell::new(),
            source: "agent.yaml".to_owned(),
            organisations: organisation.as_slice(),
            full_approvals: self.full_approvals,
            has_agent: !self.lacks_agent,
            facts: &facts,
            repositories: None,
        };

        let words = shlex::split(line).unwrap();
        let tool = Tool::from_program(&words[0]).unwrap();
        let mut assessment =
            Classifier::new(&facts).command(tool, &Location::default(), &words[1..]);
        if let Some(hazard) = hazard {
            assessment.push(Finding::new(hazard));
        }
        policy.decide(&mut assessment).rulings.remove(0)
    }

    #[track_caller]
    fn decides(&self, line: &str, decision: Decision, key: &str) {
        let ruling = self.ruling(line);
        let Decider::Key { name, .. } = &ruling.decider else {
            panic!("no key decides `{line}`");
        };
        assert_eq!((ruling.decision, name.as_str()), (decision, key));
    }

    #[track_caller]
    fn refuses(&self, line: &str, rule: &str) {
        let ruling = self.ruling(line);
        assert_eq!((ruling.decision, ruling.finding.rule.id), (Deny, rule));
    }
}

const FORCE: &str = "git push -f origin topic";

#[test]
fn an_empty_manifest_allows_writes_and_denies_the_rest() {
    let setup = Setup::default();
    setup.decides("git commit", Allow, "github.policy.write");
    setup.decides(FORCE, Deny, "github.policy.destructive");
    setup.decides("gh secret set N", Deny, "github.policy.admin");
    setup.decides("git daemon", Deny, "github.policy.unknown");
}

#[test]
fn a_class_in_the_git_section_covers_only_git() {
    let setup = Setup::of("git: {policy: {destructive: ask}}");
    setup.decides(FORCE, Ask, "git.policy.destructive");
    setup.decides("gh repo delete o/r", Deny, "github.policy.destructive");
}

#[test]
fn the_strictest_effect_beats_the_class() {
    Setup::of("git: {policy: {destructive: deny, force: allow, force-push: ask}}").decides(
        FORCE,
        Ask,
        "git.policy.force-push",
    );
}

#[test]
fn an_id_beats_its_effects_and_counts_first_in_its_own_section() {
    Setup::of(
        "git: {policy: {force: deny, rules: {git.push.force: ask}}}\n\
         github: {policy: {rules: {git.push.force: deny}}}",
    )
    .decides(FORCE, Ask, "git.policy.rules.git.push.force");
}

#[test]
fn an_extension_is_decided_by_its_name() {
    let setup = Setup::of("git: {extensions: {town: allow}}");
    setup.decides("git town sync", Allow, "git.extensions.town");
    setup.decides("git city sync", Deny, "github.policy.unknown");
}

#[test]
fn allowing_the_unknown_lets_no_known_hazard_through() {
    Setup::of("git: {policy: {unknown: allow}}")
        .refuses("git push --frobnicate -f origin topic", "git.push.force");
}

#[test]
fn full_approvals_answer_an_ask_but_no_denial() {
    let setup = Setup {
        full_approvals: true,
        ..Setup::of("git: {policy: {force: ask}}")
    };
    setup.decides(FORCE, Allow, "git.policy.force");
    setup.refuses("gh repo delete o/r", "gh.repo.delete");
}

#[test]
fn declared_protected_branches_replace_the_usual_ones() {
    let setup = Setup::of("git: {policy: {destructive: allow}, protected-branches: [release/*]}");
    setup.refuses("git push -f origin release/1", "git.push.protected-branch");
    setup.decides("git push -f origin main", Allow, "git.policy.destructive");
}

#[test]
fn an_organisation_wins_over_the_manifest() {
    let setup = Setup {
        organisation: Some("deny: {rules: ['git.push.force*']}"),
        ..Setup::of("git: {policy: {rules: {git.push.force: allow}}}")
    };
    setup.refuses(FORCE, "git.push.force");
    assert_eq!(setup.ruling(FORCE).decider, Decider::Organisation);
}

#[test]
fn without_an_agent_only_a_local_push_runs() {
    let setup = Setup {
        lacks_agent: true,
        ..Setup::default()
    };
    setup.refuses("git push https://github.com/o/r main", "git.push.no-agent");
    setup.decides("git push ../bare main", Allow, "github.policy.write");
}

#[test]
fn strict_transfers_take_one_plain_url() {
    let setup = Setup::of("git: {transfers: strict}");
    setup.decides(
        "git push https://github.com/o/r main",
        Allow,
        "github.policy.write",
    );
    for line in [
        "git fetch",
        "git fetch git@github.com:o/r",
        "git -c a.b=c fetch https://github.com/o/r",
    ] {
        setup.refuses(line, "git.transfer.strict");
    }
}

#[test]
fn a_kind_decides_nothing_until_it_is_named() {
    Setup::default().decides("gh pr review 1 --approve", Allow, "github.policy.write");

    let setup = Setup::of("github: {policy: {rules: {gh.pr.review: allow, gh.pr.approve: ask}}}");
    setup.decides(
        "gh pr review 1 --approve",
        Ask,
        "github.policy.rules.gh.pr.approve",
    );
    setup.decides(
        "gh pr review 1 --comment",
        Allow,
        "github.policy.rules.gh.pr.review",
    );
}

#[test]
fn an_allowed_kind_carries_nothing_else_through() {
    let setup = Setup::of("github: {policy: {write: deny, rules: {gh.comment: allow}}}");
    setup.decides(
        "gh issue comment 1 -b x",
        Allow,
        "github.policy.rules.gh.comment",
    );
    setup.refuses("gh issue close 1 -c x", "gh.issue.write");
    setup.refuses(
        "gh api graphql -f 'query=mutation{addComment{a} closeIssue{a}}'",
        "gh.issue.write",
    );
}

#[test]
fn an_organisations_pattern_covers_narrower_ids_too() {
    let denying = |organisation| Setup {
        organisation: Some(organisation),
        ..Setup::default()
    };

    let setup = denying("deny: {rules: ['git.push.*']}");
    setup.refuses("git push", "git.push.to-protected");
    setup.decides("git push origin topic", Allow, "github.policy.write");
    denying("deny: {rules: ['gh.pr.app*']}").refuses("gh pr review 1 -a", "gh.pr.review");
}

#[test]
fn a_manifests_keys_are_exceptions_to_its_preset() {
    let setup = Setup::of("preset: contributor\ngit: {policy: {rules: {gh.pr.merge: allow}}}");
    setup.decides("gh pr merge 1", Allow, "git.policy.rules.gh.pr.merge");
    setup.decides("gh release create v1", Ask, "github.policy.releases");
    setup.refuses("git push", "git.push.to-protected");

    let setup = Setup::of("preset: solo\ngithub: {policy: {destructive: deny}}");
    setup.decides(FORCE, Deny, "github.policy.destructive");
    setup.decides("git reset --hard", Allow, "git.policy.discard");
}

#[test]
fn a_presets_question_does_not_loosen_the_manifests_denial() {
    let setup = Setup::of("preset: contributor\ngithub: {policy: {write: deny}}");
    for line in ["gh pr merge 1", "gh pr review 1 -a", "gh release create v1"] {
        setup.decides(line, Deny, "github.policy.write");
    }
}

#[test]
fn every_rule_that_a_preset_names_exists() {
    for preset in <manifest_schema::Preset as clap::ValueEnum>::value_variants() {
        for (key, _) in presets::keys(*preset) {
            if let Key::Rule(_, id) = key {
                assert!(all_rules().any(|rule| rule.id == id), "{id}");
            }
        }
    }
}

/// A call, and the same call made worse.
const WORSE: [(&str, &str); 9] = [
    ("git push origin topic", "git push origin topic main"),
    ("git push origin topic", "git push -f origin topic"),
    ("git push origin main", "git push -f origin main"),
    ("git commit", "git commit --no-verify"),
    ("git add a", "git add -f a"),
    ("gh gist create a", "gh gist create --public a"),
    (
        "gh api user/repos -F private=true",
        "gh api user/repos -F private=false",
    ),
    ("gh pr merge 1", "gh pr merge 1 --admin"),
    (
        "gh issue comment 1 -b x",
        "gh issue comment 1 -b x -R a.ghe.com/o/r",
    ),
];

/// A manifest with any preset or none, in which each key that bears on [`WORSE`] has any decision or none.
fn any_manifest() -> impl Strategy<Value = String> {
    let classes = ["write", "destructive", "admin", "unknown"];
    let effects = ["force", "force-push", "discard", "recoverable"];
    let mut ids = vec![
        "git.push",
        "git.push.force",
        "git.commit",
        "git.write",
        "gh.write",
    ];
    ids.extend([
        "gh.repo.create",
        "gh.pr.merge",
        "gh.pr.merge.admin",
        "gh.issue.write",
    ]);
    ids.extend(
        narrower::ALL
            .iter()
            .chain(outgoing::ALL)
            .map(|rule| rule.id),
    );

    let presets = [
        "",
        "preset: solo",
        "preset: contributor",
        "preset: reviewer",
    ];
    let git = (any_of([classes, effects].concat()), any_of(ids.clone()));
    let github = (any_of(classes.into()), any_of(ids));
    (select(presets.to_vec()), git, github).prop_map(|(preset, git, github)| {
        format!(
            "{preset}\ngit: {{policy: {{{}rules: {{{}}}}}}}\ngithub: {{policy: {{{}rules: {{{}}}}}}}",
            git.0, git.1, github.0, github.1
        )
    })
}

fn any_of(keys: Vec<&'static str>) -> impl Strategy<Value = String> {
    let decision = proptest::option::weighted(0.3, select(vec![Allow, Ask, Deny]));
    proptest::collection::vec(decision, keys.len()).prop_map(move |decisions| {
        let pairs = keys.iter().zip(decisions);
        let set = pairs.filter_map(|(key, decision)| Some(format!("{key}: {}, ", decision?)));
        set.collect()
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..crate::seeded() })]

    #[test]
    fn adding_a_hazard_never_loosens_a_verdict(manifest in any_manifest(), at in 0..WORSE.len()) {
        let setup = Setup::of(&manifest);
        for (plain, worse) in WORSE {
            prop_assert!(setup.ruling(worse).decision >= setup.ruling(plain).decision, "{worse}");
        }

        let (line, _) = WORSE[at];
        let plain = setup.ruling(line).decision;
        let hazards = narrower::ALL.iter().filter(|rule| narrower::is_hazard(rule));
        for hazard in hazards.chain(outgoing::ALL) {
            prop_assert!(setup.ruling_with(line, Some(hazard)).decision >= plain, "{}", hazard.id);
        }
    }
}
