//! Judges a boot by its effect. The command line keeps a request whether or not the kernel followed it.

use std::collections::BTreeMap;

use super::options::{self, GDS, NOT_AFFECTED, SRSO, SSB, Setting, Sign, V2};
use super::{Booted, L1D_FLUSH, Line};
use crate::Finding::{self, Missing, Shown, Unseen};
use crate::Machine;
use crate::finding::{on_or_off, quote};

/// Under the word "Vulnerable", these still cost time.
const STILL_PAID: &[&str] =
    &["attempted", "Safe RET,", "LFENCE", "eIBRS with", "Unprivileged eBPF", "non-AMD"];
/// What a file reads when nothing is done, though not in those words.
const IDLE: &[&str] = &[NOT_AFFECTED, "Mitigation: CSV2, but not BHB", "Unknown: No mitigations"];
/// What `mitigations=off` has no power over.
const FIXED: &[&str] = &[
    "Mitigation: TSX disabled",
    "Mitigation: SMT disabled",
    "Mitigation: Microcode (locked)",
    "Mitigation: __user pointer sanitization",
    "KVM: ",
    "Processor vulnerable",
    "Unknown",
];

struct Boot<'a> {
    request: &'a Line,
    machine: &'a Machine,
    booted: &'a Booted,
    /// The microcode revision with the kernel's loader at work, if that is known.
    loaded: Option<&'a str>,
}

/// Checks each word of `request`. `loaded` is the microcode revision of a boot that had the kernel's loader on.
pub fn judge(request: &Line, machine: &Machine, booted: &Booted, loaded: Option<&str>) -> Vec<Finding> {
    let (boot, line) = (Boot { request, machine, booted, loaded }, Line::of(&booted.line));
    let unquoted = |word: &str| word.replace('"', "");
    let check = |word: &str| {
        if !line.words().any(|seen| unquoted(seen) == unquoted(word)) {
            return vec![Missing(format!("asked for {word}, but the kernel's command line lacks it"))];
        }
        let Some(settings) = options::find(word) else {
            return vec![Shown(format!("{word} is on the command line"))];
        };
        let worded = |finding| match finding {
            Missing(seen) => Missing(format!("asked for {word}, but {seen}")),
            Unseen(why) => Unseen(format!("{word} is on the command line, but {why}")),
            shown => shown,
        };
        settings.into_iter().map(|setting| worded(boot.check(setting))).collect()
    };
    let mut findings: Vec<Finding> = request.words().flat_map(check).collect();
    findings.dedup();
    findings
}

/// Why `request` is not worth a boot of `machine`: it asks to mitigate a flaw that the CPU does not have.
pub fn hopeless(request: &Line, machine: &Machine) -> Option<String> {
    // `force`, and on newer kernels `spectre_v2=on`, make the kernel treat the CPU as affected.
    if request.settings().any(|setting| setting.word.ends_with("force") || setting.word == "spectre_v2=on") {
        return None;
    }
    let boot = Boot { request, machine, booted: &Booted::default(), loaded: None };
    let unaffected = |setting: &&Setting| {
        machine.vulnerabilities.get(setting.file).is_some_and(|text| text == NOT_AFFECTED)
    };
    let mut by_file =
        request.settings().filter(|setting| matches!(setting.sign, Sign::Reads(..))).filter(unaffected);
    by_file.find_map(|setting| {
        Some(format!("asked for {}, but {}", setting.word, boot.check(setting).into_missing()?))
    })
}

/// What tells this boot's state from another's, beyond the vulnerability files and SMT.
pub fn facts(request: &Line, machine: &Machine, booted: &Booted) -> BTreeMap<String, String> {
    let boot = Boot { request, machine, booted, loaded: None };
    let is_hidden =
        |setting: &&Setting| setting.sign != Sign::OldMicrocode && matches!(boot.check(setting), Unseen(_));
    let hidden =
        request.words().filter(|word| options::find(word).is_none_or(|all| all.iter().any(is_hidden)));
    let flags = [
        ("page table isolation", booted.has("pti") || boot.kpti() == Some(true)),
        ("TSX", booted.has("rtm")),
        ("L1D flush on request", booted.has(L1D_FLUSH)),
    ];
    let flags = flags.map(|(name, on)| (name, on_or_off(on).to_owned()));
    let others = Some(Vec::from_iter(hidden).join(" ")).filter(|words| !words.is_empty());
    flags
        .into_iter()
        .chain(others.map(|words| ("other parameters", words)))
        .map(|(k, v)| (k.to_owned(), v))
        .collect()
}

