//! How much time a process may lose to copies of launches that were not chosen, in case they fault.

use std::time::Duration;

/// Of its kernel's time. It leaves room for error under a tenth.
const SHARE: f64 = 0.08;
/// A cost that even a kernel of 1 ms can bear.
const CHEAP: Duration = Duration::from_micros(80);
/// What a whole process may spend past its kernels' shares, on cheap copies and on dear ones.
const CHEAP_ALLOWANCE: Duration = Duration::from_secs(1);
const DEAR_ALLOWANCE: Duration = Duration::from_millis(30);

pub struct Budget {
    for_cheap: Duration,
    for_dear: Duration,
}

impl Default for Budget {
    fn default() -> Self {
        Self { for_cheap: CHEAP_ALLOWANCE, for_dear: DEAR_ALLOWANCE }
    }
}

impl Budget {
    /// Spends the time, if it says yes. `setup` is what this copy costs more than the next ones will.
    pub fn affords(&mut self, cost: Duration, setup: Duration, kernel_time: Duration) -> bool {
        let allowance = if cost <= CHEAP { &mut self.for_cheap } else { &mut self.for_dear };
        cost <= kernel_time.mul_f64(SHARE)
            || allowance.checked_sub(cost + setup).map(|left| *allowance = left).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_within_its_share_is_always_made_and_others_until_their_allowance_is_spent() {
        let mut budget = Budget::default();
        let micros = Duration::from_micros;
        let mut afforded = |cost, kernel| {
            (0..100_000).filter(|_| budget.affords(micros(cost), Duration::ZERO, micros(kernel))).count()
        };
        assert_eq!(afforded(10_000, 1000), 3);
        assert_eq!(afforded(50, 5), 20_000);
        assert_eq!(afforded(50, 5), 0);
        assert_eq!((afforded(79, 1000), afforded(10_000, 200_000), afforded(81, 1000)), (100_000, 100_000, 0));
    }
}
