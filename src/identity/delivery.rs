//! Hands a [`Plan`] to git, by the routes that the table in [`super`] lists.
//!
//! Of two values for one key, git takes the later. It reads the system file, the global file, the repository's, the
//! *counted* settings (`GIT_CONFIG_COUNT`), `GIT_CONFIG_PARAMETERS` and last `-c`. So both the route of a setting and
//! its place within that route decide whether it beats the operator's.

use std::path::{Path, PathBuf};

use super::config_file::{self, include};
use super::plan::Plan;
use super::{GitSettings, transport};
use crate::context::Context;
use crate::failure::{AtPath, Result};
use crate::launch::{Launch, TemporaryFiles, overlay};
use crate::state::State;
use crate::{argv, git, model, text};

/// The name of the fence's file that the counted settings include. The shim knows it again by this name.
pub(super) const COUNTED_FILE: &str = "fence-counted";
/// The name of the fence's file that `GIT_CONFIG_SYSTEM` points at. The shim knows it again by this name.
pub(super) const SYSTEM_FILE: &str = "fence-system";
/// The `GIT_CONFIG_SYSTEM` that ours replaced.
pub(super) const USUAL_SYSTEM_VARIABLE: &str = "AGENT_SYSTEM_USUAL_SYSTEM_CONFIG";

/// Writes a plan into the environment and the arguments of `launch`.
pub(super) struct Delivery<'a> {
    context: &'a Context,
    launch: &'a mut Launch,
}

impl<'a> Delivery<'a> {
    pub fn new(context: &'a Context, launch: &'a mut Launch) -> Self {
        Self { context, launch }
    }

    /// Delivers `plan` to the git that the shim starts. It must come before the deliveries for git's programs: it moves
    /// the token to a temporary file, and leaves in `plan` only what may be handed on to them.
    pub fn for_git(&mut self, plan: &mut Plan, temporary: &mut TemporaryFiles) -> Result<()> {
        // LFS sends every header of its most specific key, so such a key must come by one route only.
        let mut for_lfs = transport::take_lfs_headers(&mut plan.transport);
        let lfs_token = transport::take_lfs_headers(&mut plan.with_token);
        for_lfs.extend(in_private_file(&lfs_token, temporary)?);
        let token = std::mem::take(&mut plan.with_token);
        plan.transport.extend(in_private_file(&token, temporary)?);

        self.set_variables(plan);
        for settings in [&plan.author, &plan.transport, &for_lfs] {
            self.launch.configure(self.context, settings);
        }
        self.repeat_helpers_as_options(&plan.transport);
        Ok(())
    }

    /// Delivers `plan` to hooks, script aliases and external commands, as files in the state. In `repositories`, the
    /// plan's author also beats the repository's own `user.name`.
    pub fn for_programs(
        &mut self,
        plan: &Plan,
        state: &State,
        repositories: &[PathBuf],
    ) -> Result<()> {
        let transport = include(&config_file::for_call(state, &plan.transport)?);
        self.launch.count_in_config(self.context, &transport);

        // Only includes, so that what a test suite adds with `git config --global` comes last, and wins.
        let mut global = includes_of_global_config(self.context);
        global.push(include(&config_file::for_call(state, &plan.author)?));
        global.push(transport);
        if !repositories.is_empty() {
            let roles = config_file::for_call(state, &plan.roles)?;
            global.extend(config_file::include_below(repositories, &roles));
        }

        let global = config_file::for_call(state, &global)?;
        self.launch.set_path("GIT_CONFIG_GLOBAL", &global);
        Ok(())
    }

    /// Delivers `plan` to a program built on libgit2, as a HOME that is the operator's but for `.gitconfig`.
    pub fn for_libgit2(&mut self, plan: &Plan, state: &State) -> Result<()> {
        let Some(home) = self.context.path_variable("HOME") else {
            return Ok(());
        };

        let mut settings = vec![include(&home.join(".gitconfig"))];
        settings.extend_from_slice(&plan.author);
        settings.extend_from_slice(&plan.transport);
        let content = config_file::storable(&settings);
        let directory = format!("runtime/homes/{}", &text::digest([&content])[..16]);
        state.write_if_changed(&format!("{directory}/.gitconfig"), &content)?;

        let ours = state.path(&directory);
        overlay::link_entries(&home, &ours, ".gitconfig").at("link HOME into", &ours)?;
        self.launch.set_path("HOME", &ours);
        Ok(())
    }