pub(super) fn holds(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// Whether a file's text shows that nothing is being paid for.
pub(super) fn is_off(text: &str) -> bool {
    IDLE.contains(&text) || text.starts_with("Vulnerable") && !holds(text, STILL_PAID)
}

impl Boot<'_> {
    fn check(&self, setting: &Setting) -> Finding {
        match setting.sign {
            _ if !setting.applies(self.machine.is_x86_64()) => Missing(format!(
                "the kernel of {} has no such parameter",
                self.machine.arch.as_deref().unwrap_or("this machine")
            )),
            Sign::Kpti(wanted) => match self.kpti() {
                Some(on) => {
                    self.tell(on == wanted, format!("page table isolation is {}", on_or_off(on)), setting)
                }
                None => {
                    Unseen("only the kernel's log shows it on this CPU, and that cannot be read".to_owned())
                }
            },
            Sign::Any if setting.file.is_empty() => {
                Shown(format!("{} leaves the choice to the kernel", setting.word))
            }
            Sign::AllOff => self.all_off(setting),
            Sign::Flag(flag, wanted) => {
                let has = self.booted.has(flag);
                self.tell(
                    has == wanted,
                    format!("the CPU's flags {} {flag}", if has { "have" } else { "lack" }),
                    setting,
                )
            }
            Sign::NoSmt => self.no_smt(setting),
            Sign::SmtSafe => {
                match self.machine.vulnerabilities.iter().find(|(_, text)| text.contains("SMT vulnerable")) {
                    Some((file, text)) => self.tell(false, quote(file, text), setting),
                    None => Shown("no vulnerability file reports SMT as open".to_owned()),
                }
            }
            Sign::NoVector(name) => self.no_vector(name, setting),
            Sign::OldMicrocode => self.old_microcode(),
            Sign::Any | Sign::Off | Sign::Reads(..) | Sign::Lacks(_) => self.by_file(setting),
        }
    }

    /// With the kernel's own explanation, if it left one.
    fn tell(&self, good: bool, seen: String, setting: &Setting) -> Finding {
        if good {
            return Shown(seen);
        }
        let topic = setting.word.split(['=', '_']).next().unwrap_or_default();
        let explains = |message: &&String| {
            let message = message.to_lowercase();
            message.contains(topic)
                && holds(&message, &["not support", "not compiled", "unknown", "unsupported", "switching"])
        };
        let log = self.booted.log.iter().flatten().find(explains);
        let log = log.map(|message| format!("; the kernel logged \"{message}\"")).unwrap_or_default();
        Missing(format!("{seen}; likely cause: {}{log}", setting.cause))
    }

    fn by_file(&self, setting: &Setting) -> Finding {
        let (file, asks_for_less) =
            (setting.file, matches!(setting.sign, Sign::Any | Sign::Off | Sign::Lacks(_)));
        let Some(text) = self.machine.vulnerabilities.get(file) else {
            let seen = format!("this kernel does not know {file}");
            return if asks_for_less { Shown(seen) } else { Missing(seen) };
        };
        let seen = quote(file, text);
        if text == NOT_AFFECTED {
            return match file {
                _ if asks_for_less => Shown(seen),
                V2 | SSB => Unseen(format!("{seen}, and some kernels apply it all the same")),
                _ => {
                    Missing(format!("{seen}; likely cause: the kernel ignores it on a CPU without the flaw"))
                }
            };
        }
        if file == "l1tf" && !text.contains("VMX") {
            return Unseen(format!("{seen}, which shows the setting only once KVM has started"));
        }
        let safe_ret = self.machine.vulnerabilities.get(SRSO).filter(|text| text.contains(": Safe RET"));
        if let Some(srso) = safe_ret.filter(|_| setting.word == "retbleed=stuff") {
            return Missing(format!(
                "{}; likely cause: Safe RET replaces the return thunk",
                quote(SRSO, srso)
            ));
        }
        let good = match setting.sign {
            Sign::Off => is_off(text) || text.starts_with("Mitigation: TSX disabled"),
            Sign::Reads(any, none) => holds(text, any) && !holds(text, none),
            Sign::Lacks(none) => !holds(text, none),
            _ => true,
        };
        match self.tell(good, seen, setting) {
            Shown(_) if setting.no_smt && self.machine.smt.active == Some(true) => self.no_smt(setting),
            Shown(seen) if setting.ambiguous => Unseen(format!("{seen}, as it does for another value")),
            finding => finding,
        }
    }

    /// KASLR can force it on where the CPU has no Meltdown, and then only the log tells.
    fn kpti(&self) -> Option<bool> {
        match self.machine.vulnerabilities.get("meltdown").map(String::as_str) {
            Some("Mitigation: PTI") => Some(true),
            Some("Vulnerable") => Some(false),
            _ => Some(self.booted.log.as_ref()?.iter().any(|message| message.contains("(KPTI)"))),
        }
    }

    fn no_smt(&self, setting: &Setting) -> Finding {
        match self.machine.smt.active {
            Some(active) => self.tell(!active, format!("smt/active reads {}", u8::from(active)), setting),
            None => Unseen("this kernel does not report SMT".to_owned()),
        }
    }

    /// A file that another word of the request names is that word's to answer for.
    fn all_off(&self, setting: &Setting) -> Finding {
        let files = &self.machine.vulnerabilities;
        let stays = |(file, text): &(&String, &String)| match file.as_str() {
            _ if self.request.settings().any(|other| other.file == *file) => false,
            "l1tf" => text.contains("cache flushes"),
            GDS if text.contains("AVX disabled") => false,
            _ => !is_off(text) && !FIXED.iter().any(|fixed| text.starts_with(fixed)),
        };
        if let Some((file, text)) = files.iter().find(stays) {
            return self.tell(false, quote(file, text), setting);
        }
        let open =
            files.iter().filter(|(_, text)| text.starts_with("Vulnerable")).map(|(file, _)| file.as_str());
        match Vec::from_iter(open).join(", ") {
            _ if files.is_empty() => Unseen("this kernel reports no vulnerabilities".to_owned()),
            open if open.is_empty() => Shown("no mitigation is left on".to_owned()),
            open => Shown(format!("these read Vulnerable: {open}")),
        }
    }

    /// Cross-thread protection, which has no `name`, follows the list in words of its own.
    fn no_vector(&self, name: &str, setting: &Setting) -> Finding {
        let Some(log) = self.booted.log.as_ref().filter(|log| !log.is_empty()) else {
            return Unseen("only the kernel's log shows attack vectors, and it cannot be read".to_owned());
        };
        match log.iter().find(|message| message.contains("Enabled attack vectors:")) {
            Some(list) => {
                let gone = if name.is_empty() {
                    list.contains("SMT mitigations: off")
                } else {
                    !list.contains(name)
                };
                self.tell(gone, format!("the kernel logged \"{list}\""), setting)
            }
            None => self.tell(false, "the kernel logged no attack vectors".to_owned(), setting),
        }
    }

    fn old_microcode(&self) -> Finding {
        match (self.machine.microcode.as_deref(), self.loaded) {
            (Some(now), Some(loaded)) if now != loaded => {
                Shown(format!("the microcode is {now}, not {loaded}"))
            }
            (Some(now), Some(_)) => Missing(format!(
                "the microcode is still {now}; likely cause: the firmware or the hypervisor loads that revision itself"
            )),
            _ => Unseen("there is no other microcode revision to compare with".to_owned()),
        }
    }
}
