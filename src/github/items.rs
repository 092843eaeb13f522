//! Reading an item: who wrote it, and what its fields are.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{GitHub, encoded, unanswered};
use crate::classify::ItemName;
use crate::failure::Result;
use crate::model::{Item, ItemKind};
use crate::text;

/// The fields that an undo can put back, by their names in the REST API.
pub const RESTORABLE: [&str; 11] = [
    "assignees",
    "base",
    "body",
    "draft",
    "labels",
    "name",
    "prerelease",
    "state",
    "state_reason",
    "tag_name",
    "title",
];

/// Each as a `PATCH` would take it, except that an empty text stands for null.
pub type Fields = BTreeMap<String, Value>;

/// Whether the field holds prose, which may be long, and may hold a secret.
pub fn is_text(field: &str) -> bool {
    matches!(field, "title" | "body" | "name")
}

/// A field's value, in a form that is the same before and after GitHub has tidied it. A text becomes its digest.
pub fn comparable(field: &str, value: &Value) -> Value {
    match value {
        _ if is_text(field) => {
            let prose = value.as_str().map_or(value.to_string(), str::to_owned);
            let prose = if value.is_null() { "" } else { prose.trim() };
            format!(
                "sha256:{}",
                &text::digest([prose.replace("\r\n", "\n")])[..32]
            )
            .into()
        }
        Value::Array(names) => {
            let names = names.iter().filter_map(Value::as_str);
            let mut names: Vec<String> = names.map(str::to_lowercase).collect();
            names.sort();
            names.dedup();
            names.into()
        }
        Value::Null => "".into(),
        _ => value.clone(),
    }
}

/// The branch of a pull request.
#[derive(Clone)]
pub struct Head {
    pub repository: Option<String>,
    pub branch: String,
    pub tip: Option<String>,
}

/// An item as GitHub has it.
#[derive(Clone)]
pub struct Found {
    pub item: Item,
    pub url: Option<String>,
    pub author: Option<String>,
    pub fields: Fields,
    pub is_merged: bool,
    pub head: Option<Head>,
    /// In RFC 3339.
    pub created: Option<String>,
}

fn owned(value: &Value) -> Option<String> {
    value.as_str().map(str::to_owned)
}

impl Found {
    /// From the REST API's JSON for `known`, of which at least the kind is right.
    pub fn of_json(known: &Item, json: &Value) -> Self {
        let url = owned(&json["html_url"]);
        let of_url = url.as_deref().and_then(Item::at_url);
        let number = &json[if known.kind.has_state() {
            "number"
        } else {
            "id"
        }];
        let item = Item {
            kind: match json["pull_request"].is_object() {
                true => ItemKind::PullRequest,
                false => known.kind,
            },
            number: known.number.or(number.as_u64()),
            parent: known.parent.or(of_url.as_ref().and_then(|it| it.parent)),
            repository: known
                .repository
                .clone()
                .or(of_url.and_then(|it| it.repository)),
        };

        let head = owned(&json["head"]["ref"]).map(|branch| Head {
            repository: owned(&json["head"]["repo"]["full_name"]).map(|it| it.to_lowercase()),
            branch,
            tip: owned(&json["head"]["sha"]),
        });
        Self {
            fields: fields_in(item.kind, json),
            item,
            url,
            author: owned(&json["user"]["login"]).or(owned(&json["author"]["login"])),
            is_merged: json["merged"] == true
                || json["merged_at"].is_string()
                || json["pull_request"]["merged_at"].is_string(),
            head,
            created: owned(&json["created_at"]),
        }
    }

    /// From GraphQL's answer to [`GitHub::nodes`]. `kind` counts only if the node has no URL that says more.
    pub fn of_node(kind: ItemKind, node: &Value) -> Self {
        let known = node["url"].as_str().and_then(Item::at_url).unwrap_or(Item {
            kind,
            repository: owned(&node["repository"]["nameWithOwner"]).map(|it| it.to_lowercase()),
            number: None,
            parent: None,
        });
        let is_bot = node["author"]["__typename"] == "Bot";
        let login = owned(&node["author"]["login"]).map(|login| match is_bot {
            true => format!("{login}[bot]"),
            false => login,
        });

        let mut json = json!({
            "html_url": node["url"],
            "user": {"login": login},
            "body": node["body"],
            "head": {
                "ref": node["headRefName"],
                "sha": node["headRefOid"],
                "repo": {"full_name": node["headRepository"]["nameWithOwner"]},
            },
        });
        if let Some(is_closed) = node["closed"].as_bool() {
            json["title"] = node["title"].clone();
            json["state"] = if is_closed { "closed" } else { "open" }.into();
            json["state_reason"] = owned(&node["stateReason"])
                .map(|it| it.to_lowercase())
                .into();
            json["labels"] = node["labels"]["nodes"].clone();
            json["assignees"] = node["assignees"]["nodes"].clone();
            json["base"] = json!({"ref": node["baseRefName"]});
        }
        Self::of_json(&known, &json)
    }

    pub fn is_by(&self, login: &str) -> bool {
        let author = self.author.as_ref();
        author.is_some_and(|author| author.eq_ignore_ascii_case(login))
    }

    pub fn is_open(&self) -> bool {
        self.fields
            .get("state")
            .is_some_and(|state| state == "open")
    }
}

