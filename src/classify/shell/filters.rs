//! The stages of a pipeline that only drop or reorder lines, so that `find … | grep x | xargs rm` still deletes only what
//! find found.

use super::syntax::Simple;

/// Each filter, with the short options that leave its lines whole, and how many operands it takes before a file.
const FILTERS: [(&str, &str, usize); 6] = [
    ("egrep", "iwvxz", 1),
    ("grep", "EFGPiwvxz", 1),
    ("head", "nz0123456789", 0),
    ("sort", "Vfnruz", 0),
    ("tail", "nz0123456789", 0),
    ("uniq", "duz", 0),
];

/// Whether each line that `command` prints is one that was piped to it.
pub(super) fn passes_lines_on(command: &Simple) -> bool {
    let name = command.program_name();
    let Some((_, letters, own_operands)) = FILTERS.iter().find(|it| Some(it.0) == name) else {
        return false;
    };

    let (mut operands, mut is_count) = (0, false);
    for word in &command.words[1..] {
        match word.bare().and_then(|word| word.strip_prefix('-')) {
            _ if is_count => is_count = false,
            Some(options) if options.chars().all(|letter| letters.contains(letter)) => {
                is_count = matches!(name, Some("head" | "tail")) && options.ends_with('n');
            }
            Some(_) => return false,
            None => operands += 1,
        }
    }
    operands <= *own_operands && command.inputs.is_empty() && command.bodies.is_empty()
}
