//! Suggestions for misspelt names.

/// Points at the name in `known` that was probably meant, or else lists them.
pub fn suggest(word: &str, known: &[&str]) -> String {
    let word = word.to_lowercase();
    let likeness = |name: &str| strsim::normalized_damerau_levenshtein(&word, &name.to_lowercase());
    let nearest = known.iter().copied().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    match nearest.filter(|name| likeness(name) >= 0.6) {
        Some(name) => format!("did you mean `{name}`?"),
        None => format!("the choices are {}", known.join(", ")),
    }
}
