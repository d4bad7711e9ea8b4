//! A Wine prefix of the tests' own, which stands for a machine. Stopping its server and starting it again is a restart.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use crate::support::{Ran, Sandbox, wait_until};

const KEY: &str = r"HKLM\SYSTEM\CurrentControlSet\Control\Session Manager\Memory Management";
const NAMES: [&str; 2] = ["FeatureSettingsOverride", "FeatureSettingsOverrideMask"];
/// Wine only logs this call, and the test then does the restart.
const RESTART: &str = "InitiateSystemShutdownExW";

/// Making a prefix is slow, so the tests take turns with one.
static TURN: Mutex<()> = Mutex::new(());
static MADE: Once = Once::new();

pub struct Windows {
    pub sandbox: Sandbox,
    _turn: MutexGuard<'static, ()>,
}

fn prefix() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("wine")
}

impl Windows {
    /// A running machine whose owner has these values in the registry.
    pub fn start(owner: [Option<u32>; 2]) -> Self {
        let windows =
            Self { _turn: TURN.lock().unwrap_or_else(PoisonError::into_inner), sandbox: Sandbox::new() };
        MADE.call_once(|| {
            let library = "\"$WINEPREFIX/drive_c/windows/system32/bcryptprimitives.dll\"";
            let compile =
                format!("x86_64-w64-mingw32-gcc -shared \"$ROOT/tests/wine/random.c\" -o {library}");
            windows
                .sh(&format!(
                    "rm -rf \"$WINEPREFIX\" && wineboot --init > log 2>&1 && wineserver -k -w; {compile}"
                ))
                .exits(0);
        });
        windows.boot();
        for (name, value) in NAMES.into_iter().zip(owner) {
            windows.sh(&match value {
                Some(value) => format!("wine reg add '{KEY}' /v {name} /t REG_DWORD /d {value} /f"),
                None => format!("wine reg delete '{KEY}' /v {name} /f"),
            });
        }
        assert_eq!(windows.registry(), owner);
        windows
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = self.sandbox.command(line);
        command.env("WINEPREFIX", prefix()).env("WINEDEBUG", "-all,fixme+advapi").env_remove("DISPLAY");
        command.env("WINEDLLOVERRIDES", "mscoree,mshtml,winemenubuilder.exe=");
        command
    }

    pub fn sh(&self, line: &str) -> Ran {
        self.command(line).output().unwrap().into()
    }

    pub fn spectax(&self, arguments: &str) -> Ran {
        self.sh(&format!("wine \"$SPECTAX_TEST_EXE\" {arguments}"))
    }

    /// Services write to the file `log`.
    fn boot(&self) {
        self.sh(": > log; (wineserver -p && wine cmd /c exit) >> log 2>&1").exits(0);
    }

    pub fn restart(&self) {
        self.sh("wineserver -k; wineserver -w");
        self.boot();
    }

    pub fn wants_restart(&self) -> bool {
        self.sandbox.read("log").contains(RESTART)
    }

    /// Restarts the machine whenever it asks, until `done`. Returns the registry's values at each restart.
    pub fn serve_restarts(&self, done: impl Fn() -> bool) -> Vec<[Option<u32>; 2]> {
        let mut booted = Vec::new();
        loop {
            wait_until(|| self.wants_restart() || done());
            if !self.wants_restart() {
                return booted;
            }
            booted.push(self.registry());
            self.restart();
        }
    }

    /// The two values, as Wine's own tool reads them.
    pub fn registry(&self) -> [Option<u32>; 2] {
        values(&self.sh(&format!("wine reg query '{KEY}'")).exits(0).stdout)
    }

    /// A workload that adds the registry's values to the file `seen`.
    pub fn witness(&self) -> String {
        let seen = format!("Z:{}", self.sandbox.path("seen").display()).replace('/', "\\");
        format!("[[workload]]\nname = 'witness'\nrun = 'reg query \"{KEY}\" >> {seen}'\n")
    }

    /// The ids of this prefix's processes whose command lines hold `word`.
    pub fn processes(&self, word: &str) -> Vec<String> {
        let ours = format!("WINEPREFIX={}\0", prefix().display());
        let holds = |pid: &str, file, text: &str| {
            fs::read(format!("/proc/{pid}/{file}"))
                .is_ok_and(|bytes| String::from_utf8_lossy(&bytes).contains(text))
        };
        let pids =
            fs::read_dir("/proc").unwrap().filter_map(|entry| entry.ok()?.file_name().into_string().ok());
        pids.filter(|pid| holds(pid, "environ", &ours) && holds(pid, "cmdline", word)).collect()
    }

    pub fn file(&self, path: &str) -> PathBuf {
        prefix().join("drive_c").join(path)
    }

    pub fn has_service_folder(&self) -> bool {
        self.file("Program Files/spectax-service").exists()
    }

    pub fn has_service(&self) -> bool {
        self.sh(r"wine reg query 'HKLM\SYSTEM\CurrentControlSet\Services\spectax-guard'").code == Some(0)
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        self.sh("wineserver -k; wineserver -w");
    }
}

/// The two values in what `reg query` prints.
pub fn values(printed: &str) -> [Option<u32>; 2] {
    NAMES.map(|name| {
        let line = printed.lines().find(|line| line.split_whitespace().next() == Some(name))?;
        Some(
            u32::from_str_radix(line.split_once("REG_DWORD").unwrap().1.trim().trim_start_matches("0x"), 16)
                .unwrap(),
        )
    })
}
