//! Estimates for machines and processes that are described here.

use estimate::{
    Basis, CalibrationError, Comparison, CountSource, Estimate, Range, Reason, ReferenceStudy, Tax,
    UnitCosts, UnitSource, Verdict, builtin_events,
};
use mitigations::Machine;
use mitigations::process::Control;
use proptest::prelude::*;
use strum::VariantArray;
use study::results::events::CallKind::{self, *};
use study::results::events::{CallSource, Calls, Events, Io, Sequence, Timings};

const PTI: (&str, &str) = ("meltdown", "Mitigation: PTI");
const MDS: (&str, &str) = ("mds", "Mitigation: Clear CPU buffers; SMT disabled");
const SAFE_RET: (&str, &str) = ("spec_rstack_overflow", "Mitigation: Safe RET");
const RETPOLINES: (&str, &str) =
    ("spectre_v2", "Mitigation: Retpolines; IBPB: conditional; STIBP: disabled; RSB filling");
const SSBD: (&str, &str) = ("spec_store_bypass", "Mitigation: Speculative Store Bypass disabled via prctl");

fn machine(lines: &[(&str, &str)]) -> Machine {
    let vulnerabilities = lines.iter().map(|&(file, line)| (file.to_owned(), line.to_owned())).collect();
    Machine {
        cpu_id: Some("GenuineIntel family 6 model 94 stepping 3".into()),
        vulnerabilities,
        ..Machine::default()
    }
}

fn timings() -> Timings {
    use Sequence::*;
    [(Cycle, 0.25), (NullCall, 400.0), (ReturnThunk, 6.0), (Retpoline, 7.0), (RsbFill, 30.0), (Verw, 100.0)]
        .into()
}

/// Ten seconds of CPU time.
fn events(kernel_share: f64, calls: Option<(u64, CallKind)>) -> Events {
    let calls = calls.map(|(seen, kind)| Calls {
        source: CallSource::Tracepoint,
        seen,
        extrapolated: 0,
        scaled_by_io: false,
        kinds: [(kind, 1.0)].into(),
        kernel_returns: None,
    });
    let kernel_seconds = 10.0 * kernel_share;
    Events {
        seconds: 10.0,
        cpu_seconds: 10.0,
        kernel_seconds,
        tick_seconds: 0.004,
        calls,
        ..Events::default()
    }
}

fn estimate(lines: &[(&str, &str)], events: &Events) -> Estimate {
    Estimate::new(events, &UnitCosts::new(&machine(lines), &timings()))
}

#[track_caller]
fn assert_near(range: Range, low: f64, high: f64) {
    assert!((range.low / low - 1.0).abs() < 0.01 && (range.high / high - 1.0).abs() < 0.01, "{range:?}");
}

#[test]
fn verw_is_paid_once_for_all_the_flaws_that_need_it() {
    let lines =
        [MDS, ("mmio_stale_data", MDS.1), ("reg_file_data_sampling", "Mitigation: Clear Register File")];
    let estimate = estimate(&lines, &events(0.5, Some((10_000_000, Null))));
    let [part] = &estimate.parts[..] else { panic!("{estimate:?}") };
    assert_eq!((part.mitigation.as_str(), part.also.len(), part.basis), ("mds", 2, Basis::Counted));
    // Ten million calls at 100 ns are a tenth of ten seconds.
    assert!(estimate.cost.contains(0.1) && estimate.cost.high <= 1.5 * estimate.cost.low, "{estimate:?}");
    assert_eq!(estimate.verdict, Verdict::WorthMeasuring);
}

#[test]
fn a_published_cost_is_in_this_cpus_cycles_and_wider_for_an_unlisted_one() {
    let (skylake, timings) = (machine(&[PTI]), timings());
    let unit = UnitCosts::new(&skylake, &timings).get(Tax::Pti).unwrap();
    assert_eq!(unit.source, UnitSource::Cited { family: Some("Skylake") });
    assert_near(unit.nanoseconds, 2.0 * 191.0 * 0.25 / 1.5, 2.0 * 191.0 * 0.25 * 1.5);

    let unlisted = Machine { cpu_id: Some("GenuineIntel family 6 model 42".into()), ..skylake.clone() };
    let wider = UnitCosts::new(&unlisted, &timings).get(Tax::Pti).unwrap().nanoseconds;
    assert!(wider.low < unit.nanoseconds.low && wider.high > unit.nanoseconds.high);

    let arm = Machine { cpu_id: Some("ARM model 0xd0c".into()), ..skylake };
    assert_eq!(UnitCosts::new(&arm, &timings).get(Tax::Pti).unwrap().source, UnitSource::NullCall);
}

