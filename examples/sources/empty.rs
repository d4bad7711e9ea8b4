//! Cargo needs a target, even for a package that only pins its dependencies.
