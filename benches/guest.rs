//! A study in a guest, boot for boot, beside a bare boot of the same kernel. Needs QEMU, BusyBox and cpio, and a
//! kernel as its argument.

mod support;

use std::fs;
use std::process::{Command, ExitCode};

use support::{SPECTAX, Targets, arguments, median, output, seconds, shell};

const BOOTS: u32 = 4;

fn main() -> ExitCode {
    let kernel = arguments().into_iter().next().expect("name a kernel");
    let (kernel, folder) = (fs::canonicalize(kernel).unwrap(), tempfile::tempdir().unwrap());
    let in_folder = |program: &str| {
        let mut command = Command::new(program);
        command.current_dir(&folder);
        command
    };
    output(&mut shell(
        &folder,
        "cp \"$(command -v busybox)\" reboot && echo reboot | cpio -o -H newc > bare",
    ));
    let configs =
        "[[config]]\nname = 'a'\n[[config]]\nname = 'b'\nboot = 'x=1'\n[[workload]]\nrun = ['true']";
    fs::write(folder.path().join("study.toml"), format!("rounds = {}\n{configs}", BOOTS / 2)).unwrap();

    let bare = || {
        let mut qemu = in_folder("qemu-system-x86_64");
        qemu.args("-accel tcg -cpu Skylake-Client -m 2G -nodefaults -display none -no-reboot -serial null -initrd bare".split(' '));
        seconds(
            qemu.arg("-kernel")
                .arg(&kernel)
                .args(["-append", "console=ttyS0 quiet panic=-1 rdinit=/reboot -- -f"]),
            &[0],
        )
    };
    let trial = |_| {
        let mut run = in_folder(SPECTAX);
        run.args("run study.toml --accel tcg --cpu Skylake-Client --kernel".split(' ')).arg(&kernel);
        let (before, ours, after) = (bare(), seconds(&mut run, &[0]) / f64::from(BOOTS), bare());
        println!("bare {before:.2} s and {after:.2} s, ours {ours:.2} s");
        ours / ((before + after) / 2.0)
    };
    let mut targets = Targets::default();
    targets.at_most("a boot of a study over a bare boot", median((0..3).map(trial)), 1.5);
    targets.finish()
}
