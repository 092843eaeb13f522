//! The manifest's `git.snapshots` with its defaults, and the budgets of one checkpoint.

use manifest_schema::Snapshots;

/// How many files, and how many bytes of them, a checkpoint keeps of one sort.
#[derive(Clone, Copy)]
pub struct Budget {
    pub files: usize,
    pub bytes: u64,
    /// The size of the largest single file that is kept.
    pub largest: u64,
}

#[derive(Clone)]
pub struct Limits {
    /// How long a step is kept, in seconds.
    pub max_age: u64,
    /// `max-total-size`: the most bytes to keep of what only we hold.
    pub total: u64,
    /// The budget for the ignored files of a work tree. What is past it is bulk.
    pub ignored: Budget,
    /// The budget for its other files that no commit holds. What is past it is treated like bulk.
    pub uncommitted: Budget,
}

impl Limits {
    pub fn of(settings: &Snapshots) -> Self {
        let total = settings.max_total_size.map_or(2 << 30, |size| size.0);
        let largest_ignored = settings.max_ignored_size.map_or(4 << 20, |size| size.0);
        Self {
            max_age: settings
                .max_age
                .map_or(14 * 24 * 3600, |period| period.0.as_secs()),
            total,
            ignored: Budget {
                files: 2000,
                bytes: largest_ignored.max(16 << 20).min(total / 4),
                largest: largest_ignored,
            },
            uncommitted: Budget {
                files: 20_000,
                bytes: (128 << 20).min(total / 2),
                largest: 32 << 20,
            },
        }
    }

    pub fn budget(&mut self, is_ignored: bool) -> &mut Budget {
        if is_ignored {
            &mut self.ignored
        } else {
            &mut self.uncommitted
        }
    }
}

impl Budget {
    /// Takes one file out of it, if that fits.
    pub fn spend(&mut self, size: u64) -> bool {
        let fits = self.files > 0 && size <= self.largest.min(self.bytes);
        if fits {
            self.count(size);
        }
        fits
    }

    /// Takes out a file that is kept already.
    pub fn count(&mut self, size: u64) {
        self.files = self.files.saturating_sub(1);
        self.bytes = self.bytes.saturating_sub(size);
    }
}
