//! What `sysctl` prints on FreeBSD and DragonFly BSD.

use super::Error;
use crate::sysctl::reported;
use crate::system::{Readings, System};

pub(super) fn read(text: &str, system: System) -> Result<Readings, Error> {
    let (names, mut readings) = (reported(system), Readings::new());
    for (name, value) in text.lines().filter_map(|line| line.trim_start_matches('>').split_once([':', '='])) {
        let (name, second) = (name.trim(), value.trim());
        // The kernel's messages begin with a sysctl's name too.
        if names.contains(&name) && !second.contains([':', '=', ';']) {
            let first = readings.entry(name.to_owned()).or_insert_with(|| second.to_owned());
            if first != second {
                return Err(Error::Conflict {
                    name: name.to_owned(),
                    first: first.clone(),
                    second: second.to_owned(),
                });
            }
        }
    }
    Ok(readings)
}
