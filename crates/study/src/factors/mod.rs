//! Factors: named choices whose levels a study crosses, instead of listing every configuration.

mod sum;

use std::collections::BTreeMap;

use mitigations::suggest;
use serde::de::value::MapAccessDeserializer;
use serde::de::{MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::check::{MOST_CONFIGS, check_names};
use crate::mistake::{Mistake, Place};
use crate::{Config, Study};

/// A named choice.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a [[factor]] table")]
pub struct Factor {
    /// Its name in reports.
    pub name: String,
    /// Its levels, in order. Once the study is crossed, the configurations hold their requests.
    #[serde(rename = "level", alias = "levels", deserialize_with = "levels")]
    pub levels: Vec<Config>,
}

/// Each is a table of requests, or only a name.
fn levels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Config>, D::Error> {
    struct Level(Config);
    struct Either;

    impl<'de> Visitor<'de> for Either {
        type Value = Level;

        fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
            f.write_str("a level: a name in quotes, or a table with a name and requests")
        }

        fn visit_str<E>(self, name: &str) -> Result<Level, E> {
            Ok(Level(Config::named(name)))
        }

        fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Level, A::Error> {
            Config::deserialize(MapAccessDeserializer::new(table)).map(Level)
        }
    }

    impl<'de> Deserialize<'de> for Level {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_any(Either)
        }
    }

    Ok(Vec::<Level>::deserialize(deserializer)?.into_iter().map(|level| level.0).collect())
}

/// For each configuration, the places in the file of the levels that it was made from, with their requests.
pub(crate) struct Origins(Vec<Vec<(String, Config)>>);

impl Origins {
    /// Moves a mistake in a crossed configuration to the level that brought it.
    pub fn trace(&self, mistake: Mistake) -> Mistake {
        let level = || {
            let Place::Path(path) = &mistake.place else { return None };
            let (index, rest) = path.strip_prefix("config.")?.split_once('.')?;
            let asks = |level: &Config| {
                serde_json::json!(level).pointer(&format!("/{}", rest.split('.').next()?)).cloned()
            };
            let mut levels = self.0.get(index.parse::<usize>().ok()?)?.iter();
            // A table's entry is quoted in the message, and any of the levels may have that table.
            let brought = |(_, level): &&(String, Config)| match asks(level) {
                Some(serde_json::Value::Object(table)) => {
                    table.keys().any(|key| mistake.message.contains(key))
                }
                other => other.is_some_and(|value| !value.is_null()),
            };
            Some(format!("{}.{rest}", levels.clone().find(brought).or(levels.next())?.0))
        };
        match level() {
            Some(path) => Mistake { place: Place::Path(path), ..mistake },
            None => mistake,
        }
    }
}

impl Study {
    /// The factors, each with its levels, in the study's order.
    pub fn factors(&self) -> Vec<(&str, Vec<&str>)> {
        let declared = self
            .factors
            .iter()
            .flat_map(|factor| factor.levels.iter().map(|level| (&factor.name, &level.name)));
        let mut factors: Vec<(&str, Vec<&str>)> = Vec::new();
        for (name, level) in declared.chain(self.configs.iter().flat_map(|config| &config.levels)) {
            match factors.iter_mut().find(|(known, _)| known == name) {
                Some((_, levels)) if levels.contains(&level.as_str()) => {}
                Some((_, levels)) => levels.push(level),
                None => factors.push((name, vec![level])),
            }
        }
        factors
    }
}

