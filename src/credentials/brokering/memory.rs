//! What the broker remembers of its trips to the stores. None of it is ever written anywhere.
//!
//! A value serves every later call. A trip that brought none serves the calls that were waiting for it, so that eight
//! calls at once do not each sit through the same failure in turn. A call that asks afterwards gets a trip of its own.

use std::collections::HashMap;
use std::time::SystemTime;

use secrecy::ExposeSecret;

use crate::context::now;
use crate::credentials::broker::digest;
use crate::credentials::source::Loaded;
use crate::failure::Result;

#[derive(Default)]
pub(super) struct Memory {
    /// The latest trip for each thing that was asked.
    trips: HashMap<String, Trip>,
}

struct Trip {
    outcome: Result<Option<Loaded>>,
    ended_at: SystemTime,
}

impl Memory {
    pub fn recall_or_load(
        &mut self,
        key: String,
        asked_at: SystemTime,
        load: impl FnOnce() -> Result<Option<Loaded>>,
    ) -> Result<Option<String>> {
        if let Some(trip) = self.trips.get(&key)
            && trip.serves(asked_at)
        {
            return trip.answer();
        }

        let trip = Trip {
            outcome: load(),
            ended_at: SystemTime::now(),
        };
        let answer = trip.answer();
        self.trips.insert(key, trip);
        answer
    }

    /// Drops the token with this digest, and returns whether it was there.
    pub fn forget(&mut self, token_digest: &str) -> bool {
        let before = self.trips.len();
        self.trips.retain(|_, trip| !trip.holds(token_digest));
        self.trips.len() < before
    }
}

impl Trip {
    fn serves(&self, asked_at: SystemTime) -> bool {
        match &self.outcome {
            Ok(Some(loaded)) => loaded.renew_at.is_none_or(|time| now() < time),
            // An end that lies in the future means that the clock was put back.
            _ => (asked_at..=SystemTime::now()).contains(&self.ended_at),
        }
    }

    fn answer(&self) -> Result<Option<String>> {
        match &self.outcome {
            Ok(Some(loaded)) => Ok(Some(loaded.text.expose_secret().to_owned())),
            Ok(None) => Ok(None),
            Err(failure) => Err(failure.clone()),
        }
    }

    /// Whether it brought the token with this digest, or an Environment that has it.
    fn holds(&self, token_digest: &str) -> bool {
        let Ok(Some(loaded)) = &self.outcome else {
            return false;
        };
        let text = loaded.text.expose_secret();
        let in_environment = text
            .split('\0')
            .filter_map(|entry| Some(entry.split_once('=')?.1));

        let mut values = in_environment.chain([text]);
        values.any(|value| digest(value.trim()) == token_digest)
    }
}
