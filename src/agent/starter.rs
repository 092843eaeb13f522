//! The manifest that `init` writes: a preset and an identity, with the comments that a newcomer needs to edit it.

use manifest_schema::{Id, Line, Preset, TokenVariable};

use crate::model::Person;

const TEMPLATE: &str = "\
# After each edit, run `agent-system install` to accept it.
schema-version: 1
# preset: solo

agent:
  # id: my-agent
  # name: My Agent               # author of its commits; without these, the repository's own identity
  # email: agent@example.com

github:
  # username: my-agent           # the login that its token must belong to
  # token: GH_TOKEN_MY_AGENT     # the NAME of the variable that holds it; default GH_TOKEN, then GITHUB_TOKEN

  # Exceptions to the preset: allow, ask or deny. `agent-system rules` lists the rules.
  # policy:
  #   rules:
  #     gh.pr.merge: ask
";

pub struct Starter {
    pub id: Id,
    pub preset: Preset,
    pub author: Option<Person>,
    pub username: Option<Line>,
    pub token: Option<TokenVariable>,
}

impl Starter {
    pub fn text(&self) -> String {
        let mut text = String::new();
        for line in TEMPLATE.lines() {
            text += &self.filled_in(line).unwrap_or_else(|| line.to_owned());
            text.push('\n');
        }
        text
    }

    /// What takes the place of a line `# KEY: …`, if that key has a value.
    fn filled_in(&self, line: &str) -> Option<String> {
        let (indent, comment) = line.split_once("# ")?;
        let (key, _) = comment.split_once(':')?;
        let value = match key {
            "preset" => self.preset.to_string(),
            // An id such as `null` or `1e3` would be read as something other than text.
            "id" if self.id.len() > 5 && self.id.starts_with(char::is_alphabetic) => {
                self.id.to_string()
            }
            "id" => quoted(&self.id),
            "name" => quoted(&self.author.as_ref()?.name),
            "email" => quoted(&self.author.as_ref()?.email),
            "username" => quoted(self.username.as_ref()?),
            "token" => quoted(self.token.as_ref()?),
            _ => return None,
        };
        Some(format!("{indent}{key}: {value}"))
    }
}

fn quoted(text: &str) -> String {
    serde_json::json!(text).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::embedded;

    fn written(id: &str, preset: Preset) -> manifest_schema::Manifest {
        let starter = Starter {
            id: id.parse().unwrap(),
            preset,
            author: None,
            username: None,
            token: None,
        };
        manifest_schema::parse(&starter.text()).unwrap()
    }

    #[test]
    fn init_writes_the_embedded_agent() {
        let preset = Preset::Reviewer;
        assert_eq!(written(embedded::ID, preset), embedded::manifest(preset));
    }

    #[test]
    fn any_id_is_written_as_text() {
        for id in ["null", "1e3", "0x10", "false", "docsbot", "my-bot", "1e-3"] {
            assert_eq!(&*written(id, Preset::Solo).agent.id, id);
        }
    }
}
