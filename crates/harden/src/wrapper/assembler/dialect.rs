//! Translates the few things in Clang's output that the GNU assembler warns about or reads differently.

const SPELLINGS: &[(&str, &str)] = &[
    // Inline assembly in Intel syntax.
    ("\t#APP\n\t.intel_syntax\n", "\t#APP\n\t.intel_syntax noprefix\n"),
    // The padding of a thread-local access.
    ("\tdata16\n", "\t.byte 0x66\n"),
    (",@llvm_linker_options", ",@0x6fff4c01"),
    (",@llvm_dependent_libraries", ",@0x6fff4c04"),
];

/// `text` as the GNU assembler needs it, line for line.
pub(in crate::wrapper) fn for_gnu(text: &[u8]) -> Vec<u8> {
    let mut text = encoding_rs::mem::decode_latin1(text);
    for (theirs, ours) in SPELLINGS {
        if text.contains(theirs) {
            text = text.replace(theirs, ours).into();
        }
    }
    encoding_rs::mem::encode_latin1_lossy(&text).into_owned()
}

/// Joins the folder and the name of each `.file N "folder" "name"`, line for line. LLVM writes that form for any version of
/// DWARF, but the GNU assembler takes it only for version 5, whose files are numbered from 0.
pub(in crate::wrapper) fn with_whole_paths(text: Vec<u8>) -> Vec<u8> {
    const FILE: &str = "\t.file\t";
    let original = encoding_rs::mem::decode_latin1(&text);
    if original.contains(&format!("\n{FILE}0 ")) {
        return text;
    }
    let mut joined = String::with_capacity(original.len());
    for line in original.split_inclusive('\n') {
        match line.starts_with(FILE).then(|| line.split_once("\" \"")).flatten() {
            Some((start, name)) if name.starts_with('/') || start.ends_with('"') => {
                joined.extend([start.split('"').next().unwrap_or_default(), "\"", name]);
            }
            Some((start, name)) => joined.extend([start, "/", name]),
            None => joined.push_str(line),
        }
    }
    encoding_rs::mem::encode_latin1_lossy(&joined).into_owned()
}
