//! Completing a receipt from what came back.

use serde_json::Value;

use super::{ChangedItem, Confirmation, Deed, FieldChange, MovedRef, Receipt, Tip};
use crate::git::is_object_id;
use crate::github::{Found, GitHub, RESTORABLE, comparable, is_text};
use crate::model::{Item, ItemKind};
use crate::secrets::Masker;

/// No page of GitHub's has a longer one.
const MAX_URL_BYTES: usize = 500;

impl Receipt {
    /// Takes in the API's answer. GraphQL reports a failure with the status 200.
    pub fn take_http_reply(&mut self, status: u16, body: &[u8]) {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let has_errors = json["errors"].as_array().is_some_and(|it| !it.is_empty());
        self.take_reply((200..300).contains(&status) && !has_errors, body);
    }

    /// Takes in how a call ended, and what it printed or returned: the API's JSON, or text with a URL in it.
    pub fn take_reply(&mut self, has_succeeded: bool, printed: &[u8]) {
        if !has_succeeded {
            self.result = Confirmation::Failed;
            return;
        }
        self.result = Confirmation::Succeeded;

        let printed = without_colour(&String::from_utf8_lossy(printed));
        let json = json_in(&printed);
        if let [only] = &mut self.items[..]
            && json["html_url"].is_string()
            && only.deed != Deed::Touched
        {
            return only.take_state(Found::of_json(&only.item.clone(), &json));
        }
        if let ([only], Some(tip)) = (&mut self.refs[..], json["object"]["sha"].as_str()) {
            only.new = Some(tip.to_owned()).into();
        }

        let urls = match json["html_url"].as_str() {
            Some(url) => urls_in(url),
            None => urls_in(&printed),
        };
        for changed in &mut self.items {
            changed.take_url(&urls);
        }
        // In any other answer of the API, a URL is that of something else.
        if self.items.is_empty() && (json.is_null() || json["html_url"].is_string()) {
            self.url = urls.last().map(|url| Masker::default().mask(url));
        }
    }

    /// Takes in the refs that a remote has accepted from a push.
    pub fn take_pushed(&mut self, has_succeeded: bool, accepted: Vec<MovedRef>) {
        self.result = match has_succeeded {
            true => Confirmation::Succeeded,
            false => Confirmation::Failed,
        };
        let planned = std::mem::replace(&mut self.refs, accepted);
        for moved in &mut self.refs {
            moved.is_confirmed = true;
            moved.is_protected = planned
                .iter()
                .any(|it| it.is_protected && it.name == moved.name);
        }
    }

    /// Reads what a successful reply has left open, such as the new tip of a branch that GitHub has rebased.
    ///
    /// `filtered_since` is when the call began, if `--jq` or the like has hidden what it made. A new comment's id is left
    /// for an undo to find, so that a comment never costs a request.
    pub fn fill_gaps(&mut self, github: &GitHub, filtered_since: Option<u64>) {
        if self.result != Confirmation::Succeeded {
            return;
        }

        for changed in &mut self.items {
            let mut fields = changed.fields.iter();
            let has_gap =
                fields.any(|(field, it)| it.after.is_none() && RESTORABLE.contains(&&**field));
            let found = match changed.deed {
                Deed::Changed if has_gap => github.item(&changed.item),
                Deed::Made if changed.url.is_none() && !changed.item.kind.is_comment() => {
                    let Some(since) = filtered_since else {
                        continue;
                    };
                    let siblings = github.siblings(&changed.item);
                    siblings.map(|all| all.into_iter().find(|it| changed.has_made(it, since)))
                }
                _ => continue,
            };
            if let Ok(Some(found)) = found {
                changed.take_state(found);
            }
        }

        for moved in self.refs.iter_mut().filter(|it| it.new == Tip::Unknown) {
            if let Some(repository) = &moved.repository
                && let Ok(tip) = github.tip(repository, &moved.name)
            {
                moved.new = tip.into();
            }
        }
    }

