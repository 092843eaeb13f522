//! Which layers have really arrived in a session: the host's hook, and the script that its shell reads.
//!
//! A host has more ways to switch either off than can be listed. So each leaves a mark when it runs, and each looks
//! for the mark of the other. What is missing is said once, and stays on record for `status` and `doctor` until a later
//! session of that host has both.

use super::adaptation::Note;
use super::host::Host;
use crate::agent::session::Session;
use crate::state::State;

/// Below `runtime`, since a sandboxed shell writes here. `line.sh` has these names too.
pub(super) const DIRECTORY: &str = "runtime/layers";
const KEPT_SECONDS: u64 = 30 * 24 * 3600;
/// Stands in the place of a session's id, for what a host's latest session lacked.
const LATEST: &str = "latest";

/// A layer that is missing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Gap {
    Hook,
    Shell,
    /// An enabled host was started past its launcher.
    Launcher,
}

impl Gap {
    const ALL: [Self; 3] = [Self::Hook, Self::Shell, Self::Launcher];

    fn mark(self) -> &'static str {
        match self {
            Self::Hook => "no-hook",
            Self::Shell => "no-shell",
            Self::Launcher => "no-launcher",
        }
    }

    fn note(self, host: Host) -> Note {
        let (title, name) = (host.title(), host.name());
        match self {
            Self::Hook => Note::gap(
                format!(
                    "{title} has run a command without calling our hook, so its edits and other programs are not \
                     judged, and may not be saved one by one"
                ),
                host.description().hook_advice(),
            ),
            Self::Shell => Note::gap(
                format!(
                    "{title}'s shell has run a line without reading our start-up file, so git and gh there may go \
                     past the shims"
                ),
                "let it use bash or zsh, and pass BASH_ENV, ZDOTDIR and AGENT_SYSTEM_LINE on",
            ),
            Self::Launcher => Note::choice(
                format!(
                    "{title} was started past our launcher, so each of its lines begins with a command of ours, which \
                     it may ask you about"
                ),
                format!("start it as `{name}`, with the launcher first on PATH"),
            ),
        }
    }
}

/// The marks of one host in one session.
pub struct Layers<'a> {
    state: &'a State,
    session: String,
    host: Host,
}

impl<'a> Layers<'a> {
    pub fn of(state: &'a State, session: &Session, host: Host) -> Self {
        Self::named(state, &session.id, host)
    }

    /// Those of the host's latest session that lacked a layer.
    pub fn latest(state: &'a State, host: Host) -> Self {
        Self::named(state, LATEST, host)
    }

    pub(super) fn named(state: &'a State, session: &str, host: Host) -> Self {
        Self {
            state,
            session: session.replace('/', "-"),
            host,
        }
    }

    fn name(&self, mark: &str) -> String {
        format!("{DIRECTORY}/{}.{}.{mark}", self.session, self.host.name())
    }

    fn has(&self, mark: &str) -> bool {
        self.state.path(&self.name(mark)).exists()
    }

    /// Returns whether the mark is new. A state that cannot be written has stopped the session's writes already.
    pub(super) fn leave(&self, mark: &str) -> bool {
        !self.has(mark) && self.state.create_once(&self.name(mark), b"") == Ok(true)
    }

    pub fn has_hook(&self) -> bool {
        self.has("hook")
    }

    pub(super) fn has_shell(&self) -> bool {
        self.has("shell")
    }

    /// Whether the host has been seen in this session at all.
    pub fn has_any(&self) -> bool {
        self.has_hook() || self.has_shell()
    }

    /// The host's launch has been adapted. Its hook may not inherit the variable that says so.
    pub(super) fn note_launch(&self) {
        self.leave("launch");
    }

    pub(super) fn has_launch(&self) -> bool {
        self.has("launch")
    }

    pub(super) fn note_hook(&self) {
        if self.leave("hook") {
            Self::latest(self.state, self.host).withdraw(Gap::Hook);
            if self
                .state
                .age(&format!("{DIRECTORY}/.swept"))
                .is_none_or(|age| age > KEPT_SECONDS)
            {
                self.state.sweep(DIRECTORY, KEPT_SECONDS);
                let _ = self.state.write_bytes(&format!("{DIRECTORY}/.swept"), b"");
            }
        }
    }

    pub(super) fn forget_hook(&self) {
        self.state.remove(&self.name("hook"));
        self.withdraw(Gap::Hook);
    }

    pub(super) fn note_shell(&self) {
        self.leave("shell");
    }

    pub(super) fn withdraw(&self, gap: Gap) {
        self.state.remove(&self.name(gap.mark()));
    }

    pub(super) fn lacks(&self, gap: Gap) -> bool {
        let has_come_since = match gap {
            Gap::Hook => self.has_hook(),
            Gap::Shell => self.has_shell(),
            Gap::Launcher => false,
        };
        !has_come_since && self.has(gap.mark())
    }

    /// Records a gap for this session alone.
    pub(super) fn note_gap(&self, gap: Gap) {
        self.leave(gap.mark());
    }

    /// Records a gap. Returns what to tell the person, if this session has not told them yet.
    pub(super) fn report(&self, gap: Gap) -> Option<Note> {
        if gap != Gap::Launcher {
            Self::latest(self.state, self.host).leave(gap.mark());
        }
        self.leave(gap.mark()).then(|| gap.note(self.host))
    }

    pub fn gaps(&self) -> Vec<Note> {
        let lacking = Gap::ALL.into_iter().filter(|gap| self.lacks(*gap));
        lacking.map(|gap| gap.note(self.host)).collect()
    }

    /// Forgets what was recorded, for a host that is set up anew.
    pub(super) fn clear(&self) {
        Gap::ALL.into_iter().for_each(|gap| self.withdraw(gap));
    }
}
