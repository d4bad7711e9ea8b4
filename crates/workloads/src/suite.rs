//! Named sets of workloads.

/// A named set of built-ins and recipes.
#[derive(Debug)]
pub struct Suite {
    /// Its name.
    pub name: &'static str,
    /// What it covers.
    pub about: &'static str,
    members: &'static str,
}

/// Every suite.
pub const SUITES: &[Suite] = &[
    Suite {
        name: "quick",
        about: "a little of everything in a few seconds, with nothing to install",
        members: "syscall context-switch page-fault fork-exec mmap small-read small-write poll signal thread \
                  tcp-loopback io-ram memory-copy memory-latency n-queens deflate mandelbrot",
    },
    Suite {
        name: "kernel",
        about: "system calls, switches, mappings, signals and processes",
        members: "syscall context-switch page-fault fork-exec mmap small-read small-write poll signal thread \
                  stress-ng-switch stress-ng-socket stress-ng-futex stress-ng-fork stress-ng-mmap",
    },
    Suite {
        name: "storage",
        about: "a drive and a RAM disk, small files, and a database's commits",
        members: "fio-disk fio-ram io-disk io-ram postmark sqlite",
    },
    Suite {
        name: "network",
        about: "the network stack, over loopback and through a tunnel",
        members: "sockperf-latency sockperf-throughput iperf3 tcp-loopback wireguard",
    },
    Suite {
        name: "cpu",
        about: "pure computation on every thread: the controls",
        members: "n-queens image-filter deflate aes sha video-encode julia julia-sine mandelbrot ray-f32 ray-f64",
    },
    Suite {
        name: "memory",
        about: "bandwidth and latency",
        members: "memory-read memory-write memory-copy memory-latency",
    },
    Suite {
        name: "server",
        about: "servers under load: throughput and p99",
        members: "nginx redis postgresql",
    },
    Suite { name: "java", about: "the Java virtual machine", members: "jvm dacapo renaissance" },
    Suite {
        name: "desktop",
        about: "a browser, and what other desktop programs do",
        members: "chromium sqlite image-filter video-encode",
    },
    Suite { name: "build", about: "parallel compiles", members: "compile make-tree" },
];

impl Suite {
    /// The suite of that name.
    pub fn find(name: &str) -> Option<&'static Self> {
        SUITES.iter().find(|suite| suite.name == name)
    }

    /// The names of its workloads.
    pub fn members(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.members.split_whitespace()
    }
}
