//! GCC and Clang: how to tell them apart, and what each calls things.

use serde::{Deserialize, Serialize};

/// A family of compilers that share their flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Family {
    /// GCC with the GNU assembler.
    Gcc,
    /// Clang.
    Clang,
}

impl Family {
    /// Recognises the note that a compiler leaves in an object's `.comment` section.
    pub fn of(signature: &str) -> Option<Self> {
        if signature.contains("clang") {
            Some(Self::Clang)
        } else {
            signature.starts_with("GCC").then_some(Self::Gcc)
        }
    }

    /// Flags for retpolines, for return thunks and for fences after loads, in that order.
    pub fn hardening_flags(self) -> [&'static str; 3] {
        match self {
            // GCC refuses thunks together with control-flow protection, which some distributions default to.
            Self::Gcc => [
                "-mindirect-branch=thunk -fcf-protection=none",
                "-mfunction-return=thunk -fcf-protection=none",
                "-Wa,-mlfence-after-load=yes",
            ],
            // Clang emits no return thunk of its own; the built-in programs bring one when asked.
            Self::Clang => {
                ["-mretpoline", "-mfunction-return=thunk-extern -DOWN_RETURN_THUNK", "-mlvi-hardening"]
            }
        }
    }
}

/// The C++ compiler that goes with a C compiler: `clang-19` has `clang++-19`.
pub fn cxx_beside(cc: &str) -> Option<String> {
    let (program, options) = cc.split_at(cc.find(" -").unwrap_or(cc.len()));
    let (folder, name) = program.split_at(program.rfind('/').map_or(0, |slash| slash + 1));
    let (c, cxx) = [("clang", "clang++"), ("gcc", "g++")].into_iter().find(|(c, _)| name.contains(c))?;
    (!name.contains("++")).then(|| format!("{folder}{}{options}", name.replacen(c, cxx, 1)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_matching_cxx() {
        assert_eq!(cxx_beside("/opt/gcc-14/bin/gcc-14").as_deref(), Some("/opt/gcc-14/bin/g++-14"));
        assert_eq!(cxx_beside("ccache clang-19").as_deref(), Some("ccache clang++-19"));
        assert_eq!(cxx_beside("tcc"), None);
    }

    #[test]
    fn options_play_no_part_in_finding_it() {
        for options in ["-B/usr/lib", "--sysroot=/opt/gcc-14", "-stdlib=libc++"] {
            assert_eq!(cxx_beside(&format!("clang {options}")), Some(format!("clang++ {options}")));
            assert_eq!(cxx_beside(&format!("cc {options}")), None);
        }
    }
}