#[test]
fn without_counted_calls_the_range_is_wider_and_holds_the_counted_one() {
    let counted =
        Events { io: Some(Io { calls: 4_000_000, bytes: 0 }), ..events(0.7, Some((4_000_000, ReadFile))) };
    let [narrow, wide] = [counted.clone(), Events { calls: None, ..counted }]
        .map(|events| estimate(&[SAFE_RET, MDS], &events));
    assert!(0.0 < wide.cost.low && wide.cost.low < narrow.cost.low && wide.cost.high >= narrow.cost.high);
    assert!(wide.parts.iter().all(|part| part.basis == Basis::Bounded));
}

#[test]
fn a_hardware_counter_replaces_the_table() {
    let mut events = events(0.5, Some((1_000_000, ProcessId)));
    events.calls.as_mut().unwrap().kernel_returns = Some(200_000_000);
    let estimate = estimate(&[SAFE_RET], &events);
    assert_eq!(estimate.parts[0].count_source, CountSource::HardwareCounter);
    assert!(estimate.cost.contains(0.12) && estimate.cost.high < 1.6 * estimate.cost.low, "{estimate:?}");
}

#[test]
fn computing_is_not_worth_a_reboot_unless_something_unseen_may_slow_it() {
    let verdict = |line, events: &Events| estimate(&[SAFE_RET, RETPOLINES, line], events).verdict;
    let computing = events(0.001, None);
    assert_eq!(verdict(SSBD, &computing), Verdict::NotWorthAReboot);
    assert_eq!(
        verdict(SSBD, &Events { controls: [Control::Ssbd].into(), ..computing.clone() }),
        Verdict::OnlyUnseen
    );
    for line in [
        ("spec_store_bypass", "Mitigation: Speculative Store Bypass disabled"),
        ("gather_data_sampling", "Mitigation: Microcode"),
        ("retbleed", "Mitigation: IBRS"),
        ("retbleed", "Mitigation: something new"),
        ("new_flaw", "Mitigation: PTI"),
    ] {
        assert_eq!(verdict(line, &computing), Verdict::OnlyUnseen, "{line:?}");
    }
    // A run that ends before a few ticks says nothing about the kernel's share.
    assert_eq!(
        verdict(SSBD, &Events { cpu_seconds: 0.005, kernel_seconds: 0.0, ..computing }),
        Verdict::Unclear
    );
}

#[test]
fn ibpb_is_priced_only_for_a_process_that_asked() {
    let switching = Events { context_switches: 100_000, ..events(0.5, None) };
    let unasked = estimate(&[RETPOLINES], &switching);
    assert!(unasked.parts.iter().all(|part| part.tax != Tax::SwitchIbpb));
    assert_eq!(unasked.unseen[0].reason, Reason::NotRequested);
    let asked = estimate(&[RETPOLINES], &Events { controls: [Control::Ibpb].into(), ..switching });
    assert!(asked.cost_of(|tax| tax == Tax::SwitchIbpb).high > 0.01);
}

#[test]
fn knowing_nothing_is_not_a_cost_of_zero() {
    let [unreported, idle] = [estimate(&[], &events(0.5, None)), estimate(&[PTI], &Events::default())];
    assert_eq!((unreported.verdict, idle.verdict), (Verdict::Unreported, Verdict::Idle));
    assert_eq!([unreported.cost, idle.cost], [Range::new(0.0, 1.0); 2]);
}

