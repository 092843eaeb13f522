//! GraphQL requests, by parsing the document down to the mutations that it would run.

use std::collections::HashMap;

use apollo_parser::{Parser, cst};
use serde_json::Value;

use super::rules::*;
use super::{is_unseen, member, mutations};
use crate::classify::Assessment;
use crate::model::GitHubHost;

const MAX_BYTES: usize = 1024 * 1024;
const MAX_NESTING: usize = 100;

/// The selections of each fragment, by its name.
type Fragments = HashMap<String, Vec<cst::SelectionSet>>;

pub(super) fn classify(host: &GitHubHost, request: &Value, assessment: &mut Assessment) {
    assessment.add(&READ);
    let Some(document) = parse(member(request, "query"), assessment) else {
        return;
    };

    // A fragment is taken out when it is first used, so that many operations sharing it cost no more than one.
    let mut fragments = fragments_of(&document);
    for operation in mutations_to_run(&document, &request["operationName"]) {
        let variables = Variables::of(&operation, member(request, "variables"));
        for field in top_fields(&operation, &mut fragments) {
            let input = || variables.input(&field);
            mutations::classify(host, &name(field.name()), &input, assessment);
        }
    }
}

/// As much of the query as can be read. What cannot is a finding.
fn parse(query: &Value, assessment: &mut Assessment) -> Option<cst::Document> {
    let text = match query {
        Value::Null => return None,
        _ if is_unseen(query) => {
            assessment.add(&UNSEEN_BODY);
            return None;
        }
        Value::String(text) if text.len() <= MAX_BYTES => text,
        _ => {
            assessment.add_because(
                &UNKNOWN_API,
                "its query is not text of at most 1 MiB".into(),
            );
            return None;
        }
    };

    let tree = Parser::new(text).recursion_limit(MAX_NESTING).parse();
    if tree.errors().len() > 0 {
        let reason =
            format!("its query is not valid GraphQL, or is nested more than {MAX_NESTING} deep");
        assessment.add_because(&UNKNOWN_API, reason);
    }
    Some(tree.document())
}

fn fragments_of(document: &cst::Document) -> Fragments {
    let mut fragments = Fragments::new();
    for definition in document.definitions() {
        if let cst::Definition::FragmentDefinition(fragment) = definition {
            let name = name(fragment.fragment_name().and_then(|it| it.name()));
            fragments
                .entry(name)
                .or_default()
                .extend(fragment.selection_set());
        }
    }
    fragments
}

/// The operation that `chosen` names, or else all of them, as far as they are mutations.
fn mutations_to_run(document: &cst::Document, chosen: &Value) -> Vec<cst::OperationDefinition> {
    let mut operations = Vec::new();
    for definition in document.definitions() {
        if let cst::Definition::OperationDefinition(operation) = definition {
            operations.push(operation);
        }
    }

    let is_chosen = |operation: &cst::OperationDefinition| *chosen == name(operation.name());
    if operations.iter().any(is_chosen) {
        operations.retain(is_chosen);
    }

    operations.retain(|it| {
        it.operation_type()
            .is_some_and(|kind| kind.mutation_token().is_some())
    });
    operations
}

/// The fields that an operation selects itself, or through fragments.
fn top_fields(operation: &cst::OperationDefinition, fragments: &mut Fragments) -> Vec<cst::Field> {
    let mut fields = Vec::new();
    let mut pending = Vec::from_iter(operation.selection_set());

    while let Some(selections) = pending.pop() {
        for selection in selections.selections() {
            match selection {
                cst::Selection::Field(field) => fields.push(field),
                cst::Selection::InlineFragment(fragment) => {
                    pending.extend(fragment.selection_set())
                }
                cst::Selection::FragmentSpread(spread) => {
                    let name = name(spread.fragment_name().and_then(|it| it.name()));
                    pending.extend(fragments.remove(&name).into_iter().flatten());
                }
            }
        }
    }
    fields
}

fn name(name: Option<cst::Name>) -> String {
    name.and_then(|name| name.ident_token())
        .map(|token| token.text().to_owned())
        .unwrap_or_default()
}

struct Variables {
    given: Value,
    defaults: HashMap<String, cst::Value>,
}

impl Variables {
    fn of(operation: &cst::OperationDefinition, given: &Value) -> Self {
        let definitions = operation
            .variable_definitions()
            .into_iter()
            .flat_map(|list| list.variable_definitions());
        let defaults = definitions
            .filter_map(|it| Some((name(it.variable()?.name()), it.default_value()?.value()?)))
            .collect();
        // GitHub also takes the variables as a string of JSON.
        let given = given
            .as_str()
            .and_then(|text| serde_json::from_str(text).ok())
            .unwrap_or_else(|| given.clone());
        Self { given, defaults }
    }

    /// A mutation's `input` argument, with its variables filled in.
    fn input(&self, field: &cst::Field) -> Value {
        let mut arguments = field
            .arguments()
            .into_iter()
            .flat_map(|list| list.arguments());
        self.evaluate(
            arguments
                .find(|argument| name(argument.name()) == "input")
                .and_then(|input| input.value()),
            true,
        )
    }

    fn evaluate(&self, value: Option<cst::Value>, with_variables: bool) -> Value {
        match value {
            Some(cst::Value::Variable(variable)) if with_variables => {
                match member(&self.given, &name(variable.name())) {
                    Value::Null => {
                        self.evaluate(self.defaults.get(&name(variable.name())).cloned(), false)
                    }
                    given => given.clone(),
                }
            }
            Some(cst::Value::ObjectValue(object)) => object
                .object_fields()
                .map(|field| {
                    (
                        name(field.name()),
                        self.evaluate(field.value(), with_variables),
                    )
                })
                .collect(),
            Some(cst::Value::ListValue(list)) => list
                .values()
                .map(|item| self.evaluate(Some(item), with_variables))
                .collect(),
            Some(cst::Value::BooleanValue(boolean)) => boolean.true_token().is_some().into(),
            Some(cst::Value::EnumValue(value)) => name(value.name()).into(),
            Some(cst::Value::StringValue(text)) => {
                let source = cst::CstNode::source_string(&text);
                serde_json::from_str(source.trim())
                    .unwrap_or_else(|_| source.trim().trim_matches('"').trim().into())
            }
            _ => Value::Null,
        }
    }
}
