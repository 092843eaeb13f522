//! The latest answers to one question about a [`Location`].

use std::cell::RefCell;

use crate::model::Location;

/// A shell line can name thousands of locations, and returns only to the last few.
const LOOKED_AT: usize = 16;

pub struct Remembered<T>(RefCell<Vec<(Location, T)>>);

impl<T> Default for Remembered<T> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<T: Clone> Remembered<T> {
    /// `find` may ask about another location in turn.
    pub fn get_or_find(&self, location: &Location, find: impl FnOnce() -> T) -> T {
        for (known, answer) in self.0.borrow().iter().rev().take(LOOKED_AT) {
            if known == location {
                return answer.clone();
            }
        }

        let answer = find();
        self.0.borrow_mut().push((location.clone(), answer.clone()));
        answer
    }
}
