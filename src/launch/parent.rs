//! The command line of the process that started this one.

use std::fs;
use std::time::Duration;

use shim::ProcessId;

use super::Launch;
use crate::text;

/// Its words, the program first. `None` where the system does not tell, as in some sandboxes.
pub fn words() -> Option<Vec<String>> {
    let pid = ProcessId::ancestry().nth(1)?.pid().to_string();
    if let Ok(line) = fs::read(format!("/proc/{pid}/cmdline")) {
        let line = text::from_bytes(&line);
        return Some(line.split_terminator('\0').map(str::to_owned).collect());
    }

    // macOS has no `/proc`. `ps` joins the words with spaces, so one that holds a space comes back as several.
    let ps = Launch::program("/bin/ps").with_args(&["-ww", "-o", "args=", "-p", &pid]);
    let output = ps.output_within(Duration::from_secs(5)).ok()??;
    let line = text::from_bytes(&output.stdout);
    Some(line.split_whitespace().map(str::to_owned).collect())
}
