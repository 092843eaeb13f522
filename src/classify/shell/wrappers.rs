//! The programs whose grammar is known here: those that run other programs, and those that are hazards themselves.

use std::rc::Rc;

use super::find::FOUND;
use super::rules;
use super::walk::{ShellState, Walker, is_computed_name};
use crate::argv::Parsed;
use crate::argv::git::{Order, parse_with};
use crate::classify::{DYNAMIC, DYNAMIC_WORD, Finding, owned};
use crate::model::Tool;
use crate::text;

/// The programs that run the rest of their arguments: each one's name, its options as [`parse_with`] takes them, and
/// how many operands of its own come first.
const PREFIXES: &[(&str, &str, usize)] = &[
    ("builtin", "", 0),
    ("command", "p| v| V|", 0),
    ("doas", "u|= C|=", 0),
    (
        "env",
        "i|ignore-environment u|unset= C|chdir= S|split-string= a|argv0= P|=",
        0,
    ),
    ("exec", "a|= c| l|", 0),
    ("flock", "w|timeout= E|conflict-exit-code=", 1),
    ("ionice", "c|class= n|classdata=", 0),
    ("nice", "n|adjustment=", 0),
    ("nohup", "", 0),
    ("setsid", "", 0),
    ("stdbuf", "i|input= o|output= e|error=", 0),
    (
        "sudo",
        "u|user= g|group= h|host= p|prompt= C|close-from= D|chdir= R|chroot= T|command-timeout= U|other-user= r|role= t|type=",
        0,
    ),
    ("time", "f|format= o|output=", 0),
    ("timeout", "k|kill-after= s|signal=", 1),
    (
        "xargs",
        "0|null a|arg-file= d|delimiter= E|= I|= J|= R|= S|= i|replace? L|= n|max-args= P|max-procs= s|max-chars= e|eof? l|max-lines?",
        0,
    ),
];

const SU_OPTIONS: &str = "c|command= session-command= s|shell= g|group= G|supp-group= u|user=";
const SHELL_OPTIONS: &str = "c| s| i| l|login o|= O|= rcfile= init-file=";

pub(super) const SHELLS: [&str; 5] = ["bash", "dash", "ksh", "sh", "zsh"];

