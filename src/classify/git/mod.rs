//! git: finds the command behind global options, aliases and autocorrection, and hands it to its classifier.
//!
//! `git -C app -c alias.nuke='clean -fd' nuke` is judged in steps. The global options become the [`Location`] at which
//! every question is asked. `nuke` is no command, so its alias is looked up there and judged in turn. `commands.rs` maps
//! `clean` to its classifier, which parses the options by the table and reports `git.clean`. Last, each `-c` is judged.

mod commands;
mod config;
mod fetch;
mod footprints;
mod history;
mod hooks;
mod lfs;
mod maintenance;
mod others;
mod programs;
mod push;
mod questions;
mod refs;
mod refspec;
mod replaced;
pub mod rules;
mod sent;
mod settled;
mod submodule;
mod transfer;
mod work_tree;

use commands::Handling;
pub(super) use hooks::is_hook_switch;

use super::{
    Assessment, Authorship, Canonical, Classifier, Facts, Finding, Rule, option_name, shell,
};
use crate::argv::{self, Parsed};
use crate::classify::DYNAMIC;
use crate::model::{Location, RepositoryAddress, Stakes, Target, Tool};
use crate::text;

/// One git command on its way through a classifier.
pub(super) struct Git<'a> {
    classifier: &'a Classifier<'a>,
    facts: &'a dyn Facts,
    location: Location,
    name: &'a str,
    args: &'a [String],
    assessment: &'a mut Assessment,
    has_said_what_it_changes: bool,
}

pub(super) fn assess(
    classifier: &Classifier,
    location: &Location,
    args: &[String],
    assessment: &mut Assessment,
) {
    let globals = argv::git::globals(args);
    let mut location = location.clone();
    if globals.unrecognised.is_empty() && !globals.prints_and_exits {
        location.globals.extend_from_slice(&args[..globals.length]);
    }
    assessment.needs.location = location.clone();

    let (name, args) = match args[globals.length..].split_first() {
        Some((name, args)) if !globals.prints_and_exits => (name.as_str(), args),
        _ => ("help", &[][..]),
    };
    let mut git = Git {
        classifier,
        facts: classifier.facts,
        location,
        name,
        args,
        assessment,
        has_said_what_it_changes: false,
    };

    // A credential must be found before any question, which would put it in a process list. The other settings are
    // judged last, since what they do depends on the command.
    let settings = config::given_settings(&git, &globals);
    config::refuse_credentials(&mut git, &settings);
    if let Some(option) = globals.unrecognised.first() {
        git.unknown_option("", option);
    }
    git.dispatch();
    for setting in &settings {
        config::for_one_command(&mut git, setting);
    }
    if globals
        .options
        .iter()
        .any(|(name, _)| *name == "--exec-path")
    {
        git.add(&rules::PROGRAM);
    }
    git.complete_footprint();

    if git
        .location
        .globals
        .iter()
        .any(|global| global.contains(DYNAMIC))
    {
        git.assessment.rests_on_computed_word |= git.assessment.can_be_hazardous;
    }
    if assessment
        .findings
        .iter()
        .any(|finding| finding.rule != &rules::READ)
    {
        assessment.remove(|finding| finding.rule == &rules::READ);
        assessment.needs.inert = false;
    }
}

/// Whether the command's name alone shows it to be an inert read.
pub fn is_plainly_inert(args: &[String]) -> bool {
    let globals = argv::git::globals(args);
    let configures = globals
        .options
        .iter()
        .any(|(option, _)| matches!(*option, "-c" | "--config-env" | "--exec-path"));
    !configures
        && globals.unrecognised.is_empty()
        && args
            .get(globals.length)
            .is_some_and(|name| matches!(commands::handling(name), Some(Handling::Inert)))
}

impl<'a> Git<'a> {
    fn dispatch(&mut self) {
        let handling = commands::handling(self.name);
        let first = self.args.first().map(String::as_str);
        if first == Some("--help") && self.name != "help" {
            self.begin();
            return commands::help(self, &self.args[1..]);
        }
        if (handling.is_none() || commands::may_be_absent(self.name))
            && let Some(alias) = self.alias(self.name)
        {
            return self.follow_alias(&alias);
        }
        self.begin();
        let usage_only = self.args.len() == 1
            && matches!(
                first,
                Some("-h" | "--git-completion-helper" | "--git-completion-helper-all")
            );
        match handling {
            Some(_) if usage_only && self.name != "ls-remote" => self.inert(),
            Some(Handling::Inert) => self.inert(),
            Some(Handling::Always(rule)) => self.add(rule),
            Some(Handling::Adds(classify)) => {
                self.only_adds();
                classify(self);
            }
            Some(Handling::Depends(classify)) => classify(self),
            None => self.external(),
        }
    }

