//! The files that a line's commands name, and whose content they may show.

use std::path::PathBuf;

use super::other::is_among;
use super::walk::{ShellState, Walker};
use crate::classify::DYNAMIC;
use crate::text::{self, last_name};

/// These show nothing of a file that they are given. The shim sees to git and gh.
const SHOW_NOTHING: &str = ". [ basename cd chmod chown cp dirname du echo file find gh git ls mkdir mv printf pushd readlink \
    realpath rm scp sftp source ssh ssh-add ssh-keygen stat test touch wc";
/// A program loads the file after one of these, and does not print it.
const LOADING_OPTIONS: [&str; 5] = [
    "--env-file",
    "--dotenv",
    "--private-key",
    "--key-file",
    "--identity",
];
/// These end a path within a word, as in `--file=PATH`, `@PATH` and `open('PATH')`.
const AROUND_PATHS: [char; 9] = ['=', '@', '\'', '"', '(', ')', ',', ' ', '\n'];
/// How many paths of one line are looked at, and how many of one pattern.
const MAX_PATHS: usize = 256;
const MAX_MATCHES: usize = 32;
const MAX_WORD_LENGTH: usize = 4096;

/// One command, and the paths that it names. They are absolute, or relative to our own directory.
pub struct NamedFiles {
    pub words: Vec<String>,
    pub paths: Vec<PathBuf>,
}

impl Walker<'_> {
    /// Records the files that the command `words` may show. `inputs` are those that the shell opens for it, by `<`.
    pub fn note_named_files(&mut self, words: &[String], inputs: &[String], scope: &ShellState) {
        let args = match words.split_first() {
            Some((program, args)) if !is_among(SHOW_NOTHING, last_name(program)) => args,
            _ => &[],
        };

        let args = &args[..args.len().min(MAX_PATHS)];

        let mut loaded = Vec::new();
        for (at, arg) in args.iter().enumerate() {
            match arg.split_once('=') {
                Some((option, _)) if LOADING_OPTIONS.contains(&option) => loaded.push(arg),
                _ if LOADING_OPTIONS.contains(&arg.as_str()) => loaded.extend(args.get(at + 1)),
                // As rsync's `-e` has it.
                _ if arg.starts_with("ssh ") => loaded.push(arg),
                _ => {}
            }
        }

        let mut names = Vec::new();
        for word in args
            .iter()
            .filter(|arg| !loaded.contains(arg))
            .chain(inputs)
            .filter(|word| word.len() <= MAX_WORD_LENGTH)
        {
            names.push(word.as_str());
            if word.contains(AROUND_PATHS) {
                names.extend(
                    word.split(AROUND_PATHS)
                        .filter(|piece| piece.contains(['/', '.'])),
                );
            }
        }
        names.retain(|name| !name.is_empty() && !name.starts_with('-') && !name.contains(DYNAMIC));

        let mut paths = Vec::new();
        for name in names {
            if self.named_paths >= MAX_PATHS {
                break;
            }
            let found = self.paths_named_by(name, scope);
            self.named_paths += found.len().max(1);
            paths.extend(found);
        }

        if !paths.is_empty() {
            let words = if words.is_empty() { inputs } else { words };
            self.named_files.push(NamedFiles {
                words: words.to_vec(),
                paths,
            });
        }
    }

    fn paths_named_by(&self, name: &str, scope: &ShellState) -> Vec<PathBuf> {
        let facts = self.classifier.facts;
        // A script in another language expands this itself.
        let name = match (name.strip_prefix("~/"), facts.variable("HOME")) {
            (Some(rest), Some(home)) => format!("{home}/{rest}"),
            _ => name.to_owned(),
        };

        let names = match name.contains(['*', '?', '[']) {
            true => facts.matching_paths(&scope.location, &name, MAX_MATCHES),
            false => vec![name],
        };
        let directory = &scope.location.folder;
        names
            .iter()
            .map(|name| directory.join(text::to_path(name)))
            .collect()
    }
}
