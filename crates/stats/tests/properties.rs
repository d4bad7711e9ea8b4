//! Laws that hold for any data.

use proptest::prelude::*;
use stats::{Estimate, Spread};

proptest! {
    #[test]
    fn swapping_the_baseline_mirrors_the_interval(logs in prop::collection::vec(-3.0..3.0, 2..40)) {
        let forward = Estimate::of(&logs).unwrap().interval.unwrap();
        let negated: Vec<f64> = logs.iter().map(|log| -log).collect();
        let back = Estimate::of(&negated).unwrap().interval.unwrap();
        prop_assert!((forward.low + back.high).abs() < 1e-9 && (forward.high + back.low).abs() < 1e-9);
    }

    #[test]
    fn the_interval_and_the_p_value_agree(logs in prop::collection::vec(-1.0..2.0, 2..40)) {
        let interval = Estimate::of(&logs).unwrap().interval.unwrap();
        prop_assert_eq!(interval.low > 0.0 || interval.high < 0.0, interval.p_value < 0.05);
    }

    #[test]
    fn welchs_freedom_lies_between_the_smaller_side_and_both(
        sides in prop::array::uniform2(prop::collection::vec(-3.0..3.0, 2..20)),
    ) {
        let [a, b] = sides.each_ref().map(|side| Estimate::of(side).unwrap());
        let freedom = Estimate::sum(&[(a, 1.0), (b, -1.0)]).unwrap().interval.unwrap().freedom;
        prop_assert!(freedom > (a.count.min(b.count) - 1) as f64 - 1e-9);
        prop_assert!(freedom < (a.count + b.count - 2) as f64 + 1e-9);
    }

    #[test]
    fn a_spread_is_ordered_and_spans_the_data(values in prop::collection::vec(0.01..9.0, 1..40)) {
        let spread = Spread::of(values.clone()).unwrap();
        prop_assert!(spread.values().is_sorted());
        prop_assert!(values.iter().all(|value| (spread.min..=spread.max).contains(value)));
        prop_assert!(values.contains(&spread.min) && values.contains(&spread.max));
    }
}
