//! What each kernel does with a request, traps included. None of this uses the product's tables.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub const SPECTRE: &str = "machdep.spectre_mitigation";
pub const MELTDOWN: &str = "machdep.meltdown_mitigation";
const WORDS: [&str; 5] = ["IBRS", "IBRS_AUTO", "STIBP", "STIBP_AUTO", "IBPB"];
const ENOENT: i32 = 2;
const EINVAL: i32 = 22;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Kind {
    #[default]
    Windows,
    DragonFly2018,
    DragonFly,
    FreeBsd,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Kernel {
    pub kind: Kind,
    /// What the CPU and its microcode offer.
    pub offers: Vec<String>,
    pub firmware: String,
    pub boots: u32,
    pub sysctls: BTreeMap<String, String>,
    pub messages: String,
    /// The override and its mask.
    pub registry: [Option<u32>; 2],
    /// The feature settings that Windows started with.
    pub features: u32,
    pub next_boot: Vec<String>,
    pub loader: Vec<String>,
    /// The value of `hw.mds_disable` that the mitigation of TAA has set aside.
    saved_mds: Option<String>,
}

impl Kernel {
    pub fn new(kind: Kind, offers: &str) -> Self {
        let offers = offers.split_whitespace().map(str::to_owned).collect();
        let mut kernel = Self { kind, offers, firmware: "1.70".into(), ..Self::default() };
        kernel.boot();
        kernel
    }

    fn has(&self, feature: &str) -> bool {
        self.offers.iter().any(|offered| offered == feature)
    }

    fn put(&mut self, name: &str, value: impl ToString) {
        self.sysctls.insert(name.to_owned(), value.to_string());
    }

    pub fn boot(&mut self) {
        self.boots += 1;
        self.features = self.registry[0].unwrap_or(0);
        // Like a loader that cannot write to its disk, this one leaves its request standing.
        self.loader = self.next_boot.clone();
        let defaults: &[_] = match self.kind {
            Kind::Windows => &[],
            Kind::DragonFly2018 => &[(SPECTRE, "1"), (MELTDOWN, "1")],
            Kind::DragonFly => &[(SPECTRE, "NONE"), (MELTDOWN, "1")],
            Kind::FreeBsd => &[
                ("hw.ibrs_disable", "1"),
                ("hw.spec_store_bypass_disable", "0"),
                ("hw.mds_disable", "0"),
                ("machdep.mitigations.taa.enable", "0"),
            ],
        };
        defaults.iter().for_each(|(name, value)| self.write(name, value).unwrap());
        if self.kind == Kind::FreeBsd {
            self.put("vm.pmap.pti", u8::from(!self.loader.contains(&"vm.pmap.pti=0".to_owned())));
        } else if self.kind == Kind::DragonFly && !self.has("no-support-sysctl") {
            self.put("machdep.spectre_support", self.offers.join(" "));
        }
    }

    /// Gives the number of an error.
    pub fn write(&mut self, name: &str, value: &str) -> Result<(), i32> {
        let number = value.parse::<i32>().map_err(|_| EINVAL);
        match name {
            SPECTRE if self.kind == Kind::DragonFly => {
                let asked = Vec::from_iter(value.split([' ', ',']).map(str::to_uppercase));
                if asked.iter().any(|word| word != "NONE" && !WORDS.contains(&word.as_str())) {
                    return Err(ENOENT);
                }
                let kept = Vec::from_iter(
                    WORDS.into_iter().filter(|word| asked.contains(&(*word).to_owned()) && self.has(word)),
                );
                self.put(name, if kept.is_empty() { "NONE".to_owned() } else { kept.join(" ") });
                return Ok(());
            }
            SPECTRE => {
                let mode = number?;
                let ibrs = ["0 (disabled)", "1 (kern-only)", "2 (always-on)", "?"]
                    [usize::try_from(mode & 3).unwrap()];
                let ibpb = if mode & 4 == 0 { "0 (disabled)" } else { "1 (enabled)" };
                let ibpb = if self.has("IBPB") { ibpb } else { "NOSUPPORT" };
                self.messages += &format!("{SPECTRE}={mode}: IBRS={ibrs}, IBPB={ibpb}\n");
            }
            MELTDOWN => drop(number?),
            "hw.ibrs_disable" => self.put("hw.ibrs_active", u8::from(number? == 0 && self.has("IBRS"))),
            "hw.spec_store_bypass_disable" => {
                self.put("hw.spec_store_bypass_disable_active", u8::from(number? != 0 && self.has("SSBD")))
            }
            "hw.mds_disable" => {
                self.put("hw.mds_disable_state", if number? == 0 { "inactive" } else { "VERW" })
            }
            "machdep.mitigations.taa.enable" => {
                let verw = number? == 2;
                self.put("machdep.mitigations.taa.state", if verw { "VERW" } else { "inactive" });
                if verw {
                    self.saved_mds = Some(self.sysctls["hw.mds_disable"].clone());
                    self.write("hw.mds_disable", "1")?;
                } else if let Some(saved) = self.saved_mds.take() {
                    self.write("hw.mds_disable", &saved)?;
                }
            }
            _ => return Err(ENOENT),
        }
        self.put(name, value);
        Ok(())
    }

    /// The first word of class 201, and class 196.
    pub fn answers(&self) -> (u64, u32) {
        let (microcode, wanted) = (self.has("IBRS"), self.features & 1 == 0 || self.has("policy"));
        let on = microcode && wanted;
        let retpoline = on && self.has("retpoline") && self.features & 0x100 == 0;
        let bits = [(on, 0x1), (!wanted, 0x2), (!microcode, 0x4), (microcode, 0x78), (retpoline, 0x4000)];
        (
            bits.iter().filter(|(set, _)| *set).map(|(_, bit)| bit).sum(),
            0x30 | u32::from(self.features & 2 == 0),
        )
    }

    /// The work done in a second, by what is really in effect. DragonFly's losses are those published for Haswell.
    pub fn rate(&self) -> u32 {
        let is = |name: &str, value: &str| {
            self.sysctls.get(name).is_some_and(|read| read.split(' ').any(|word| word == value))
        };
        match self.kind {
            Kind::Windows => match self.answers().0 {
                bits if bits & 0x4000 != 0 => 72,
                bits if bits & 0x1 != 0 => 48,
                bits if bits & 0x8 != 0 => 80,
                _ => 100,
            },
            Kind::FreeBsd => {
                100 - 20 * u32::from(is("vm.pmap.pti", "1")) - 8 * u32::from(is("hw.ibrs_active", "1"))
            }
            _ if is(MELTDOWN, "0") => 100,
            _ => {
                let any = |values: &[&str]| values.iter().any(|value| is(SPECTRE, value));
                let ibrs =
                    usize::from(any(&["1", "5", "IBRS"])) + 2 * usize::from(any(&["2", "6", "IBRS_AUTO"]));
                100 - [[4, 16], [16, 25], [62, 64]][ibrs]
                    [usize::from(any(&["4", "5", "6", "IBPB"]) && self.has("IBPB"))]
            }
        }
    }
}
