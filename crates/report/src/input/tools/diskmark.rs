//! CrystalDiskMark's text export, from version 3 on. Each figure is the best of its passes, and so one sample.

use workloads::{Better, Decimal, parse_number};

use super::regex;
use crate::input::sheet::{Sheet, reading};

const RESULT: &str = r"(?xi)^\s*(?<pattern>Sequential|Random|SEQ|RND)\s*(?<direction>Read|Write)?\s*(?<size>\d+\s*[KM]i?B)?\s*
    (?:\(\s*QD?\s*=\s*(?<queue>\d+)(?:\s*,\s*T\s*=\s*(?<threads>\d+))?\s*\))?\s*:\s*(?<rate>[0-9.,]+)\s*MB/s";

pub(super) fn read(text: &str) -> Result<Sheet, String> {
    let (result, heading) = (regex(RESULT), regex(r"(?i)^\s*\[(Read|Write|Mix)\]"));
    let mut sheet = Sheet::new("CrystalDiskMark");
    let config = sheet.config("")?;
    let mut section = String::new();
    for (line, number) in text.lines().zip(1..) {
        if let Some(found) = heading.captures(line) {
            section = found[1].to_lowercase();
        }
        let Some(found) = result.captures(line) else { continue };
        let part = |name| found.name(name).map(|part| part.as_str());
        let sequential = found["pattern"].starts_with(['S', 's']);
        let direction = part("direction").map_or(section.clone(), str::to_lowercase);
        // Versions spell one test differently, and those before 7 leave the usual 1 MiB out.
        let size = part("size").unwrap_or("1MiB").replace([' ', 'i'], "").replace('B', "iB");
        let workload = format!(
            "{} {direction} {size} Q{}T{}",
            if sequential { "sequential" } else { "random" },
            part("queue").unwrap_or("1"),
            part("threads").unwrap_or("1")
        );
        // It prints three decimals, and groups no digits.
        let mark = if found["rate"].contains(',') { Decimal::Comma } else { Decimal::Point };
        let rate = parse_number(&found["rate"], Some(mark))
            .map_err(|why| format!("line {number}: `{}` {why}", &found["rate"]))?;
        sheet.sample(config, &workload, reading("throughput", rate, "MB/s", Better::Higher))?;
    }
    Ok(sheet)
}
