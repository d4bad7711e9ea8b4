//! What a workload needs of the machine.

use study::Workload;

use crate::builds::Builds;
use crate::exec::Runner;

/// Why `workload` cannot run here, found without running it.
pub(crate) fn obstacle(runner: &mut Runner, workload: &Workload, _dir: &std::path::Path) -> Option<String> {
    match workload.as_builtin() {
        Some(builtin) if !builtin.supported() => Some("it exists only on x86-64".to_owned()),
        Some(_) if workload.is_built() => Builds::signature(runner, None).err(),
        _ => None,
    }
}
