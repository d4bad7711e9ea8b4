//! A table of results: a row for each run, with the columns `config,workload,value,unit,better`.

mod decimal;
mod header;

use std::collections::{BTreeMap, HashMap};

use header::Row;
pub(super) use header::{Header, key};
use workloads::{Better, Decimal, parse_number};

use crate::input::sheet::{Sheet, metric_of, reading};
use crate::words::quoted;

pub(super) const NEEDED: &[&str] = &["config", "workload", "value"];
const OPTIONAL: &[&str] = &["unit", "better", "metric", "machine", "round"];
/// What people and spreadsheets write for a figure that is not there.
const ABSENT: &[&str] =
    &["", "-", "\u{2013}", "\u{2014}", "n/a", "#n/a", "na", "nan", "null", "none", "fail", "failed", "error"];
const MOST_MACHINES: usize = 256;
/// The baseline of a table whose values are losses already.
const NO_LOSS: &str = "no loss";

/// What a table that was not recognised lacks, if it seems meant as one.
pub(super) fn near_miss(text: &str) -> Option<String> {
    let known =
        |header: &Header| NEEDED.iter().chain(OPTIONAL).filter(|name| header.column(name).is_some()).count();
    let header = Header::candidates(text).find(|header| known(header) >= 2)?;
    let missing = quoted(NEEDED.iter().copied().filter(|name| header.column(name).is_none()));
    Some(format!("this table has no column {missing}; it needs config,workload,value,unit,better"))
}

/// Gives names that differ only in letter case the spelling that came first.
#[derive(Default)]
struct Spellings(HashMap<String, String>);

impl Spellings {
    fn of(&mut self, name: &str) -> String {
        self.0.entry(name.to_lowercase()).or_insert_with(|| name.to_owned()).clone()
    }
}

struct Reader<'a> {
    header: &'a Header<'a>,
    columns: HashMap<&'static str, Option<usize>>,
    mark: Decimal,
    spellings: [Spellings; 4],
    sheets: Vec<Sheet>,
    /// For each further column, each configuration's cell; absent once one configuration has had two.
    extras: BTreeMap<usize, Option<HashMap<String, String>>>,
}

/// One sheet for each machine.
pub(super) fn read(header: &Header) -> Result<Vec<Sheet>, String> {
    let own = || NEEDED.iter().chain(OPTIONAL).chain(crate::export::CSV_COLUMNS).copied();
    let keys: Vec<String> = header.names.iter().map(|name| key(name)).collect();
    if let Some(name) = own().find(|name| keys.iter().filter(|key| key == name).count() > 1) {
        return Err(format!("this table has two columns named `{name}`"));
    }
    let is_extra = |&index: &usize| !keys[index].is_empty() && own().all(|name| name != keys[index]);
    let mut reader = Reader {
        header,
        columns: own().map(|name| (name, header.column(name))).collect(),
        mark: header.decimal(header.column("value"))?,
        spellings: Default::default(),
        sheets: Vec::new(),
        extras: (0..keys.len()).filter(is_extra).map(|index| (index, Some(HashMap::new()))).collect(),
    };
    for row in header.rows() {
        let row = row?;
        reader.row(&row).map_err(|why| format!("line {}: {why}", row.line))?;
    }
    if reader.sheets.is_empty() {
        return Err("this table has a header, but no rows".to_owned());
    }
    Ok(reader.with_levels())
}

impl Reader<'_> {
    fn row(&mut self, row: &Row) -> Result<(), String> {
        let cell = |name: &str| row.get(self.columns[name]);
        if cell("config").is_empty() || cell("workload").is_empty() && !cell("value").is_empty() {
            return Err("it names no configuration, or no workload".to_owned());
        }
        let [machines, configs, workloads, metrics] = &mut self.spellings;
        let (machine, name) = (machines.of(cell("machine")), configs.of(cell("config")));
        let place =
            self.sheets.iter().position(|sheet| sheet.data.label == machine).unwrap_or(self.sheets.len());
        if place == MOST_MACHINES {
            return Err(format!("the table has more than {MOST_MACHINES} machines, which is the limit"));
        } else if place == self.sheets.len() {
            self.sheets.push(Sheet::new("a table"));
            self.sheets[place].data.label = machine;
        }
        let sheet = &mut self.sheets[place];
        let config = sheet.config(&name)?;
        sheet.machine(config).emulated |= cell("emulated").eq_ignore_ascii_case("true");
        for (&column, seen) in &mut self.extras {
            let level = row.get(Some(column));
            seen.take_if(|seen| *seen.entry(name.clone()).or_insert_with(|| level.to_owned()) != level);
        }

        let (workload, text, unit) = (workloads.of(cell("workload")), cell("value"), cell("unit"));
        if ABSENT.contains(&text.to_lowercase().as_str()) {
            if !workload.is_empty() {
                sheet.fail(config, &workload, &format!("line {} has no value", row.line));
            }
            return Ok(());
        }
        let is_loss = unit.to_lowercase().contains("loss") && (unit.contains('%') || text.ends_with('%'));
        let digits = text.strip_suffix('%').filter(|_| is_loss || unit.contains('%')).unwrap_or(text);
        let value = parse_number(digits, Some(self.mark)).map_err(|why| format!("`{text}` {why}"))?;
        let round = self.columns["round"].map(|_| cell("round").parse::<u16>()).transpose();
        let round =
            round.map_err(|_| format!("the round `{}` is not a whole number up to 65535", cell("round")))?;
        let round = round.map(|round| u32::from(round) + 1);
        if is_loss {
            let left = |percent| reading("performance", percent, "%", Better::Higher);
            let base = sheet.config(NO_LOSS)?;
            NO_LOSS.clone_into(&mut sheet.data.baseline);
            sheet.sample(base, &workload, left(100.0))?;
            return sheet.sample(config, &workload, left(100.0 - value));
        }
        let metric = if cell("metric").is_empty() { metric_of(unit) } else { cell("metric").to_owned() };
        sheet.sample_in(
            round,
            config,
            &workload,
            reading(&metrics.of(&metric), value, unit, direction(cell("better"), unit)?),
        )
    }

    /// A further column is a factor if it is the same in all the rows of each configuration.
    fn with_levels(mut self) -> Vec<Sheet> {
        for subject in self.sheets.iter_mut().flat_map(|sheet| &mut sheet.data.subjects) {
            let level = |(&column, seen): (&usize, &Option<HashMap<String, String>>)| {
                let level = seen.as_ref()?.get(&subject.asked.name).filter(|level| !level.is_empty())?;
                Some((self.header.names[column].clone(), level.clone()))
            };
            subject.asked.levels = self.extras.iter().filter_map(level).collect();
        }
        self.sheets
    }
}

fn direction(word: &str, unit: &str) -> Result<Better, String> {
    match word.to_lowercase().trim_end_matches(" is better") {
        "higher" | "high" | "more" | "hib" => Ok(Better::Higher),
        "lower" | "low" | "less" | "fewer" | "lib" => Ok(Better::Lower),
        "" => Better::evident(unit).ok_or_else(|| {
            format!(
                "the unit `{unit}` does not show which way is better; write higher or lower under `better`"
            )
        }),
        _ => Err(format!("`{word}` is no direction; write higher or lower under `better`")),
    }
}
