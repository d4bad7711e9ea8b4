//! Loads a study as a user's file.

use std::fs;

use study::Study;

/// Saves `study` as `mine.toml`, with other files beside it, and loads it.
pub fn load(study: impl AsRef<[u8]>, beside: &[(&str, &str)]) -> Result<Study, String> {
    let dir = tempfile::tempdir().unwrap();
    for (name, text) in beside {
        fs::create_dir_all(dir.path().join(name).parent().unwrap()).unwrap();
        fs::write(dir.path().join(name), text).unwrap();
    }
    let path = dir.path().join("mine.toml");
    fs::write(&path, study).unwrap();
    study::load(&path, |_| ()).map_err(|error| error.to_string())
}
