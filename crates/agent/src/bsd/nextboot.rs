//! Boots FreeBSD once by `nextboot`, with an rc script for the guard.

use std::fs::{self, DirBuilder, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use mitigations::System;

use super::{SYSTEM, host, sysctl, tool};
use crate::protocol::GUARD_COMMAND;
use crate::{Restarts, os};

const FOLDER: &str = "/var/db/spectax";
/// Outside the folder, since a deputy without root runs it too.
const PROGRAM: &str = "/usr/local/sbin/spectax-service";
const SCRIPT: &str = "/usr/local/etc/rc.d/spectax_guard";
const REQUEST: &str = "/boot/nextboot.conf";

pub(super) struct NextBoot;

fn put(path: &str, bytes: &[u8]) -> Result<()> {
    let write = || {
        fs::create_dir_all(Path::new(path).parent().unwrap_or(Path::new("/")))?;
        fs::write(path, bytes)?;
        fs::set_permissions(path, Permissions::from_mode(0o755))
    };
    write().with_context(|| format!("cannot write {path}"))
}

impl Restarts for NextBoot {
    fn system(&self) -> System {
        SYSTEM
    }

    fn boot_id(&self) -> String {
        host::boot_id()
    }

    fn inspect(&self) -> Result<Vec<String>> {
        ensure!(
            SYSTEM == System::FreeBsd,
            "spectax cannot boot DragonFly once; its mitigations switch by `sysctl`"
        );
        ensure!(
            sysctl::raw("kern.boot_id").is_ok(),
            "this release has no kern.boot_id to tell one boot from the next"
        );
        ensure!(rustix::process::geteuid().is_root(), "rebooting the machine needs root");
        let pending =
            fs::read_to_string(REQUEST).is_ok_and(|request| !request.contains("nextboot_enable=\"NO\""));
        ensure!(!pending, "{REQUEST} holds somebody else's request; `nextboot -D` removes it");
        let encrypted = host::loader_variable("geom_eli_load").is_some();
        Ok(Vec::from_iter(
            encrypted
                .then(|| "a disk is encrypted with GELI, so a boot may wait for its passphrase".to_owned()),
        ))
    }

    fn folder(&self) -> PathBuf {
        FOLDER.into()
    }

    fn create_folder(&self) -> Result<()> {
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(FOLDER)
            .with_context(|| format!("cannot create {FOLDER}"))
    }

    fn install_guard(&self) -> Result<()> {
        put(PROGRAM, &fs::read(std::env::current_exe()?)?)?;
        let start = format!("/usr/sbin/daemon -f {PROGRAM} {GUARD_COMMAND}");
        let script = format!(
            "#!/bin/sh\n# PROVIDE: spectax_guard\n# REQUIRE: DAEMON\ncase $1 in *start) {start} ;; esac\n"
        );
        put(SCRIPT, script.as_bytes())?;
        os::flush();
        Ok(())
    }

    fn start_guard(&self) -> Result<()> {
        // The guard must not be among the processes that a workload is cleared of.
        Ok(os::detached(|| tool(SCRIPT, &["start"]).map(drop).map_err(std::io::Error::other))?)
    }

    fn remove_guard(&self) -> Result<()> {
        let mut present = [SCRIPT, PROGRAM].into_iter().filter(|path| Path::new(path).exists());
        present.try_for_each(|path| fs::remove_file(path).with_context(|| format!("cannot remove {path}")))
    }

    fn restart(&self) -> Result<()> {
        os::detached(|| tool("/sbin/shutdown", &["-r", "now"]).map(drop).map_err(std::io::Error::other))?;
        Ok(())
    }

    fn next_boot(&self, variables: &[String]) -> Result<()> {
        let settings = Vec::from_iter(variables.iter().flat_map(|variable| ["-e", variable]));
        tool("/sbin/nextboot", if settings.is_empty() { &["-D"] } else { &settings })?;
        os::flush();
        Ok(())
    }

    fn loader_variable(&self, name: &str) -> Option<String> {
        host::loader_variable(name)
    }
}