/// A null call of 400 ns, of which `taxes` were measured to cost `nanoseconds`.
fn null_call(taxes: &[Tax], nanoseconds: f64) -> Comparison {
    let cost = Range::exactly(nanoseconds / 400.0);
    Comparison { taxes: taxes.to_vec(), events: builtin_events("syscall", 400.0).unwrap(), cost }
}

#[test]
fn a_study_sets_the_unit_costs_that_it_measured() {
    let (machine, timings) = (machine(&[PTI, MDS, RETPOLINES]), timings());
    let calibrated = |comparisons| {
        let mut units = UnitCosts::new(&machine, &timings);
        units.calibrate(&ReferenceStudy { machine: machine.clone(), comparisons }).map(|()| units)
    };
    let all_off = null_call(&[Tax::Pti, Tax::Verw, Tax::Retpolines, Tax::RsbFill], 300.0);
    let units = calibrated(vec![all_off.clone()]).unwrap();
    assert_near(
        units.get(Tax::Pti).unwrap().nanoseconds + units.get(Tax::Verw).unwrap().nanoseconds,
        270.0,
        330.0,
    );
    // A null call has no indirect branch and no context switch.
    assert!(
        [Tax::Retpolines, Tax::RsbFill]
            .iter()
            .all(|&tax| units.get(tax).unwrap().source == UnitSource::Timed)
    );

    // A boot that lacked one tax alone says more about it.
    let units = calibrated(vec![all_off.clone(), null_call(&[Tax::Pti], 200.0)]).unwrap();
    assert_near(units.get(Tax::Pti).unwrap().nanoseconds, 180.0, 220.0);

    let noisy = Comparison { cost: Range::new(0.1, 0.9), ..all_off };
    assert_eq!(calibrated(vec![noisy]).err(), Some(CalibrationError::NothingUsable));
}

#[test]
fn only_a_like_machine_calibrates() {
    let (own, timings) = (machine(&[PTI]), timings());
    let from = |machine| {
        UnitCosts::new(&own, &timings)
            .calibrate(&ReferenceStudy { machine, comparisons: vec![null_call(&[Tax::Pti], 200.0)] })
    };
    let with_cpu = |id: Option<&str>| Machine { cpu_id: id.map(str::to_owned), ..own.clone() };
    assert_eq!(from(with_cpu(Some("GenuineIntel family 6 model 94 stepping 1"))), Ok(()));
    assert_eq!(from(Machine { emulated: true, ..own.clone() }), Err(CalibrationError::Emulated));
    for other in [Some("GenuineIntel family 6 model 85 stepping 3"), None] {
        assert!(matches!(from(with_cpu(other)), Err(CalibrationError::OtherCpu { .. })));
    }
}

#[test]
fn every_kind_of_call_has_returns() {
    for &kind in CallKind::VARIANTS {
        assert!(
            estimate(&[SAFE_RET], &events(1.0, Some((1000, kind)))).parts[0].count.low > 1000.0,
            "{kind:?}"
        );
    }
}

proptest! {
    #[test]
    fn every_range_is_ordered_and_within_the_whole(
        cpu_seconds in prop_oneof![0.0..0.01, 0.0..1e4],
        share in 0.0..=1.0,
        calls in proptest::option::of((0..1_u64 << 36, proptest::sample::select(CallKind::VARIANTS))),
        [page_faults, context_switches, bytes] in [0..1_u64 << 24, 0..1_u64 << 24, 0..1_u64 << 44],
        returns in proptest::option::of(0..1_u64 << 40),
    ) {
        let io = Some(Io { calls: bytes / 512, bytes });
        let mut events = Events { cpu_seconds, kernel_seconds: share * cpu_seconds, page_faults, context_switches, io, ..events(0.0, calls) };
        events.calls.iter_mut().for_each(|calls| calls.kernel_returns = returns);
        let estimate = estimate(&[PTI, MDS, SAFE_RET, RETPOLINES], &events);
        for cost in estimate.parts.iter().map(|part| part.cost).chain([estimate.cost]) {
            prop_assert!(0.0 <= cost.low && cost.low <= cost.high && cost.high <= 1.0, "{cost:?}");
            prop_assert!(cost.high <= estimate.cost.high * (1.0 + 1e-9), "{estimate:?}");
        }
    }
}