impl Walker<'_> {
    /// Judges `words` as a program and its arguments. A program with a grammar of its own is dispatched from here.
    pub fn program(&mut self, words: &[String], scope: &mut ShellState) {
        let Some((program, args)) = words.split_first() else {
            return;
        };
        if let Some(tool) = Tool::from_program(program) {
            return self.tool(tool, words, scope);
        }

        // Where names ignore case, as on macOS, `RM` is rm.
        let name = &*text::last_name(program).to_ascii_lowercase();
        if let Some((_, options, own_operands)) =
            PREFIXES.iter().find(|(prefix, ..)| *prefix == name)
        {
            if matches!(name, "sudo" | "doas") {
                self.flag(scope, words, Finding::new(&rules::SUDO));
            }

            let parsed = parse_with(options, Order::OptionsFirst, args);
            return self.deeper(&mut scope.clone(), |walker, scope| {
                walker.prefix(name, &parsed, *own_operands, scope)
            });
        }

        match name {
            "rm" => self.rm(words, scope),
            "find" => self.find(words, scope),
            "eval" => self.code(&args.join(" "), scope),
            "source" | "." => self.source(args, scope),
            "trap" => self.trap(args, &mut scope.clone()),
            "watch" => self.watch(args, &mut scope.clone()),
            "su" | "runuser" => self.as_other_user(args, &mut scope.clone()),
            _ if SHELLS.contains(&name) => self.shell(args, &mut scope.clone()),
            // git's commands can also be run as `git-push`, from its own directory.
            _ if program.contains("git-core/git-") => {
                let git = [program.clone(), name.trim_start_matches("git-").to_owned()];
                self.tool(Tool::Git, &[&git, args].concat(), scope);
            }
            _ => {
                self.note_writes(program, args, scope);
                self.other_program(name, args, scope);
            }
        }
        self.does_more |= matches!(name, "rm" | "find");
    }

    fn source(&mut self, args: &[String], scope: &mut ShellState) {
        if let Some(file) = args.first() {
            self.script_file(file, scope);
        }
    }

    fn trap(&mut self, args: &[String], scope: &mut ShellState) {
        if let Some(script) = args.iter().find(|arg| *arg != "--") {
            self.code(script, scope);
        }
    }

    /// Judges what `watch` runs. It joins its words into a script, which undoes their quoting, unless it is given
    /// `--exec`. A command that starts with a shell is taken word by word.
    fn watch(&mut self, args: &[String], scope: &mut ShellState) {
        let words = owned(&parse_with("n|interval=", Order::OptionsFirst, args).operands);
        match words.first() {
            Some(first) if SHELLS.contains(&text::last_name(first)) => self.program(&words, scope),
            _ => self.code(&words.join(" "), scope),
        }
    }

    fn as_other_user(&mut self, args: &[String], scope: &mut ShellState) {
        let parsed = parse_with(SU_OPTIONS, Order::Anywhere, args);
        scope.keeps_path = false;

        for script in parsed
            .values("command")
            .chain(parsed.values("session-command"))
        {
            self.code(script, scope);
        }
    }

    /// Judges the command that one of [`PREFIXES`] runs, with what that does to its directory, environment and
    /// arguments.
    fn prefix(&mut self, name: &str, parsed: &Parsed, own_operands: usize, scope: &mut ShellState) {
        let mut words = owned(parsed.operands_from(own_operands));
        if matches!(name, "env" | "sudo")
            && let Some(directory) = parsed.value("chdir")
        {
            scope.location.folder.push(text::to_path(directory));
        }

        match name {
            "command" if parsed.any(&["v", "V"]) => return,
            "command" => scope.keeps_path &= !parsed.on("p"),
            "flock" if matches!(parsed.operand(own_operands), Some("-c" | "--command")) => {
                words.insert(0, "sh".to_owned())
            }
            "xargs" => {
                scope.repeats = true;
                let input = input_of_xargs(parsed, &words, scope);
                words = with_input_of_xargs(parsed, words, input);
            }
            "env" if parsed.on("split-string") => {
                return self.code(&split_string_as_script(parsed, &words), scope);
            }
            "env" | "sudo" | "doas" => {
                scope.keeps_path &= name == "env" && env_keeps_path(parsed);
                self.take_assignments(&mut words, scope);
            }
            _ => {}
        }

        match words.first() {
            Some(first) if is_computed_name(first) => self.computed_code(scope),
            _ => self.program(&words, scope),
        }
    }

    /// Takes the `NAME=value` words off the front, and exports them.
    fn take_assignments(&mut self, words: &mut Vec<String>, scope: &mut ShellState) {
        let is_setting = |word: &&String| word.contains('=') || *word == "-";
        let count = words.iter().take_while(is_setting).count();

        for setting in words.drain(..count) {
            if let Some((name, value)) = setting.split_once('=') {
                self.export(name.to_owned(), value.to_owned(), scope);
            }
        }
    }

    /// Walks text that is run as a script, as by `eval` or `sh -c`. Whatever was computed into it could be any code at
    /// all.
    pub fn code(&mut self, script: &str, scope: &mut ShellState) {
        if script.trim_start().starts_with(DYNAMIC) {
            self.computed_code(scope);
        }
        if script.contains(DYNAMIC) {
            self.may_change_anything(scope);
        }
        self.deeper(scope, |walker, scope| walker.script(script, scope));
    }

    /// Judges what a new shell runs, given its arguments: the script of `-c`, a file, or stdin.
    pub fn shell(&mut self, args: &[String], scope: &mut ShellState) {
        // `+e` and `+o NAME` are options too.
        let args: Vec<String> = args
            .iter()
            .map(|arg| {
                arg.strip_prefix('+')
                    .map_or_else(|| arg.clone(), |rest| format!("-{rest}"))
            })
            .collect();
        let parsed = parse_with(SHELL_OPTIONS, Order::OptionsFirst, &args);

        scope.directories.forget_history();
        // A new shell does not have the variable of a loop around it.
        let loop_lists = std::mem::take(&mut self.loop_lists);
        // A login shell builds PATH anew.
        scope.keeps_path &= !parsed.any(&["login", "i"]);
        if parsed.on("c") {
            scope.parameters = Some(owned(parsed.operands_from(2)).into());
            if let Some(script) = parsed.operand(0) {
                self.code(script, scope);
            }
        } else {
            self.script_file(
                parsed.operand(0).filter(|_| !parsed.on("s")).unwrap_or("-"),
                scope,
            );
        }
        self.loop_lists = loop_lists;
    }
}

/// The word that stands for what xargs reads. `find … | xargs rm` is judged like `find … -exec rm {} +`.
fn input_of_xargs(parsed: &Parsed, words: &[String], scope: &mut ShellState) -> &'static str {
    let removes = words
        .first()
        .is_some_and(|program| text::last_name(program) == "rm");

    let reads_pipe = !parsed.any(&["arg-file", "delimiter"]);
    let Some(mut search) = scope.piped_search.take().filter(|_| removes && reads_pipe) else {
        return DYNAMIC_WORD;
    };

    Rc::make_mut(&mut search).is_split_at_spaces = !parsed.any(&["null", "I", "replace"]);
    scope.search = Some(search);
    FOUND
}

/// The command that xargs runs: `input` takes the place of its marker, or else comes last.
fn with_input_of_xargs(parsed: &Parsed, mut words: Vec<String>, input: &str) -> Vec<String> {
    let named = ["I", "J", "replace"]
        .into_iter()
        .find_map(|option| parsed.value(option));

    match named.or(parsed.on("replace").then_some("{}")) {
        Some(marker) => words
            .iter()
            .map(|word| word.replace(marker, input))
            .collect(),
        None if words.is_empty() => words,
        None => {
            words.push(input.to_owned());
            words
        }
    }
}

/// A script that does what `env -S` would, which splits its value much as a shell does and goes on with those words.
fn split_string_as_script(parsed: &Parsed, words: &[String]) -> String {
    let mut script = vec!["env".to_owned()];
    script.extend(parsed.values("split-string").map(str::to_owned));
    script.extend(words.iter().map(|word| text::quoted(word)));
    script.join(" ")
}

fn env_keeps_path(parsed: &Parsed) -> bool {
    let clears = parsed.any(&["ignore-environment", "P"]) || parsed.operand(0) == Some("-");
    !clears && !parsed.values("unset").any(|name| name == "PATH")
}
