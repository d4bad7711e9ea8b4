//! kexec: the running kernel starts the next. The request is only ever in memory.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use mitigations::boot::Line;
use serde::{Deserialize, Serialize};

use super::files::tool;

pub(super) fn is_pending() -> bool {
    fs::read_to_string("/sys/kernel/kexec_loaded").is_ok_and(|loaded| loaded.trim() == "1")
}

pub(super) fn withdraw() -> Result<()> {
    if is_pending() {
        tool("kexec", &["--kexec-syscall-auto", "--unload"])?;
    }
    Ok(())
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Request {
    arguments: Vec<String>,
}

impl Request {
    pub fn draft(line: &Line) -> Result<Self> {
        tool("kexec", &["--version"]).context("kexec-tools is not installed")?;
        let disabled =
            fs::read_to_string("/proc/sys/kernel/kexec_load_disabled").context("this kernel has no kexec")?;
        ensure!(disabled.trim() == "0", "kernel.kexec_load_disabled forbids kexec");
        ensure!(!is_pending(), "somebody has already loaded a kernel for kexec");
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let find = |names: &[&str]| {
            names.iter().map(|name| name.replace('*', &release)).find(|path| Path::new(path).exists())
        };
        let kernel = find(&["/boot/vmlinuz-*", "/boot/Image-*", "/usr/lib/modules/*/vmlinuz"]);
        let mut arguments =
            vec![kernel.with_context(|| format!("/boot has no file for the running kernel, {release}"))?];
        let initrd = find(&["/boot/initrd.img-*", "/boot/initramfs-*.img", "/boot/initrd-*"]);
        arguments.extend(initrd.map(|initrd| format!("--initrd={initrd}")));
        arguments.push(format!("--command-line={line}"));
        Ok(Self { arguments })
    }

    pub fn make(&self) -> Result<()> {
        let own = ["--kexec-syscall-auto", "--load"].into_iter();
        tool("kexec", &Vec::from_iter(own.chain(self.arguments.iter().map(String::as_str)))).map(drop)
    }
}