fn fields_in(kind: ItemKind, json: &Value) -> Fields {
    let mut fields = Fields::new();
    for field in RESTORABLE {
        let value = match (field, json.get(field)) {
            // Only GraphQL can make a pull request a draft.
            ("draft", _) if kind != ItemKind::Release => continue,
            (_, None) => continue,
            ("base", Some(base)) => base["ref"].clone(),
            ("labels", Some(labels)) => names_in(labels, "name"),
            ("assignees", Some(people)) => names_in(people, "login"),
            (_, Some(value)) => value.clone(),
        };
        fields.insert(
            field.to_owned(),
            if value.is_null() { "".into() } else { value },
        );
    }
    fields
}

fn names_in(list: &Value, key: &str) -> Value {
    let members = list.as_array().into_iter().flatten();
    members
        .filter_map(|it| it[key].as_str().or(it.as_str()))
        .collect()
}

/// An item of which only the repository and the kind are known.
fn any_in(repository: &str, kind: ItemKind) -> Item {
    Item {
        kind,
        repository: Some(repository.to_owned()),
        number: None,
        parent: None,
    }
}

impl GitHub {
    /// `None` if it is gone.
    pub fn item(&self, item: &Item) -> Result<Option<Found>> {
        let route = item.route();
        let route = route.ok_or_else(|| unanswered("it is not known which item is meant"))?;
        Ok(self.get(&route)?.map(|json| Found::of_json(item, &json)))
    }

    /// The item that a command means, if `known` has its repository and its kind.
    pub fn find(&self, known: &Item, name: &ItemName) -> Result<Option<Found>> {
        let Some(repository) = &known.repository else {
            return Ok(None);
        };

        match name {
            ItemName::Number(number) => self.item(&Item {
                number: Some(*number),
                ..known.clone()
            }),
            ItemName::Review { .. } => self.item(known),
            ItemName::Head(head) => self.pull_request_of(repository, head),
            ItemName::Tag(tag) => self.release_of(known, repository, tag),
            ItemName::Node(_) | ItemName::LastCommentOn(_) | ItemName::Unknown => Ok(None),
        }
    }

    /// The pull request of `BRANCH` or `OWNER:BRANCH`: an open one, or else the latest.
    pub fn pull_request_of(&self, repository: &str, head: &str) -> Result<Option<Found>> {
        let own = repository.split('/').next().unwrap_or_default();
        let (owner, branch) = head.split_once(':').unwrap_or((own, head));
        let route = format!(
            "repos/{repository}/pulls?head={}%3A{}&state=all",
            encoded(owner),
            encoded(branch)
        );

        let known = any_in(repository, ItemKind::PullRequest);
        let mut found = self.all(&known, &route, &[])?;
        // GitHub passes over a filter that it cannot read.
        found.retain(|it| it.head.as_ref().is_none_or(|head| head.branch == branch));
        Ok(found
            .into_iter()
            .max_by_key(|it| (it.is_open(), it.item.number)))
    }

    /// The open pull requests from or into the branch with this full name, or the release of that tag.
    pub fn resting_on(&self, repository: &str, name: &str) -> Result<Vec<Found>> {
        if let Some(tag) = name.strip_prefix("refs/tags/") {
            let known = any_in(repository, ItemKind::Release);
            let release = self.published_release(&known, repository, tag)?;
            return Ok(Vec::from_iter(
                release.filter(|it| it.item.number.is_some()),
            ));
        }
        let Some(branch) = name.strip_prefix("refs/heads/") else {
            return Ok(Vec::new());
        };

        let route = format!("repos/{repository}/pulls?base={}", encoded(branch));
        let mut resting = self.all(&any_in(repository, ItemKind::PullRequest), &route, &[])?;
        resting.retain(|it| it.fields.get("base").is_some_and(|base| base == branch));
        resting.extend(self.pull_request_of(repository, branch)?);
        resting.retain(Found::is_open);
        Ok(resting)
    }

    fn published_release(
        &self,
        known: &Item,
        repository: &str,
        tag: &str,
    ) -> Result<Option<Found>> {
        let route = format!("repos/{repository}/releases/tags/{}", encoded(tag));
        Ok(self.get(&route)?.map(|json| Found::of_json(known, &json)))
    }

    /// A draft has no tag yet, so only the list has it.
    fn release_of(&self, known: &Item, repository: &str, tag: &str) -> Result<Option<Found>> {
        if let Some(found) = self.published_release(known, repository, tag)? {
            return Ok(Some(found));
        }

        let route = format!("repos/{repository}/releases?per_page=100");
        let mut all = self.all(known, &route, &[])?.into_iter();
        Ok(all.find(|it| it.fields.get("tag_name").is_some_and(|name| name == tag)))
    }

    /// The items among which one like `known` must be: its parent's comments, or the latest of its kind. Newest first.
    pub fn siblings(&self, known: &Item) -> Result<Vec<Found>> {
        let Some(repository) = &known.repository else {
            return Ok(Vec::new());
        };

        let mut found = match (known.kind, known.parent) {
            (ItemKind::Comment | ItemKind::ReviewComment, Some(parent)) => {
                let section = known.kind.collection().trim_end_matches("/comments");
                let route = format!("repos/{repository}/{section}/{parent}/comments?per_page=100");
                self.all(known, &route, &["--paginate"])?
            }
            (kind, _) if kind.is_comment() => Vec::new(),
            (kind, _) => {
                let route = format!("repos/{repository}/{}", kind.collection());
                self.all(known, &route, &[])?
            }
        };
        found.sort_by_key(|it| std::cmp::Reverse(it.item.number));
        Ok(found)
    }

    fn all(&self, known: &Item, route: &str, options: &[&str]) -> Result<Vec<Found>> {
        let listed = self.list(route, options)?;
        Ok(listed.iter().map(|it| Found::of_json(known, it)).collect())
    }
}
