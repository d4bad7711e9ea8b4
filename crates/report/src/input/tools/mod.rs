//! Other tools' files, told apart by their content.

mod diskmark;
mod go;
mod google;
mod hyperfine;
mod openssl;
mod phoronix;
mod table;

use regex::Regex;
use workloads::Parser;

use super::sheet::{Sheet, metric_of};
use crate::data::Data;

const KNOWN: &str = "spectax reads its own results, Phoronix's composite.xml, hyperfine's JSON, Google Benchmark's JSON \
                     and CSV, Go benchmarks, `bssl speed`, `openssl speed -mr`, fio's JSON, CrystalDiskMark's text, and \
                     a CSV table with the columns config,workload,value,unit,better";

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the patterns are our own")
}

/// Reads `text`, giving one `Data` for each machine. `as_one` asks for the commands of a hyperfine file to be
/// workloads of one configuration.
pub(super) fn read(text: &str, as_one: bool) -> Result<Vec<Data>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n").replace('\u{a0}', " ");
    let text = &anstream::adapter::strip_str(&text).to_string();
    // A prompt or a code fence may stand before it.
    let object = regex(r"(?m)^\s*\{").find(text).map_or("", |start| &text[start.start()..]);
    let has_key = |key: &str| regex(&format!(r#"[^\\]"{key}"\s*:"#)).is_match(object);
    let has = |pattern: &str| regex(pattern).is_match(text);
    // Names may hold any of the marks, so each mark is tied to its place in a line.
    let sheets = if has(r"(?m)^\s*(<\?.*\?>|<!--.*-->)*<PhoronixTestSuite\b") {
        vec![phoronix::read(text)?]
    } else if has_key("fio version") {
        vec![parsed(Parser::Fio, "fio", text)?]
    } else if has_key("benchmarks") {
        vec![parsed(Parser::Gbench, google::TOOL, text)?]
    } else if has_key("results") && has_key("command") {
        vec![hyperfine::read(object, as_one)?]
    } else if let Some(header) = table::Header::find(text, google::COLUMNS) {
        vec![parsed(Parser::Gbench, google::TOOL, &google::as_written(&header)?)?]
    } else if let Some(header) = table::Header::find(text, table::NEEDED) {
        table::read(&header)?
    } else if has(r#"(?m)^\s*Did \d+ .* operations in \d+us|^\s*\[\s*\{(?s:.*)"numCalls""#) {
        vec![parsed(Parser::Bssl, "bssl speed", text)?]
    } else if has(r"(?m)^\s*\+F\d*:\d+:") {
        vec![openssl::read(text)?]
    } else if has(r"(?m)^\s*CrystalDiskMark \d") {
        vec![diskmark::read(text)?]
    } else if has(r"(?m)^Benchmark\S*\s+\d+\s+[0-9.]") {
        vec![go::read(text)?]
    } else if has(r"(?m)^Benchmark +Time +CPU +Iterations") {
        vec![parsed(Parser::Gbench, google::TOOL, text)?]
    } else {
        return Err(table::near_miss(text).unwrap_or_else(|| format!("this is no file of results; {KNOWN}")));
    };
    sheets.into_iter().map(Sheet::finish).collect()
}

/// A tool that studies can run too. Each of its benchmarks is a workload.
fn parsed(parser: Parser, tool: &'static str, text: &str) -> Result<Sheet, String> {
    let mut sheet = Sheet::new(tool);
    let config = sheet.config("")?;
    for sample in parser.samples(text).map_err(|why| format!("the tool {why}"))? {
        match sample {
            Ok(mut reading) => {
                let workload = std::mem::replace(&mut reading.metric, metric_of(&reading.unit));
                sheet.sample(config, &workload, reading)?;
            }
            Err((workload, why)) => sheet.fail(config, &workload, &why),
        }
    }
    Ok(sheet)
}
