//! lscpu's three layouts: flat, a tree that wraps in the middle of words, and JSON.

use serde::Deserialize;

use super::{Error, Line, indent, is_file_name, is_verdict};
use crate::{Machine, catalogue, cpu};

/// A label and its value, with the tree flattened: a vulnerability's label starts with "vulnerability ".
struct Field {
    label: String,
    value: String,
}

#[derive(Deserialize)]
struct Document {
    lscpu: Vec<Node>,
}

#[derive(Deserialize)]
struct Node {
    field: String,
    data: Option<serde_json::Value>,
    #[serde(default)]
    children: Vec<Node>,
}

const PREFIX: &str = "vulnerability ";
const SECTION: &str = "vulnerabilities";

pub(super) fn read<'a>(
    lines: &[&'a str],
    found: &mut Vec<Line>,
    machine: &mut Machine,
) -> Result<Vec<&'a str>, Error> {
    let text = lines.join("\n");
    let (fields, others) =
        match text.find("\"lscpu\"").and_then(|key| text[..key].trim_end().strip_suffix('{')) {
            Some(before) => (from_json(&text[before.len()..])?, lines.to_vec()),
            None => from_text(lines),
        };
    let get = |label| fields.iter().find(|field| field.label == label).map(|field| field.value.as_str());
    machine.arch = get("architecture").map(str::to_owned);
    machine.cpu = get("model name").map(str::to_owned);
    machine.cpu_id = cpu::identity(get("vendor id"), [get("cpu family"), get("model"), get("stepping")]);
    machine.cpus = get("cpu(s)").and_then(|count| count.parse().ok());
    machine.smt.active =
        get("thread(s) per core").and_then(|count| count.parse().ok()).map(|count: u32| count > 1);
    let flagged = get("flags").is_some_and(|flags| flags.split(' ').any(|flag| flag == "hypervisor"));
    machine.hypervisor = get("hypervisor vendor").or(flagged.then_some("unnamed")).map(str::to_owned);
    found.extend(fields.iter().filter_map(|field| Some((vulnerability(field)?, field.value.clone()))));
    Ok(others)
}

/// The name of the sysfs file that a field shows, if it shows one.
fn vulnerability(Field { label, value }: &Field) -> Option<String> {
    let name = match label.strip_prefix(PREFIX) {
        Some(name) => name.replace(' ', "_"),
        // A translated lscpu has another word for the prefix, and a cropped tree has none.
        None if is_verdict(value) && !label.contains(['/', '_']) => {
            let label = format!("_{}", label.replace(' ', "_"));
            catalogue::ENTRIES
                .iter()
                .find(|entry| label.ends_with(&format!("_{}", entry.name)))?
                .name
                .to_owned()
        }
        None => return None,
    };
    is_file_name(&name).then_some(name)
}

fn tidy(label: &str) -> String {
    label.trim().trim_end_matches(':').trim_end().to_lowercase()
}

fn from_json(text: &str) -> Result<Vec<Field>, Error> {
    fn flatten(nodes: Vec<Node>, prefix: &str, fields: &mut Vec<Field>) {
        for node in nodes {
            let label = format!("{prefix}{}", tidy(&node.field));
            let inner = if label == SECTION { PREFIX } else { "" };
            let value = node.data.map(|data| data.as_str().map_or_else(|| data.to_string(), str::to_owned));
            fields.push(Field { label, value: value.unwrap_or_default() });
            flatten(node.children, inner, fields);
        }
    }
    let mut fields = Vec::new();
    let mut rest = text;
    // Text may follow a document, and so may another document.
    while rest.strip_prefix('{').is_some_and(|inside| inside.trim_start().starts_with("\"lscpu\"")) {
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<Document>();
        let Some(document) = stream.next() else { break };
        flatten(document.map_err(|error| Error::Json(error.to_string()))?.lscpu, "", &mut fields);
        rest = &rest[stream.byte_offset()..];
        rest = &rest[rest.find('{').unwrap_or(rest.len())..];
    }
    Ok(fields)
}

fn from_text<'a>(lines: &[&'a str]) -> (Vec<Field>, Vec<&'a str>) {
    let (mut fields, mut others) = (Vec::new(), Vec::new());
    // The indent of the heading, while we are in the tree's section on vulnerabilities.
    let mut section = None;
    let mut lines = lines.iter().copied().filter(|line| !line.trim().is_empty()).peekable();
    while let Some(line) = lines.next() {
        let (label, rest) = line.split_once(':').unwrap_or(("", ""));
        let (label, value) = (tidy(label), rest.trim_start());
        let inside = section.is_some_and(|heading| indent(line) > heading || is_verdict(value));
        section = if label == SECTION { Some(indent(line)) } else { section.filter(|_| inside) };

        // A wrapped value goes on in its own column, to the right of every label.
        let mut pieces = vec![value];
        let column = line.chars().count() - value.chars().count();
        let continues = |next: &&str| !value.is_empty() && indent(next) >= column;
        pieces.extend(
            std::iter::from_fn(|| lines.next_if(continues)).map(|next| next.get(column..).unwrap_or(next)),
        );
        let label = if inside && !label.starts_with(PREFIX) { format!("{PREFIX}{label}") } else { label };
        let field = Field { label, value: unwrap(&pieces) };
        if vulnerability(&field).is_none() {
            others.push(line);
        }
        fields.push(field);
    }
    (fields, others)
}

/// Joins pieces that were cut at a fixed width. A shorter piece has lost the space that it ended with.
fn unwrap(pieces: &[&str]) -> String {
    let width = pieces[..pieces.len() - 1].iter().map(|piece| piece.len()).max().unwrap_or(0);
    let whole: String =
        pieces.iter().flat_map(|&piece| [piece, if piece.len() < width { " " } else { "" }]).collect();
    whole.split_whitespace().collect::<Vec<_>>().join(" ")
}