    fn begin(&mut self) {
        let command = Canonical::new(format!("git {}", self.name), self.args, &self.location);
        self.assessment.commands.push(command);
    }

    /// Says that the command acts on these directories, and not on the repository that it runs in.
    fn acts_on(&mut self, directories: &[&str]) {
        self.assessment.writes_elsewhere |=
            directories.iter().any(|it| it.contains(DYNAMIC)) || self.location.is_computed();
        if let Some(command) = self.assessment.commands.last_mut() {
            command.directories = super::owned(directories);
        }
    }

    /// The alias of this name, unless a command wins over it.
    fn alias(&self, name: &str) -> Option<String> {
        let config = self.config();
        let keys = [
            format!("alias.{}", name.to_ascii_lowercase()),
            format!("alias.{name}.command"),
        ];
        let entry = config.0.iter().rfind(|entry| keys.contains(&entry.key))?;

        if self.has_command(name) && !commands::is_deprecated(name) {
            return None;
        }
        entry.value.clone()
    }

    fn follow_alias(&mut self, alias: &str) {
        self.assessment.evidence.push(alias.to_owned());
        if let Some(script) = alias.strip_prefix('!') {
            self.begin();
            self.add(&rules::WRITE);
            // git runs it from the top of the work tree, with the arguments appended.
            let location = self.child_location(self.top_level());
            let script = if self.args.is_empty() {
                script.to_owned()
            } else {
                format!("{script} \"$@\"")
            };
            return self.run_script(&location, &script, self.args);
        }
        match argv::git::split_alias(alias) {
            Some(words) => self.run_git(&self.location.clone(), &[&words, self.args].concat()),
            None => self.add(&rules::UNKNOWN_COMMAND),
        }
    }

    /// What `help.autocorrect` would run in place of this command.
    fn autocorrection(&self) -> Option<String> {
        let config = self.config();
        let setting = config.get("help.autocorrect")?;
        let corrects = crate::model::is_true(setting) && !matches!(setting, "never" | "show");
        if !corrects || self.has_command(self.name) {
            return None;
        }
        self.answer(self.facts.autocorrection(&self.location, self.name))
    }

    fn external(&mut self) {
        if let Some(corrected) = self.autocorrection() {
            self.assessment.commands.pop();
            return self.run_git(&self.location.clone(), &[&[corrected], self.args].concat());
        }

        self.assessment.rests_on_computed_word |= self.name.contains(DYNAMIC);
        self.assessment.needs.authorship = Authorship::Possible;
        self.assessment.needs.network = true;
        self.assessment.needs.runs_programs = true;

        let mut finding = Finding::new(&rules::UNKNOWN_COMMAND);
        finding.extension = Some(self.name.to_owned());
        let is_plain_name = !self.name.contains([DYNAMIC, '/']) && !self.location.is_computed();
        if is_plain_name && !self.has_command(self.name) {
            finding = finding
                .because("git has no such command")
                .staking(Stakes::Nothing);
        }
        self.report(finding);
    }

    fn run_git(&mut self, location: &Location, args: &[String]) {
        let inner = self.classifier.command(Tool::Git, location, args);
        self.assessment.needs.location = inner.needs.location.clone();
        self.assessment.needs.inert = inner.needs.inert;
        self.assessment.needs.extra_argument = inner.needs.extra_argument;
        self.assessment.absorb(inner);
        self.only_adds();
    }

    /// Where git's own children run: in `folder`, with the `-c` options handed down.
    fn child_location(&self, folder: Option<std::path::PathBuf>) -> Location {
        let settings = argv::git::globals(&self.location.globals).options;
        let handed_down = settings
            .into_iter()
            .filter(|(name, _)| !matches!(*name, "-C" | "--git-dir" | "--work-tree"));
        Location {
            folder: folder.unwrap_or_else(|| self.location.effective_folder()),
            globals: handed_down
                .flat_map(|(name, value)| [Some(name), value])
                .flatten()
                .map(str::to_owned)
                .collect(),
            ..self.location.clone()
        }
    }

    /// Judges a script that git runs. The shim never sees those, since git puts its own folder first on PATH.
    fn run_script(&mut self, location: &Location, script: &str, args: &[String]) {
        self.assessment.can_be_hazardous = true;
        self.assessment.needs.runs_programs = true;
        let script = shell::past_the_shim(self.classifier, location, script, args);
        for mut command in script.commands {
            // The script's own include these.
            command.assessment.footprints.clear();
            self.assessment.absorb(command.assessment);
        }
        self.assessment.footprints.extend(script.footprints);
    }

    /// Judges a script that git runs with arguments of its own, such as an editor.
    fn run_here(&mut self, script: &str) {
        self.run_script(&self.child_location(None), script, &[]);
    }

