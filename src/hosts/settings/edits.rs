//! Changing a host's files so that the change can be taken back.
//!
//! A [`ChangedFile`] records the file as it was, and each setting that we made. While the file is as we left it,
//! taking back restores it byte for byte. Once a person or the host has edited it, only our settings are taken out.

use std::fs;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::document::Document;
use super::original::Original;
use super::shell::{self, Setting};
use super::{HookSettings, MAX_BYTES, Setup, ShellSettings, hooks};
use crate::context::Context;
use crate::failure::{AtPath, Failure, Result};
use crate::hosts::Host;
use crate::state::{self, Links};
use crate::text;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    /// Its content without our changes. `None` if there would be no file.
    original: Option<Original>,
    /// Of its content with them.
    digest: String,
    settings: Vec<Setting>,
    /// The tables and lists that hold those, and that it had before.
    kept: Vec<Vec<String>>,
    /// Nothing in it is the person's.
    is_all_ours: bool,
    /// The outermost directory that was made for it.
    made_directory: Option<String>,
}

/// One file's part of an `enable` or a `disable`, which has yet to be written.
pub struct FileEdit {
    pub record: ChangedFile,
    /// In words, for the person who is asked.
    pub changes: Vec<String>,
    before: Option<String>,
    /// `None` removes the file.
    after: Option<String>,
}

impl FileEdit {
    pub fn changes_anything(&self) -> bool {
        self.before != self.after
    }

    pub fn is_whole_file(&self) -> bool {
        self.record.is_all_ours
    }

    pub fn write(&self) -> Result<()> {
        if !self.changes_anything() {
            return Ok(());
        }
        // Settings are often a link into a dotfiles repository, and must stay one.
        let file = text::to_path(&self.record.path);
        let file = &file.canonicalize().unwrap_or(file);
        if read(file)? != self.before {
            let cause = format!(
                "{} has changed meanwhile, and is left as it is",
                file.display()
            );
            return Err(Failure::failed(cause).fix("run this command again"));
        }

        let Some(content) = &self.after else {
            fs::remove_file(file).at("remove", file)?;
            self.remove_made_directories();
            return Ok(());
        };
        let mode = file.metadata().map_or(0o600, |it| it.mode() & 0o777);
        if let Some(directory) = file.parent() {
            fs::create_dir_all(directory).at("create", directory)?;
        }
        state::replace_file(file, &text::to_bytes(content), mode).at("write", file)
    }

    fn remove_made_directories(&self) {
        let Some(outermost) = self.record.made_directory.as_deref().map(text::to_path) else {
            return;
        };
        let file = text::to_path(&self.record.path);
        for directory in file
            .ancestors()
            .skip(1)
            .take_while(|it| it.starts_with(&outermost))
        {
            // One that holds something else by now stays.
            let _ = fs::remove_dir(directory);
        }
    }
}

fn read(file: &Path) -> Result<Option<String>> {
    match state::read_user_bytes(file, MAX_BYTES, Links::Follow) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        read => Ok(Some(text::from_bytes(&read.at("read", file)?))),
    }
}

fn untouched(file: &Path, problem: &str) -> Failure {
    Failure::setup(format!(
        "{} {problem}, and is left as it is",
        file.display()
    ))
    .fix("mend it, and run this command again")
}

fn parse(file: &Path, content: Option<&str>) -> Result<Document> {
    let content = content.unwrap_or("");
    if std::str::from_utf8(&text::to_bytes(content)).is_err() || content.contains('\0') {
        return Err(untouched(file, "is not UTF-8 text"));
    }
    Document::parse(file, content).map_err(|problem| untouched(file, &problem))
}

/// The edits that give `host` its `setup`, and `hook`: a place and the command for it. `earlier` is what an earlier
/// `enable` recorded.
pub(in crate::hosts) fn plan(
    context: &Context,
    host: Host,
    setup: &Setup,
    hook: Option<(&HookSettings, &str)>,
    earlier: &[ChangedFile],
) -> Result<Vec<FileEdit>> {
    let mut files: Vec<&PathBuf> = hook.iter().map(|(place, _)| &place.file).collect();
    files.extend(setup.shell.iter().map(|shell| &shell.file));
    files.dedup();
    let earlier_of = |file: &Path, shell: Option<&ShellSettings>| {
        let path = text::from_os(context.absolute(file));
        let found = earlier.iter().find(|it| it.path == path).cloned();
        found.unwrap_or_else(|| ChangedFile::unrecorded(path, shell))
    };

    let mut edits = Vec::new();
    for file in files {
        let shell = setup.shell.as_ref().filter(|shell| shell.file == *file);
        let hook = hook.filter(|(place, _)| place.file == *file);
        edits.push(edit_settings(
            context,
            host,
            earlier_of(file, shell),
            shell,
            hook,
        )?);
    }
    if let Some((file, content)) = &setup.own_file {
        let record = ChangedFile {
            is_all_ours: true,
            ..earlier_of(file, None)
        };
        edits.push(FileEdit {
            changes: vec!["a plugin that calls our hook".to_owned()],
            before: read(file)?,
            after: Some(content.clone()),
            record,
        });
    }

    // The files of the host's other profiles stay enabled. A plugin goes once a launcher has its place.
    for record in earlier {
        if edits.iter().all(|edit| edit.record.path != record.path) {
            edits.push(match record.is_all_ours && setup.own_file.is_none() {
                true => take_back(host, record.clone())?,
                false => FileEdit {
                    record: record.clone(),
                    changes: Vec::new(),
                    before: None,
                    after: None,
                },
            });
        }
    }
    Ok(edits)
}

