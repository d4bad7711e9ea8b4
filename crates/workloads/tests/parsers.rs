//! The output of tools that spectax knows.

use proptest::prelude::*;
use workloads::Parser::{self, Bssl, Gbench};

fn read(parser: Parser, output: &str) -> Vec<(String, f64)> {
    let readings = parser.read(output).unwrap().into_iter();
    readings.map(|reading| (reading.metric, (reading.value * 1e6).round() / 1e6)).collect()
}

const BSSL: [&str; 2] = [
    "Did 300 RSA 2048 signing operations in 1500000us (200.0 ops/sec)\r\n\
     Did 5000 SHA-1 (16 bytes) operations in 250000us (20000.0 ops/sec):  0.3 MB/s\r\n",
    r#"[
    {"description": "RSA 2048 signing", "numCalls": 300, "microseconds": 1500000},
    {"description": "SHA-1", "numCalls": 5000, "microseconds": 250000, "bytesPerCall": 16}
    ]"#,
];

const GBENCH: [&str; 3] = [
    r#"warming up
    {"context": {}, "benchmarks": [
      {"name": "a/1,2", "run_type": "iteration", "real_time": 2.0, "time_unit": "us", "items_per_second": NaN},
      {"name": "a/1,2", "run_type": "iteration", "real_time": 8.0, "time_unit": "us"},
      {"name": "a/1,2_mean", "run_type": "aggregate", "real_time": 5.0, "time_unit": "us"},
      {"name": "c", "run_type": "iteration", "skipped": true, "real_time": 0},
      {"name": "b", "run_type": "iteration", "real_time": 0.5, "time_unit": "ns"}]}"#,
    "name,iterations,real_time,cpu_time,time_unit,label\n\"a/1,2\",9,2,1,us,\n\"a/1,2\",9,8,1,us,\n\
     \"a/1,2_mean\",2,5,1,us,\n\"b\",9,0.5,1,ns,\n",
    "Benchmark   Time   CPU   Iterations\n-----\na/1,2   2.00 us   1.00 us   9\na/1,2   8.00 us   1.00 us   9 bytes_per_second=1G/s\n\
     a/1,2_mean   5.00 us   1.00 us   2\nb   0.500 ns   1.00 ns   9\n",
];

#[test]
fn every_form_of_a_tool_reads_the_same() {
    for output in BSSL {
        assert_eq!(
            read(Bssl, output),
            [("RSA 2048 signing".into(), 200.0), ("SHA-1 (16 bytes)".into(), 20_000.0)]
        );
    }
    for output in GBENCH {
        assert_eq!(read(Gbench, output), [("a/1,2".into(), 4000.0), ("b".into(), 0.5)], "{output}");
    }
}

#[test]
fn a_failed_benchmark_is_no_figure() {
    for (parser, output, complaint) in [
        (Bssl, "usage: bssl speed", "no result"),
        (Bssl, "Did 0 x operations in 5us", "above zero"),
        (Bssl, "[\n{\"description\": \"x\", \"numC", "damaged"),
        (
            Gbench,
            r#"{"benchmarks": [{"name": "x", "error_occurred": true, "error_message": "no GPU", "real_time": 1}]}"#,
            "no GPU",
        ),
        (Gbench, "x   ERROR OCCURRED: 'no GPU'\n", "no GPU"),
    ] {
        assert!(parser.read(output).unwrap_err().contains(complaint), "{output}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(48))]

    #[test]
    fn output_that_is_cut_short_never_panics(output in prop::sample::select([&BSSL[..], &GBENCH].concat()), at: prop::sample::Index) {
        for readings in [Bssl, Gbench].map(|parser| parser.read(&output[..at.index(output.len())])).into_iter().flatten() {
            prop_assert!(readings.iter().all(|reading| reading.value > 0.0));
        }
    }
}
