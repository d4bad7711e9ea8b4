//! The recipes for outside tools. They are data, in the form in which users write their own.

macro_rules! embedded {
    ($($name:literal),*) => { &[$(($name, include_str!(concat!("../recipes/", $name)))),*] };
}

/// The name and the text of each file of recipes.
pub const BOOKS: &[(&str, &str)] = embedded!(
    "kernel.toml",
    "storage.toml",
    "network.toml",
    "server.toml",
    "java.toml",
    "desktop.toml",
    "build.toml"
);

/// The files that those include.
pub const INCLUDED: &[(&str, &str)] = embedded!(
    "Work.java",
    "nginx.conf",
    "page.html",
    "patterns.fio",
    "postgresql.sh",
    "project.awk",
    "tunnel.sh"
);