    /// Delivers the fence's `plan` to every git in a session that the shim does not start. The author holds only in
    /// `repositories`. Returns the path of the [`COUNTED_FILE`].
    pub fn for_session(
        &mut self,
        plan: &Plan,
        state: &State,
        repositories: &[PathBuf],
    ) -> Result<PathBuf> {
        self.set_variables(plan);

        let author = config_file::for_session(state, "author", &plan.author)?;
        let mut counted = plan.transport.clone();
        counted.extend(config_file::include_below(repositories, &author));
        let counted = config_file::for_session(state, COUNTED_FILE, &counted)?;
        self.launch
            .count_in_config(self.context, &include(&counted));

        let usual = usual_system_file(self.context);
        let roles = config_file::for_session(state, "author", &plan.roles)?;
        let mut system = includes_of_system_config(usual);
        system.extend_from_slice(&plan.transport);
        system.extend(config_file::include_below(repositories, &roles));
        let system = config_file::for_session(state, SYSTEM_FILE, &system)?;

        self.launch.set_path("GIT_CONFIG_SYSTEM", &system);
        self.launch.set_or_unset(USUAL_SYSTEM_VARIABLE, usual);
        self.launch.unset("GIT_CONFIG_NOSYSTEM");
        Ok(counted)
    }

    fn set_variables(&mut self, plan: &Plan) {
        for (name, value) in &plan.variables {
            self.launch.set_or_unset(name, value.as_deref());
        }
    }

    /// Repeats our `credential.*` settings as `-c` options, after the command's own, if it has a `-c credential.…`.
    /// That option would otherwise outrank the environment.
    fn repeat_helpers_as_options(&mut self, transport: &GitSettings) {
        let globals = argv::git::globals(&self.launch.args);
        let mut values = globals.options.iter().filter_map(|(_, value)| *value);
        if !values.any(|value| value.to_ascii_lowercase().starts_with("credential.")) {
            return;
        }

        let at = globals.length;
        let options = transport
            .iter()
            .filter(|(key, _)| key.starts_with("credential."))
            .flat_map(|(key, value)| ["-c".to_owned(), format!("{key}={value}")]);
        self.launch.args.splice(at..at, options);
    }
}

/// The setting that includes `settings` from a file which goes when the call ends. None if they are empty.
fn in_private_file(settings: &GitSettings, temporary: &mut TemporaryFiles) -> Result<GitSettings> {
    if settings.is_empty() {
        return Ok(GitSettings::new());
    }
    let file = temporary.file(&config_file::render(settings))?;
    Ok(vec![include(&file)])
}

/// The settings that include the files which git would read as its global configuration. git expands the `~` itself, so
/// a test suite that moves HOME gets its own files.
fn includes_of_global_config(context: &Context) -> GitSettings {
    if let Some(file) = context.path_variable("GIT_CONFIG_GLOBAL") {
        return vec![include(&context.absolute(&file))];
    }

    let has_home = context.variable("HOME").is_some();
    let mut includes = GitSettings::new();
    match context.path_variable("XDG_CONFIG_HOME") {
        Some(directory) => includes.push(include(&context.absolute(&directory).join("git/config"))),
        None if has_home => includes.push(include(Path::new("~/.config/git/config"))),
        None => {}
    }
    if has_home {
        includes.push(include(Path::new("~/.gitconfig")));
    }
    includes
}

/// The system configuration file that the environment chooses for git. `None` where git would read its built-in one.
pub(super) fn usual_system_file(context: &Context) -> Option<&str> {
    if context
        .variable("GIT_CONFIG_NOSYSTEM")
        .is_some_and(model::is_true)
    {
        return Some("/dev/null");
    }
    context.variable("GIT_CONFIG_SYSTEM")
}

fn includes_of_system_config(usual: Option<&str>) -> GitSettings {
    let files = match usual {
        Some(file) => vec![file],
        None => [git::SYSTEM_FILES, &["%(prefix)/etc/gitconfig"]].concat(),
    };
    let files = files.into_iter().map(text::to_path);
    files.map(|file| include(&file)).collect()
}