    /// A tool can fail after its write was made, as `gh pr merge -d` does at its local clean-up. So this reads what the
    /// call meant to change, and confirms what has changed. `printed` and `since` are the call's output and its start.
    pub fn check_after_failure(
        &mut self,
        github: &GitHub,
        printed: &[u8],
        since: u64,
        is_filtered: bool,
    ) {
        let printed = without_colour(&String::from_utf8_lossy(printed));
        let may_hide_its_making = is_filtered || self.items.len() > 1;

        for changed in &mut self.items {
            if changed.deed == Deed::Made {
                changed.check_making(github, &urls_in(&printed), since, may_hide_its_making);
            } else if changed.author.is_some()
                && let Ok(now) = github.item(&changed.item)
            {
                changed.check_change(now);
            }
        }

        for moved in self.refs.iter_mut().filter(|it| it.old != Tip::Unknown) {
            if let Some(repository) = &moved.repository
                && let Ok(now) = github.tip(repository, &moved.name).map(Tip::from)
                && now != moved.old
                && now == moved.new
            {
                moved.is_confirmed = true;
            }
        }
    }
}

/// How far GitHub's clock may be behind ours.
const SKEW_SECONDS: u64 = 120;

fn earliest_for(since: u64) -> String {
    crate::context::timestamp(since.saturating_sub(SKEW_SECONDS))
}

impl FieldChange {
    /// Whether `found` has in `field` the value that this change is known to have given it.
    fn is_as_in(&self, found: &Found, field: &str) -> bool {
        let now = found.fields.get(field);
        now.is_some_and(|value| Some(comparable(field, value)) == self.after)
    }
}

impl ChangedItem {
    fn check_making(&mut self, github: &GitHub, urls: &[&str], since: u64, may_be_hidden: bool) {
        let mut printed = self.clone();
        printed.take_url(urls);

        let found = if printed.item.number.is_some() {
            // gh also prints the URL of the pull request that a branch has already.
            let found = github.item(&printed.item).ok().flatten();
            found.filter(|it| it.created >= Some(earliest_for(since)))
        } else if may_be_hidden {
            let siblings = github.siblings(&self.item).unwrap_or_default();
            siblings.into_iter().find(|it| self.has_made(it, since))
        } else {
            None
        };
        if let Some(found) = found {
            self.take_state(found);
            self.is_confirmed = true;
        }
    }

    /// Confirms the fields that have become what the write meant them to be. `now` is `None` if the item is gone.
    fn check_change(&mut self, now: Option<Found>) {
        let Some(now) = now else {
            self.is_confirmed = self.deed == Deed::Deleted;
            return;
        };

        let mut done = self.fields.clone();
        done.retain(|field, change| {
            let was = change.before.as_ref().map(|value| comparable(field, value));
            change.is_as_in(&now, field) && was != change.after
        });
        self.is_confirmed = match self.deed {
            Deed::Changed => !done.is_empty(),
            Deed::Merged => !done.is_empty() && now.is_merged,
            _ => false,
        };
        if self.is_confirmed {
            self.fields = done;
        }
    }

    /// Whether `found` is what this write made, going by its text and by when it was made. `since` is in seconds.
    pub fn has_made(&self, found: &Found, since: u64) -> bool {
        let mut written: Vec<(&String, &FieldChange)> = self.fields.iter().collect();
        written.retain(|(field, change)| {
            change.after.is_some() && (is_text(field) || *field == "tag_name")
        });

        let has_text = written
            .iter()
            .all(|(field, change)| change.is_as_in(found, field));
        let is_recent = found
            .created
            .as_ref()
            .is_none_or(|created| *created >= earliest_for(since));
        !written.is_empty() && has_text && is_recent
    }

    /// `found` is how GitHub has the item after the write.
    fn take_state(&mut self, found: Found) {
        for (field, change) in &mut self.fields {
            if let Some(value) = found.fields.get(field) {
                change.after = Some(comparable(field, value));
            }
        }
        if self.deed == Deed::Made {
            let title = found.fields.get("title").and_then(Value::as_str);
            self.title = self
                .title
                .take()
                .or(title.map(|it| Masker::default().mask(it)));
        }
        self.url = found
            .url
            .filter(|url| is_plain_url(url))
            .or(self.url.take());
        self.item = found.item;
    }

