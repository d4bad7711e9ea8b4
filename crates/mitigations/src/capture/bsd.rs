//! What `sysctl` prints on FreeBSD and DragonFly BSD.

use super::{Error, note};
use crate::sysctl::reported;
use crate::system::{Readings, System};

pub(super) fn read(text: &str, system: System) -> Result<Readings, Error> {
    let (names, mut readings) = (reported(system), Readings::new());
    for (name, value) in text.lines().filter_map(|line| line.trim_start_matches('>').split_once([':', '='])) {
        let (name, value) = (name.trim(), value.trim());
        // The kernel's messages begin with a sysctl's name too.
        if names.contains(&name) && !value.contains([':', '=', ';']) {
            note(&mut readings, name, value, str::eq)?;
        }
    }
    Ok(readings)
}
