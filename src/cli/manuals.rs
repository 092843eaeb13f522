//! Shell completions and man pages, made from the command line's own definition.

use std::path::Path;

use clap::CommandFactory;

use super::args::Cli;
use super::output::print;
use crate::failure::{AtPath, Result};

pub(super) fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "agent-system", &mut script);
    print(&String::from_utf8_lossy(&script))
}

pub(super) fn man_pages(folder: &Path) -> Result<()> {
    std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder))
        .at("write to", folder)
}
