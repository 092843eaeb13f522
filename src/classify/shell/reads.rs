//! The programs that are known to change no file, so that a line of nothing else needs no checkpoint.
//!
//! A wrong "yes" loses work and a wrong "no" costs a few milliseconds, so whatever is in doubt is no read.

use std::str::Chars;

use super::other::is_among;
use crate::argv::git::{Order, parse_with};
use crate::classify::DYNAMIC;

/// The programs that only read, whatever their arguments.
const ALWAYS: &str = ": [ basename break cat cksum cmp column comm continue cut date df diff dirname du echo egrep exit \
    expr false fgrep fold grep head hexdump id jq ls lsof md5sum more nl nproc od paste pgrep printenv printf ps pwd \
    readlink realpath return rev seq sha1sum sha256sum shasum sleep stat strings tac tail test tr true type uname wait \
    wc whereis which whoami";

pub(super) const SED_OPTIONS: &str = "n|quiet silent e|expression= f|file= E|regexp-extended r| s|separate u|unbuffered \
    z|null-data i|in-place? I|? l|line-length=";

/// Whether the program `name` is sure to change no file with these arguments.
pub(super) fn only_reads(name: &str, args: &[String]) -> bool {
    if is_among(ALWAYS, name) {
        return true;
    }
    if args.iter().any(|arg| arg.starts_with(DYNAMIC)) {
        return false;
    }

    match name {
        "base64" | "less" | "sort" | "tree" => !has_option(args, 'o', &["--o", "--co", "--log"]),
        "file" => !has_option(args, 'C', &["--co"]),
        "rg" => !args.iter().any(|arg| arg.starts_with("--pre")),
        // A second operand is the file to write.
        "uniq" | "xxd" => {
            let is_operand = |arg: &&String| *arg == "-" || !arg.starts_with('-');
            args.iter().filter(is_operand).count() < 2 && !args.concat().contains(['*', '?', '['])
        }
        "awk" => awk_only_prints(args),
        "sed" => sed_only_prints(args),
        _ => false,
    }
}

fn has_option(args: &[String], short: char, long_starts: &[&str]) -> bool {
    args.iter().any(|arg| match arg.starts_with("--") {
        true => long_starts.iter().any(|start| arg.starts_with(start)),
        false => arg.starts_with('-') && arg.contains(short),
    })
}

fn awk_only_prints(args: &[String]) -> bool {
    let parsed = parse_with("F|= v|=", Order::OptionsFirst, args);
    let program = parsed.operand(0).unwrap_or("");
    parsed.unrecognised.is_empty()
        && !program.contains(['>', '|', '@', DYNAMIC])
        && !program.contains("system")
}

fn sed_only_prints(args: &[String]) -> bool {
    let parsed = parse_with(SED_OPTIONS, Order::Anywhere, args);
    let mut scripts: Vec<&str> = parsed.values("expression").collect();
    if scripts.is_empty() {
        scripts.extend(parsed.operand(0));
    }

    parsed.unrecognised.is_empty()
        && !parsed.any(&["in-place", "I", "file"])
        && scripts.into_iter().all(is_printing_script)
}

/// Whether a sed script has nothing but addresses, substitutions and the commands that print or skip lines.
fn is_printing_script(script: &str) -> bool {
    let mut rest = script.chars();
    while let Some(command) = rest.next() {
        let is_understood = match command {
            '/' => skip_past('/', &mut rest),
            's' | 'y' => rest
                .next()
                .is_some_and(|end| skip_past(end, &mut rest) && skip_past(end, &mut rest)),
            _ => command.is_ascii_digit() || " \n,;$!+~{}=dgInpq".contains(command),
        };
        if !is_understood {
            return false;
        }
    }
    !script.contains(DYNAMIC)
}

/// Advances `rest` past the next unescaped `end`. False if that never comes.
fn skip_past(end: char, rest: &mut Chars) -> bool {
    while let Some(next) = rest.next() {
        if next == end {
            return true;
        }
        if next == '\\' {
            rest.next();
        }
    }
    false
}