impl ChangedFile {
    /// For a file that no `enable` is on record for. It may still have what an earlier one, or an earlier release, made.
    pub(in crate::hosts) fn unrecorded(path: String, shell: Option<&ShellSettings>) -> Self {
        let file = text::to_path(&path);
        let missing = file.ancestors().skip(1).take_while(|it| !it.exists());
        let content = read(&file).ok().flatten();
        let document = parse(&file, content.as_deref()).ok();

        Self {
            made_directory: missing.last().map(text::from_os),
            original: content.map(|_| Original::of("", "")),
            settings: document
                .zip(shell)
                .map_or(Vec::new(), |(it, shell)| shell::recognise(&it, shell)),
            path,
            ..Self::default()
        }
    }

    /// What the file would hold, if it holds `current` now and we had never changed it.
    fn without_us(&self, host: Host, current: Option<&str>) -> Result<Option<String>> {
        let Some(current) = current.filter(|_| !self.is_all_ours) else {
            return Ok(None);
        };
        if text::digest([current]) == self.digest {
            return Ok(self.original.as_ref().map(|it| it.restore(current)));
        }

        let before = parse(&text::to_path(&self.path), Some(current))?;
        let mut after = before.clone();
        shell::remove(&mut after, &self.settings, &self.kept);
        if let Document::Json(settings) = &mut after {
            hooks::remove(settings, host);
        }

        let (was, is) = (before.to_value(), after.to_value());
        let is_bare = is
            .as_object()
            .is_some_and(|it| it.keys().all(|key| key == "version"));
        Ok(match () {
            () if was == is => Some(current.to_owned()),
            () if is_bare && self.original.is_none() => None,
            () => Some(after.to_text()),
        })
    }
}

fn edit_settings(
    context: &Context,
    host: Host,
    earlier: ChangedFile,
    shell: Option<&ShellSettings>,
    hook: Option<(&HookSettings, &str)>,
) -> Result<FileEdit> {
    let file = &text::to_path(&earlier.path);
    let other_shape = |key: &str| untouched(file, &format!("has `{key}` in another shape"));
    let before = read(file)?;
    let parsed = parse(file, before.as_deref())?;

    let mut document = parsed.clone();
    shell::remove(&mut document, &earlier.settings, &earlier.kept);
    if let Some(wanted) = shell {
        let of_another_state = shell::recognise(&document, wanted);
        shell::remove(&mut document, &of_another_state, &[]);
    }
    let kept = shell.map_or(Vec::new(), |wanted| {
        shell::existing_holders(&document, wanted)
    });
    let (mut settings, mut changes) = (Vec::new(), Vec::new());

    if let (Some((place, command)), Document::Json(value)) = (hook, &mut document) {
        hooks::add(value, place, host, command).ok_or_else(|| other_shape("hooks"))?;
        changes.push(format!("hooks: run `{command}` around each tool call"));
    }
    if let Some(shell) = shell {
        let (table, list) = (shell.variables.0.join("."), shell.writable.0.join("."));
        let set = shell::set_variables(context, &mut document, shell);
        settings.extend(set.ok_or_else(|| other_shape(&table))?);
        let added = shell::add_to_list(&mut document, &shell.writable);
        settings.extend(added.ok_or_else(|| other_shape(&list))?);

        let names: Vec<&str> = shell.variables.1.iter().map(|(name, _)| *name).collect();
        changes.push(format!(
            "{table}: set {}, so that each line joins its session",
            names.join(", ")
        ));
        changes.push(format!(
            "{list}: add the four directories of our state that calls write in"
        ));
    }

    let after = match document.to_value() == parsed.to_value() {
        true => before.clone(),
        false => Some(document.to_text()),
    };
    let (original, changed) = (
        earlier.without_us(host, before.as_deref())?,
        after.as_deref().unwrap_or(""),
    );
    let record = ChangedFile {
        original: original.map(|original| Original::of(&original, changed)),
        digest: text::digest([changed]),
        settings,
        kept,
        ..earlier
    };
    Ok(FileEdit {
        record,
        changes,
        before,
        after,
    })
}

/// The edit that takes our changes out of one file.
pub fn take_back(host: Host, record: ChangedFile) -> Result<FileEdit> {
    let before = read(&text::to_path(&record.path))?;
    Ok(FileEdit {
        after: record.without_us(host, before.as_deref())?,
        changes: Vec::new(),
        before,
        record,
    })
}
