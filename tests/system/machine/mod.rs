//! A Debian machine under emulation, with real boot loaders and sshd on a loopback port.

use std::io::Write;
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use crate::support::{Ran, Sandbox};

/// All that a study may touch, and the state of the kernel. GRUB pads its environment, and sets `next_entry` empty.
const FINGERPRINT: &str = "sudo sh -c 'cat /proc/cmdline /sys/kernel/kexec_loaded; grep -r . /sys/devices/system/cpu/vulnerabilities; \
    find /etc/systemd/system /usr/local /var/tmp /efi/loader; ls /var/lib; ls /sys/firmware/efi/efivars | grep LoaderEntry; \
    find /boot /efi/loader/entries -type f -size -100k ! -name \\*.mod | sort | xargs md5sum' | grep -v systemd-private";

#[derive(Clone, Copy, PartialEq)]
pub enum Firmware {
    Bios,
    Uefi,
}

pub struct Machine<'a> {
    sandbox: &'a Sandbox,
    name: &'static str,
    qemu: Child,
    /// How much of the console has been looked at.
    read: usize,
}

impl<'a> Machine<'a> {
    /// Starts it, and adds it to the sandbox's file `ssh_config` as `name`.
    pub fn start(sandbox: &'a Sandbox, name: &'static str, firmware: Firmware) -> Self {
        let image = std::env::var("SPECTAX_TEST_MACHINE").unwrap();
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let host = format!(
            "Host {name}\nHostName 127.0.0.1\nPort {port}\nUser tester\nIdentityFile {image}/key\nIdentitiesOnly yes\n\
             HostKeyAlias machine\nUserKnownHostsFile {image}/known_hosts\nKexAlgorithms curve25519-sha256\n"
        );
        sandbox.write("ssh_config", sandbox.read("ssh_config") + &host);
        let flash = "-drive if=pflash,format=raw,readonly=on,file=/usr/share/OVMF/OVMF_CODE.fd \
                     -drive if=pflash,format=raw,snapshot=on,file=/usr/share/OVMF/OVMF_VARS.fd";
        let line = format!(
            "exec qemu-system-x86_64 -accel tcg -cpu EPYC-Rome -m 1G -display none -monitor stdio {} \
             -serial file:{name}.console -drive file={image}/disk,format=raw,if=virtio,snapshot=on \
             -nic user,model=virtio,restrict=on,hostfwd=tcp:127.0.0.1:{port}-:22",
            if firmware == Firmware::Uefi { flash } else { "" }
        );
        let qemu = sandbox
            .command(&line)
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        Self { sandbox, name, qemu, read: 0 }
    }

    pub fn ssh(&self, command: &str) -> Ran {
        let line =
            format!("ssh -F ssh_config -o BatchMode=yes -o ConnectTimeout=10 {} \"$COMMAND\"", self.name);
        self.sandbox.command(&line).env("COMMAND", command).output().unwrap().into()
    }

    /// Repeats `command` until it succeeds, through any boots, and returns its output.
    #[track_caller]
    pub fn until(&self, command: &str) -> String {
        self.wait(command, || Some(self.ssh(command)).filter(|ran| ran.code == Some(0))).stdout
    }

    pub fn fingerprint(&self) -> String {
        self.until(FINGERPRINT)
    }

    /// The rest of the next line of its console that holds `mark`. `meanwhile` runs until then.
    #[track_caller]
    pub fn next(&mut self, mark: &str, mut meanwhile: impl FnMut()) -> String {
        let (end, rest) = self.wait(mark, || {
            meanwhile();
            let console = self.console();
            let start = self.read + console[self.read..].find(mark)? + mark.len();
            let (rest, _) = console[start..].split_once('\n')?;
            Some((start + rest.len(), rest.trim().to_owned()))
        });
        self.read = end;
        rest
    }

    /// Passes over all that the console holds by now.
    pub fn catch_up(&mut self) {
        self.read = self.console().len();
    }

    /// The command line of each boot so far.
    pub fn boots(&self) -> Vec<String> {
        self.console().lines().filter_map(|line| Some(line.split_once("BOOTED ")?.1.to_owned())).collect()
    }

    /// Whatever is not on the disk is lost, and the firmware starts again.
    pub fn cut_power(&mut self) {
        self.qemu.stdin.as_mut().unwrap().write_all(b"system_reset\n").unwrap();
    }

    fn console(&self) -> String {
        let bytes = std::fs::read(self.sandbox.path(&format!("{}.console", self.name))).unwrap_or_default();
        bytes.into_iter().filter(u8::is_ascii).map(char::from).collect()
    }

    #[track_caller]
    fn wait<T>(&self, what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
        let start = Instant::now();
        loop {
            if let Some(found) = attempt() {
                return found;
            }
            assert!(
                start.elapsed() < Duration::from_secs(900),
                "waited in vain for `{what}`:\n{}",
                self.console()
            );
            std::thread::sleep(Duration::from_millis(200));
        }
    }
}

impl Drop for Machine<'_> {
    fn drop(&mut self) {
        let _ = self.qemu.kill().and_then(|()| self.qemu.wait());
    }
}
