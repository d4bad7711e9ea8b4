//! `openssl speed -mr`.

use std::collections::BTreeSet;

use workloads::Better;

use crate::input::sheet::{Sheet, reading};

/// By the number after `+F`: the algorithm, whether a name follows the size, and the operations in order.
const KEYED: &[(&str, &str, bool, &[&str])] = &[
    ("2", "RSA", false, &["sign", "verify", "encrypt", "decrypt"]),
    ("3", "DSA", false, &["sign", "verify"]),
    ("4", "ECDSA", false, &["sign", "verify"]),
    ("5", "ECDH", false, &["derive"]),
    ("6", "EdDSA", true, &["sign", "verify"]),
    ("7", "SM2", true, &["sign", "verify"]),
    ("8", "FFDH", false, &["derive"]),
];

pub(super) fn read(text: &str) -> Result<Sheet, String> {
    let mut sheet = Sheet::new("openssl speed");
    let config = sheet.config("")?;
    let (mut sizes, mut unknown) = (Vec::new(), BTreeSet::new());
    // With `-multi` the children's lines are echoed after `Got:`, and so start with no `+`.
    for (line, number) in text.lines().map(str::trim).zip(1..) {
        let damaged = || format!("line {number} is not as `openssl speed -mr` writes it");
        let fields: Vec<&str> = line.split(':').collect();
        let rate = |field: &str| field.parse::<f64>().map_err(|_| damaged());
        match fields[..] {
            ["+H", ref blocks @ ..] => sizes = blocks.to_vec(),
            ["+F", _, name, ref rates @ ..] => {
                // `-multi` prints the sizes only in its children's lines.
                if sizes.is_empty() {
                    let echoed =
                        text.lines().find_map(|line| line.strip_prefix("Got: +H:")?.split(' ').next());
                    sizes = echoed
                        .ok_or_else(|| format!("line {number} has no `+H` line before it"))?
                        .split(':')
                        .collect();
                }
                if rates.len() != sizes.len() {
                    return Err(damaged());
                }
                for (size, field) in sizes.iter().zip(rates) {
                    sheet.sample(
                        config,
                        name,
                        reading(&format!("{size} bytes"), rate(field)?, "B/s", Better::Higher),
                    )?;
                }
            }
            [tag, index, bits, ref rest @ ..] if tag.starts_with("+F") => {
                let Some(&(_, family, named, operations)) =
                    KEYED.iter().find(|(digit, ..)| *digit == &tag[2..])
                else {
                    unknown.insert(tag);
                    continue;
                };
                let (workload, rates) = match rest {
                    [name, rates @ ..] if named => ((*name).to_owned(), rates),
                    // Curves of one size differ only in their index.
                    rates if family.starts_with("EC") => (format!("{family} {bits} (curve {index})"), rates),
                    rates => (format!("{family} {bits}"), rates),
                };
                let rates: Vec<f64> = rates.iter().map(|field| rate(field)).collect::<Result<_, _>>()?;
                // Before 1.1.0 these were seconds for each operation. RSA verifies faster than it signs, and no
                // curve takes a second.
                let timed = match rates[..] {
                    [sign, verify, ..] if family == "RSA" => verify < sign,
                    [first, ..] => family != "FFDH" && first < 1.0,
                    [] => return Err(damaged()),
                };
                for (operation, rate) in operations.iter().zip(rates) {
                    let rate = if timed { rate.recip() } else { rate };
                    sheet.sample(config, &workload, reading(operation, rate, "ops/s", Better::Higher))?;
                }
            }
            _ => {}
        }
    }
    sheet.data.left_out = unknown
        .into_iter()
        .map(|tag| (tag.to_owned(), "spectax does not know these lines".to_owned()))
        .collect();
    Ok(sheet)
}
