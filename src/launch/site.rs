//! Where an agent's git and gh run.

#[derive(Clone, Copy)]
pub enum ToolSite<'a> {
    /// On this machine, with the files that we see.
    Here,
    /// Behind an account's `command_prefix`, such as `docker exec box`. The tool sees other files than we do, cannot
    /// start us, and has its own login. It shares only its streams with us.
    Behind {
        program: &'a str,
        args: &'a [String],
    },
}

impl<'a> ToolSite<'a> {
    pub fn of_prefix(prefix: &'a [String]) -> Self {
        match prefix.split_first() {
            Some((program, args)) => Self::Behind { program, args },
            None => Self::Here,
        }
    }

    pub fn is_here(self) -> bool {
        matches!(self, Self::Here)
    }
}
