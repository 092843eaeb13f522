//! git's configuration, as `git config --list` gives it.

#[derive(Debug, Clone)]
pub struct ConfigEntry {
    pub scope: String,
    /// Section and name are in lowercase.
    pub key: String,
    pub value: Option<String>,
}

/// git's configuration from every source, lowest first.
#[derive(Debug, Default)]
pub struct Config(pub Vec<ConfigEntry>);

impl Config {
    pub fn all<'a>(&'a self, key: &str) -> impl DoubleEndedIterator<Item = &'a str> {
        self.0
            .iter()
            .filter(move |entry| entry.key == key)
            .map(|entry| entry.value.as_deref().unwrap_or("true"))
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next_back()
    }

    pub fn flag(&self, key: &str) -> Option<bool> {
        self.get(key).map(is_true)
    }

    /// Each `(subsection, value)` of `section.*.name`.
    pub fn each<'a>(
        &'a self,
        section: &'a str,
        name: &'a str,
    ) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |entry| {
            let middle = entry
                .key
                .strip_prefix(section)?
                .strip_prefix('.')?
                .strip_suffix(name)?
                .strip_suffix('.')?;
            Some((middle, entry.value.as_deref().unwrap_or("true")))
        })
    }
}

pub fn is_true(value: &str) -> bool {
    !["", "false", "no", "off"].contains(&value.to_ascii_lowercase().as_str())
        && value.parse::<i64>() != Ok(0)
}

/// The settings that `GIT_CONFIG_COUNT` and its entries give. `None` if git will reject them.
pub fn counted_settings<'a>(
    variable: impl Fn(&str) -> Option<&'a str>,
) -> Option<Vec<(&'a str, &'a str)>> {
    let count: usize = variable("GIT_CONFIG_COUNT").unwrap_or("0").parse().ok()?;

    let mut settings = Vec::new();
    for index in 0..count {
        let value = variable(&format!("GIT_CONFIG_VALUE_{index}"));
        settings.push((
            variable(&format!("GIT_CONFIG_KEY_{index}"))?,
            value.unwrap_or(""),
        ));
    }
    Some(settings)
}
