//! From a vendor's retry time to a wait.

use std::time::Duration;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use crate::plugin::wit::classifier::{ClockTime, RetryTime};

/// A clock time is given to the minute, so one that has just passed means now, not tomorrow.
const JUST_PASSED_MINUTES: i32 = 2;
/// No allowance takes longer to renew.
pub const LONGEST: Duration = Duration::from_secs(366 * 86_400);
/// A longer count of seconds is more likely a server's mistake, and asking once a week harms nothing.
const LONGEST_COUNTED: Duration = Duration::from_secs(7 * 86_400);

/// A wait that a server has counted out. Some give the time of day in its place, since 1970.
pub fn bounded(wait: Duration) -> Duration {
    const YEAR_2001: u64 = 1_000_000_000;
    let now = Timestamp::now().as_duration().unsigned_abs();
    let wait = match wait.as_secs() {
        ..YEAR_2001 => wait,
        seconds if seconds < YEAR_2001 * 1000 => wait.saturating_sub(now),
        milliseconds => Duration::from_millis(milliseconds).saturating_sub(now),
    };
    wait.min(LONGEST_COUNTED)
}

pub fn wait_until(time: RetryTime, now: Timestamp, local: TimeZone) -> Option<Duration> {
    let instant = match time {
        RetryTime::AfterMs(milliseconds) => return Some(bounded(Duration::from_millis(milliseconds))),
        RetryTime::AtUnix(seconds) => Timestamp::from_second(seconds).ok()?,
        RetryTime::AtClock(clock) => next_instant(&clock, now, local)?,
    };
    Some(Duration::try_from(now.duration_until(instant)).unwrap_or_default().min(LONGEST))
}

fn next_instant(clock: &ClockTime, now: Timestamp, local: TimeZone) -> Option<Timestamp> {
    let zone = clock.zone.as_deref().map_or(Ok(local), TimeZone::get).ok()?;
    let time = Time::new(clock.hour.try_into().ok()?, clock.minute.try_into().ok()?, 0, 0).ok()?;
    let today = zone.to_datetime(now).date();
    let on = |year: i16, (month, day): (u8, u8)| Date::new(year, month.try_into().ok()?, day.try_into().ok()?).ok();
    let instant = |date: Date| zone.to_timestamp(date.to_datetime(time)).ok();
    let dates = match (clock.year, clock.month_day) {
        (Some(year), Some(day)) => return instant(on(year.try_into().ok()?, day)?),
        (None, Some(day)) => [on(today.year(), day), on(today.year() + 1, day)],
        (_, None) => [Some(today), today.tomorrow().ok()],
    };
    dates.into_iter().flatten().filter_map(instant).find(|&instant| instant > now - JUST_PASSED_MINUTES.minutes())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hours(now: &str, month_day: Option<(u8, u8)>, hour: u8, zone: &str) -> Option<u64> {
        let clock = ClockTime { year: None, month_day, hour, minute: 0, zone: Some(zone.into()) };
        wait_until(RetryTime::AtClock(clock), now.parse().unwrap(), TimeZone::UTC).map(|wait| wait.as_secs() / 3600)
    }

    #[test]
    fn a_clock_time_is_its_next_occurrence_in_its_zone() {
        assert_eq!(hours("2027-01-02T10:00Z", None, 15, "America/New_York"), Some(10));
        assert_eq!(hours("2027-01-02T10:00Z", None, 9, "Asia/Tokyo"), Some(14));
        assert_eq!(
            hours("2027-03-14T05:00Z", None, 6, "America/New_York"),
            Some(5),
            "the clocks go forward in between"
        );
        assert_eq!(hours("2026-12-31T00:00Z", Some((1, 1)), 0, "UTC"), Some(24));
        assert_eq!(hours("2027-01-02T10:00:30Z", None, 10, "UTC"), Some(0));
        assert_eq!(hours("2027-01-02T10:00Z", None, 10, "Nowhere/Land"), None);
    }
}