    /// gh prints the URL of what it has made or changed.
    fn take_url(&mut self, urls: &[&str]) {
        if self.item.number.is_some() {
            return;
        }

        for url in urls.iter().rev() {
            match Item::at_url(url) {
                Some(item) if item.kind == self.item.kind => self.item = item,
                None if self.item.kind == ItemKind::Release && url.contains("/releases/") => {}
                _ => continue,
            }
            self.url = Some((*url).to_owned());
            return;
        }
    }
}

/// The JSON in `printed`, which may follow the headers that `--include` prints. Null if there is none.
fn json_in(printed: &str) -> Value {
    let body = match printed.starts_with("HTTP/") {
        true => printed.find("\n{").map_or("", |start| &printed[start..]),
        false => printed,
    };
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<Value>();
    values
        .next()
        .and_then(Result::ok)
        .filter(Value::is_object)
        .unwrap_or_default()
}

/// On a terminal, gh colours its JSON.
fn without_colour(printed: &str) -> String {
    let mut pieces = printed.split("\x1b[");
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let parameters = |c: char| c.is_ascii_digit() || c == ';' || c == '?';
        plain.extend(piece.trim_start_matches(parameters).chars().skip(1));
    }
    plain
}

/// Whether it is safe to show as a link, also in Markdown.
pub fn is_plain_url(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._~:/#%+".contains(c);
    (text.starts_with("https://") || text.starts_with("http://"))
        && text.len() <= MAX_URL_BYTES
        && text.chars().all(is_allowed)
}

fn urls_in(printed: &str) -> Vec<&str> {
    let words = printed.split(|c: char| c.is_whitespace() || c == '"');
    words.filter(|word| is_plain_url(word)).collect()
}

impl MovedRef {
    /// From a command of git's protocol, in which an id of zeroes stands for no ref.
    pub fn pushed(name: &str, old: &str, new: &str) -> Self {
        let tip = |id: &str| Tip::from(is_object_id(id).then(|| id.to_owned()));
        Self {
            name: name.to_owned(),
            old: tip(old),
            new: tip(new),
            ..Self::default()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn making(kind: ItemKind) -> Receipt {
        let item = Item {
            kind,
            repository: Some("o/r".into()),
            number: None,
            parent: None,
        };
        let changed = ChangedItem {
            item,
            deed: Deed::Made,
            url: None,
            title: None,
            author: None,
            is_others: false,
            is_confirmed: false,
            fields: Default::default(),
        };
        Receipt {
            items: vec![changed],
            ..Receipt::default()
        }
    }

    #[test]
    fn what_was_made_is_found_however_it_is_printed() {
        let url = "https://github.com/o/r/issues/7";
        for printed in [
            format!("Creating issue in o/r\n\n{url}\n"),
            format!(
                r#"{{"number":7,"html_url":"{url}","body":"https://github.com/o/r/issues/1"}}"#
            ),
            format!("HTTP/2.0 201 Created\nA: b\r\n\r\n{{\"number\":7,\"html_url\":\"{url}\"}}"),
            format!("\x1b[1;38m{{\x1b[m\"number\":7,\x1b[1;34m\"html_url\"\x1b[m:\"{url}\"}}"),
            format!(r#"{{"data":{{"createIssue":{{"issue":{{"url":"{url}"}}}}}}}}"#),
        ] {
            let mut receipt = making(ItemKind::Issue);
            receipt.take_reply(true, printed.as_bytes());
            assert_eq!(receipt.items[0].item.number, Some(7), "{printed}");
            assert_eq!(receipt.items[0].url.as_deref(), Some(url), "{printed}");
        }
    }

    #[test]
    fn a_graphql_error_is_a_failure() {
        let mut receipt = making(ItemKind::Issue);
        receipt.take_http_reply(200, br#"{"data":null,"errors":[{"message":"no"}]}"#);
        assert_eq!(
            (receipt.result, receipt.changed_items().count()),
            (Confirmation::Failed, 0)
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn only_a_plain_url_is_kept(printed in "(https://|\\x1b\\[|HTTP/|\\n|[{}\"<>)`]|\\PC){0,12}") {
            let mut receipt = Receipt::default();
            receipt.take_reply(true, printed.as_bytes());
            assert!(receipt.url.is_none_or(|url| is_plain_url(&url)));
        }
    }
}