    /// Judges a command that may be a script or an argument list, as `submodule foreach` takes it.
    fn run_words(&mut self, location: &Location, words: &[&str]) {
        match words {
            [] => {}
            [script] => self.run_script(location, script, &[]),
            [script, args @ ..] => {
                self.run_script(location, &format!("{script} \"$@\""), &super::owned(args))
            }
        }
    }

    /// Parses a command that no option makes hazardous. `None` if it only prints its usage.
    fn parse_harmless(&mut self, row: &str, args: &'a [String]) -> Option<Parsed<'a>> {
        let parsed = argv::git::parse(row, args);
        if parsed.help {
            self.inert();
            return None;
        }
        if let Some(command) = self.assessment.commands.last_mut() {
            command.words.extend(parsed.long_forms());
        }
        Some(parsed)
    }

    /// Parses a command that can be hazardous, where an option that we do not know could be what makes it so.
    fn parse_row(&mut self, row: &str, args: &'a [String]) -> Option<Parsed<'a>> {
        let parsed = self.parse_harmless(row, args)?;
        self.assessment.can_be_hazardous = true;
        self.assessment.rests_on_computed_word |= parsed
            .split()
            .0
            .iter()
            .chain(&parsed.unrecognised)
            .any(|word| word.contains(DYNAMIC));
        if let Some(option) = parsed.unrecognised.first() {
            self.unknown_option(row, option);
        }
        Some(parsed)
    }

    fn parse(&mut self) -> Option<Parsed<'a>> {
        self.parse_row(self.name, self.args)
    }

    /// The subcommand after any leading switches, and its arguments.
    fn subcommand(&mut self) -> (&'a str, &'a [String]) {
        let Some(at) = self.args.iter().position(|arg| !arg.starts_with('-')) else {
            return ("", self.args);
        };
        self.assessment.can_be_hazardous = true;
        self.assessment.rests_on_computed_word |= self.args[at].contains(DYNAMIC);
        if let Some(command) = self.assessment.commands.last_mut() {
            command.family = format!("git {} {}", self.name, command.words.remove(at));
        }
        (&self.args[at], &self.args[at + 1..])
    }

    /// `command` is empty for an option of git itself.
    fn unknown_option(&mut self, command: &str, option: &str) {
        let reason = format!(
            "the option {} is unknown, ambiguous or malformed",
            option_name(option)
        );
        self.report_unknown(
            Finding::new(&rules::UNKNOWN_OPTION).because(reason),
            command,
            option,
        );
    }

    fn unknown_subcommand(&mut self) {
        let finding = Finding::new(&rules::UNKNOWN_COMMAND);
        match self.args.iter().find(|arg| !arg.starts_with('-')) {
            Some(subcommand) => self.report_unknown(finding, self.name, subcommand),
            None => self.report(finding),
        }
    }

    /// A word that git does not know either stakes nothing, since git will only reject the line.
    fn report_unknown(&mut self, mut finding: Finding, command: &str, word: &str) {
        // Asking would put a credential in a process list.
        let may_ask = !self.assessment.has(&rules::URL_CREDENTIAL);
        if may_ask && self.facts.rejects(Tool::Git, &self.location, command, word) {
            finding = finding.staking(Stakes::Nothing);
        }
        self.report(finding);
    }

    fn inert(&mut self) {
        self.assessment.needs.inert = true;
        self.add(&rules::READ);
    }

    /// Records a finding. Unless it names another, it is about the repository where the command runs.
    fn report(&mut self, mut finding: Finding) {
        if finding.target.repository.is_none() && finding.rule != &rules::READ {
            let top = self.facts.repository_key(&self.location);
            finding.target.repository = Some(RepositoryAddress::Local(top));
        }
        self.assessment.push(finding);
    }

    fn add(&mut self, rule: &'static Rule) {
        self.report(Finding::new(rule));
    }

    fn write_if(&mut self, writes: bool) {
        self.add(if writes { &rules::WRITE } else { &rules::READ });
    }

    fn add_because(&mut self, rule: &'static Rule, detail: String) {
        self.report(Finding::new(rule).because(detail));
    }

    /// Reports that the command would `verb` these files.
    fn add_for_paths<T: AsRef<str>>(&mut self, rule: &'static Rule, verb: &str, paths: &[T]) {
        let target = Target::default().with_paths(paths.iter().map(AsRef::as_ref));
        let reason = format!("it would {verb} {}", text::some_of(paths));
        self.report(Finding::new(rule).because(reason).on(target));
    }

    fn authors(&mut self, authorship: Authorship, parsed: &Parsed) {
        self.assessment.needs.authorship = self.assessment.needs.authorship.max(authorship);
        self.assessment.needs.signature |=
            parsed
                .shared_with_all()
                .any(&["gpg-sign", "sign", "local-user"]);
    }
}