/// Gives each configuration the requests of its `levels`. If none has any, adds one for every combination.
pub(crate) fn cross(study: &mut Study) -> Result<Origins, Mistake> {
    check(&study.factors)?;
    let factors = &study.factors;
    if !factors.is_empty() && study.configs.iter().all(|config| config.levels.is_empty()) {
        let cells = factors.iter().try_fold(1_usize, |cells, factor| cells.checked_mul(factor.levels.len()));
        if cells.is_none_or(|cells| cells > MOST_CONFIGS) {
            return Err(Mistake::at(
                "factor".into(),
                format!("the factors make more than {MOST_CONFIGS} configurations"),
            ));
        }
        study
            .configs
            .extend(combinations(factors).into_iter().map(|levels| Config { levels, ..Config::default() }));
    }
    let mut origins = Vec::new();
    for (index, config) in study.configs.iter_mut().enumerate() {
        let chosen = chosen(factors, config, index)?;
        if config.name.is_empty() {
            let parts = factors
                .iter()
                .zip(&chosen)
                .map(|(factor, (_, level))| format!("{}={}", factor.name, level.name));
            config.name = Vec::from_iter(parts).join(" ");
        }
        for (path, level) in &chosen {
            sum::add(config, level).map_err(|key| {
                let message = format!("`{}` gets two different values for `{key}`", config.name);
                Mistake::at(format!("{path}.{}", key.split('.').next().unwrap_or_default()), message)
                    .help("let only one factor set it")
            })?;
        }
        origins.push(chosen);
    }
    let baseline = study.baseline().to_owned();
    // An optional level is in the baseline only by the way.
    let crossed = study
        .configs
        .iter_mut()
        .zip(&origins)
        .filter(|(_, levels)| levels.iter().any(|(_, level)| level.optional));
    crossed.filter(|(config, _)| config.name == baseline).for_each(|(config, _)| config.optional = false);
    for level in study.factors.iter_mut().flat_map(|factor| &mut factor.levels) {
        *level = Config::named(&level.name);
    }
    Ok(Origins(origins))
}

fn check(factors: &[Factor]) -> Result<(), Mistake> {
    check_names(&Vec::from_iter(factors.iter().map(|factor| factor.name.as_str())), "factor")?;
    for (index, factor) in factors.iter().enumerate() {
        let path = format!("factor.{index}.level");
        check_names(&Vec::from_iter(factor.levels.iter().map(|level| level.name.as_str())), &path)?;
        if factor.levels.len() < 2 {
            return Err(Mistake::at(path, format!("`{}` has fewer than two levels", factor.name))
                .help("add a [[factor.level]] table with a name for each"));
        }
        if let Some(nested) = factor.levels.iter().position(|level| !level.levels.is_empty()) {
            return Err(Mistake::at(
                format!("{path}.{nested}.levels"),
                "only a [[config]] can choose levels",
            ));
        }
    }
    Ok(())
}

/// The last factor changes fastest.
fn combinations(factors: &[Factor]) -> Vec<BTreeMap<String, String>> {
    factors.iter().fold(vec![BTreeMap::new()], |cells, factor| {
        let pairs = cells.iter().flat_map(|cell| factor.levels.iter().map(move |level| (cell, level)));
        pairs
            .map(|(cell, level)| {
                cell.clone().into_iter().chain([(factor.name.clone(), level.name.clone())]).collect()
            })
            .collect()
    })
}

/// The levels that `config` names, in the order of their factors, each with its place in the file.
fn chosen(factors: &[Factor], config: &Config, index: usize) -> Result<Vec<(String, Config)>, Mistake> {
    if factors.is_empty() || config.levels.is_empty() {
        return Ok(Vec::new());
    }
    let here = |message: String| Mistake::at(format!("config.{index}.levels"), message);
    let names = Vec::from_iter(factors.iter().map(|factor| factor.name.as_str()));
    if let Some(unknown) = config.levels.keys().find(|name| !names.contains(&name.as_str())) {
        return Err(here(format!("no factor is named `{unknown}`")).help(suggest(unknown, &names)));
    }
    let choose = |(place, factor): (usize, &Factor)| {
        let names = Vec::from_iter(factor.levels.iter().map(|level| level.name.as_str()));
        let name = config.levels.get(&factor.name).map_or("", String::as_str);
        match names.iter().position(|known| *known == name) {
            Some(level) => Ok((format!("factor.{place}.level.{level}"), factor.levels[level].clone())),
            None => {
                Err(here(format!("this names no level of `{}`", factor.name)).help(suggest(name, &names)))
            }
        }
    };
    factors.iter().enumerate().map(choose).collect()
}
