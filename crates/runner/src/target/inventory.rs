//! Hosts from an Ansible inventory, in any form that Ansible itself reads.

use std::collections::BTreeSet;
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::Remote;
use crate::Error;

/// The hosts of `wanted`, which are groups or hosts; of every group if there are none.
pub(super) fn read(file: &Path, wanted: &[String]) -> Result<Vec<Remote>, Error> {
    let problem = |what: String| Error::Target(format!("{}: {what}", file.display()));
    file.metadata().map_err(|error| problem(error.to_string()))?;
    let mut command = Command::new("ansible-inventory");
    // Ansible would only warn of a file that it cannot read, and go on with no hosts.
    command.arg("--list").arg("--inventory").arg(file).env("ANSIBLE_INVENTORY_UNPARSED_FAILED", "true");
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(Error::doing("run ansible-inventory, from ansible-core"))?;
    let listed = serde_json::from_slice(&output.stdout).ok().filter(|_| output.status.success());
    hosts(&listed.ok_or_else(|| problem(String::from_utf8_lossy(&output.stderr).trim().to_owned()))?, wanted)
        .map_err(problem)
}

fn names(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

fn members<'a>(listed: &'a Value, group: &'a str) -> BTreeSet<&'a str> {
    let (mut hosts, mut seen, mut pending) = (BTreeSet::new(), BTreeSet::new(), vec![group]);
    while let Some(group) = pending.pop() {
        hosts.extend(names(&listed[group]["hosts"]));
        pending.extend(names(&listed[group]["children"]).filter(|child| seen.insert(*child)));
    }
    hosts
}

fn hosts(listed: &Value, wanted: &[String]) -> Result<Vec<Remote>, String> {
    let all = members(listed, "all");
    let mut chosen = if wanted.is_empty() { all.clone() } else { BTreeSet::new() };
    for name in wanted {
        let found = all.get(name.as_str()).map_or_else(|| members(listed, name), |&host| [host].into());
        if found.is_empty() {
            let groups = listed.as_object().into_iter().flatten().map(|(group, _)| group.as_str());
            let known = Vec::from_iter(groups.filter(|group| *group != "_meta").chain(all));
            return Err(format!("it has no host in `{name}`; {}", mitigations::suggest(name, &known)));
        }
        chosen.extend(found);
    }
    if chosen.is_empty() {
        return Err("it names no host".into());
    }
    chosen.into_iter().map(|host| remote(host, &listed["_meta"]["hostvars"][host])).collect()
}

fn remote(name: &str, variables: &Value) -> Result<Remote, String> {
    let get = |key: &str| -> Result<Option<String>, String> {
        let value = [format!("ansible_{key}"), format!("ansible_ssh_{key}")]
            .iter()
            .find_map(|key| variables.get(key));
        let text = value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        match text {
            Some(text) if text.contains("{{") => {
                Err(format!("ansible_{key} of {name} is a template, which only a playbook fills in"))
            }
            text => Ok(text),
        }
    };
    if let Some(other) = get("connection")?.filter(|kind| !kind.ends_with("ssh") && kind != "smart") {
        return Err(format!("{name} is reached by `{other}`, not by ssh"));
    }
    let mut options = Vec::new();
    for (flag, key) in [("-p", "port"), ("-l", "user"), ("-i", "private_key_file")] {
        options.extend(get(key)?.into_iter().flat_map(|value| [flag.to_owned(), value]));
    }
    for words in [get("common_args")?, get("extra_args")?].into_iter().flatten() {
        options.extend(
            shlex::split(&words).ok_or_else(|| format!("the ssh arguments of {name} have an open quote"))?,
        );
    }
    Ok(Remote { name: name.to_owned(), address: get("host")?.unwrap_or_else(|| name.to_owned()), options })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn follows_groups_and_connection_variables() {
        let listed = serde_json::json!({
            "_meta": {"hostvars": {
                "a": {"ansible_host": "127.0.0.1", "ansible_port": 2201, "ansible_ssh_common_args": "-o 'X=y z'"},
                "c": {"ansible_connection": "local"},
            }},
            "all": {"children": ["ungrouped", "lab"]},
            "lab": {"children": ["web"], "hosts": ["b"]},
            "web": {"hosts": ["a", "b"]},
            "ungrouped": {"hosts": ["c"]},
        });
        let lab = hosts(&listed, &["lab".into(), "b".into()]).unwrap();
        assert_eq!(Vec::from_iter(lab.iter().map(|host| host.address.as_str())), ["127.0.0.1", "b"]);
        assert_eq!(lab[0].options, ["-p", "2201", "-o", "X=y z"]);
        assert!(hosts(&listed, &["labs".into()]).unwrap_err().contains("did you mean `lab`"));
        assert!(hosts(&listed, &[]).unwrap_err().contains("c is reached by `local`"));
    }
}
