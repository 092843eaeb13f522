//! The commands about requests: `requests`, `approve`, `deny`, `approvals` and `wait`.

mod approving;
mod denying;
mod listing;
mod waiting;

use std::time::Duration;

pub(super) use self::approving::{approve, watch};
pub(super) use self::denying::{deny, standing};
pub(super) use self::listing::requests;
pub(super) use self::waiting::wait;

const POLL_INTERVAL: Duration = Duration::from_millis(100);
