//! A simulated kernel in a folder, as the agent and the guard see it.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use agent::{Platform, Restarts};
use anyhow::Result;
use mitigations::boot::Booted;
use mitigations::windows::{Answers, Values};
use mitigations::{Machine, System};
use study::results::Conditions;

use crate::kernel::{Kernel, Kind};
use crate::support::wait_until;

/// Files in the folder, by which the machine asks something of the lab.
pub const RESTART: &str = "restart";
pub const START_GUARD: &str = "start-guard";
/// Is there while the guard is installed.
pub const GUARD: &str = "guard";
/// Holds the rate at which nobody can log in.
pub const CUT_OFF: &str = "cut-off";

#[derive(Clone)]
pub struct Simulated(pub PathBuf);

impl Simulated {
    /// Several processes share the kernel. Workloads read their speed from the file `rate`.
    pub fn with<T>(&self, act: impl FnOnce(&mut Kernel) -> T) -> T {
        let lock = File::create(self.0.join("lock")).unwrap();
        lock.lock().unwrap();
        let before: Kernel = fs::read(self.0.join("kernel"))
            .map(|bytes| serde_json::from_slice(&bytes).unwrap())
            .unwrap_or_default();
        let mut kernel = before.clone();
        let outcome = act(&mut kernel);
        if kernel != before {
            // The guard may be killed at any moment, and workloads read without the lock.
            for (name, text) in [
                ("rate", format!("{} ops/s\n", kernel.rate())),
                ("kernel", serde_json::to_string(&kernel).unwrap()),
            ] {
                fs::write(self.0.join("new"), text).unwrap();
                fs::rename(self.0.join("new"), self.0.join(name)).unwrap();
            }
        }
        outcome
    }

    pub fn kernel(&self) -> Kernel {
        self.with(|kernel| kernel.clone())
    }
}

impl Platform for Simulated {
    fn machine(&self) -> Machine {
        let (kernel, system) = (self.kernel(), self.system());
        let (control, shadow) = kernel.answers();
        let readings = match system {
            System::Windows => {
                Answers { control: Some(control), shadow: Some(shadow) }.readings(Some("GenuineIntel"))
            }
            _ => kernel.sysctls,
        };
        let mut machine =
            Machine { host: Some("simulated".into()), firmware: Some(kernel.firmware), ..Machine::default() };
        machine.read_system(system, readings);
        machine
    }

    fn booted(&self) -> Booted {
        // Every login asks this first.
        let kernel = self.kernel();
        if fs::read_to_string(self.0.join(CUT_OFF)).is_ok_and(|rate| rate == kernel.rate().to_string()) {
            std::process::exit(255);
        }
        Booted { id: kernel.boots.to_string(), ..Booted::default() }
    }

    fn counters(&self) -> Conditions {
        Conditions::default()
    }

    fn may_switch(&self) -> bool {
        true
    }

    fn journals(&self) -> PathBuf {
        self.0.join("run")
    }

    fn sysctl(&self, name: &str) -> Option<String> {
        self.with(|kernel| {
            if name == "kern.msgbuf" {
                Some(kernel.messages.clone())
            } else {
                kernel.sysctls.get(name).cloned()
            }
        })
    }

    fn set_sysctl(&self, name: &str, value: &str) -> io::Result<()> {
        self.with(|kernel| kernel.write(name, value)).map_err(io::Error::from_raw_os_error)
    }
}

impl Restarts for Simulated {
    fn system(&self) -> System {
        match self.kernel().kind {
            Kind::Windows => System::Windows,
            Kind::FreeBsd => System::FreeBsd,
            Kind::DragonFly | Kind::DragonFly2018 => System::DragonFly,
        }
    }

    fn boot_id(&self) -> String {
        self.kernel().boots.to_string()
    }

    fn inspect(&self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    fn folder(&self) -> PathBuf {
        self.0.join("service")
    }

    fn create_folder(&self) -> Result<()> {
        Ok(fs::create_dir_all(self.folder())?)
    }

    fn install_guard(&self) -> Result<()> {
        Ok(fs::write(self.0.join(GUARD), "")?)
    }

    fn start_guard(&self) -> Result<()> {
        Ok(fs::write(self.0.join(START_GUARD), "")?)
    }

    fn remove_guard(&self) -> Result<()> {
        Ok(fs::remove_file(self.0.join(GUARD))?)
    }

    fn restart(&self) -> Result<()> {
        fs::write(self.0.join(RESTART), "")?;
        wait_until(|| !self.0.join(RESTART).exists());
        Ok(())
    }

    fn registry(&self) -> Result<Values> {
        let [bits, mask] = self.kernel().registry;
        Ok(Values { bits, mask })
    }

    fn set_registry(&self, values: Values) -> Result<()> {
        self.with(|kernel| kernel.registry = [values.bits, values.mask]);
        Ok(())
    }

    fn next_boot(&self, variables: &[String]) -> Result<()> {
        self.with(|kernel| kernel.next_boot = variables.into());
        Ok(())
    }

    fn loader_variable(&self, name: &str) -> Option<String> {
        self.kernel()
            .loader
            .iter()
            .find_map(|variable| variable.strip_prefix(&format!("{name}=")).map(str::to_owned))
    }
}
