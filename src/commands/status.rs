//! `spectax status`

use std::io;
use std::path::Path;

use anyhow::{Context, Result};
use mitigations::Machine;
use report::status;

use crate::cli::{Status, StatusFormat};
use crate::console::{print, print_json};

pub fn status(arguments: &Status) -> Result<u8> {
    let machine = arguments.from.as_deref().map_or_else(|| Ok(agent::machine()), captured);
    match arguments.format {
        StatusFormat::Text => print(&status::text(&machine?))?,
        StatusFormat::Json => print_json(&status::json(&machine?))?,
        StatusFormat::Prometheus => print(&status::prometheus(&machine?))?,
        StatusFormat::Nagios => {
            let (text, code) = machine.map_or_else(
                |error| status::nagios_failure(&format!("{error:#}")),
                |machine| status::nagios(&machine),
            );
            return print(&text).map(|()| code);
        }
    }
    Ok(0)
}

fn captured(path: &Path) -> Result<Machine> {
    let text = if path == Path::new("-") { study::read_text(io::stdin()) } else { study::read_file(path) };
    let read = || Ok::<_, anyhow::Error>(mitigations::capture::parse(&text?)?);
    read().with_context(|| format!("cannot read {}", path.display()))
}
