//! A distribution's kernel, and the initial file system that makes it a guest of ours.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use agent::guest::{INDEX, INIT, Modules, SETUP, Setup};

use crate::Error;

/// ext4 asks for its checksum by another name, so no dependency leads to it.
const DRIVERS: &[&str] = &["virtio_pci", "virtio_console", "virtio_blk", "crc32c_generic", "ext4"];
const BY_9P: &[&str] = &["9pnet_virtio", "9p"];
const BY_VIRTIOFS: &[&str] = &["virtiofs"];

pub(super) struct Kernel {
    pub image: PathBuf,
    pub initramfs: File,
    pub virtiofs: bool,
}

impl Kernel {
    /// The file of the running kernel.
    pub fn running() -> Result<PathBuf, Error> {
        let release = rustix::system::uname().release().to_string_lossy().into_owned();
        let places = [format!("/boot/vmlinuz-{release}"), format!("/usr/lib/modules/{release}/vmlinuz")];
        places.into_iter().map(PathBuf::from).find(|path| path.exists()).ok_or_else(|| {
            Error::Target(format!(
                "the running kernel, {release}, has no file in /boot; name a kernel with `kernel` or --kernel"
            ))
        })
    }

    /// Completes `setup` for the kernel `image`.
    pub fn prepare(image: &Path, mut setup: Setup) -> Result<Self, Error> {
        let shown = image.display();
        let release = release(image).map_err(|error| match error.kind() {
            io::ErrorKind::PermissionDenied => Error::Target(format!(
                "only root can read {shown}; make a copy with `sudo cat {shown} > vmlinuz`, and add --kernel vmlinuz"
            )),
            _ => Error::doing(&format!("use the kernel {shown}"))(error),
        })?;
        let beside = image.canonicalize().map_err(Error::doing(&format!("find {shown}")))?.with_file_name("");
        let trees = [
            beside.join("../lib/modules"),
            beside.join("../usr/lib/modules"),
            beside.join(".."),
            "/lib/modules".into(),
        ];
        let folder = trees
            .iter()
            .find_map(|tree| tree.join(&release).canonicalize().ok().filter(|found| found.is_dir()));
        // Without modules, the kernel had better have its drivers built in.
        let modules = folder.as_deref().map(Modules::under).unwrap_or_default();
        setup.virtiofs = folder.is_some() && !BY_9P.iter().all(|name| modules.has(name));
        if setup.virtiofs && !modules.has("virtiofs") {
            return Err(Error::Target(format!(
                "the kernel {release} has neither 9p nor virtiofs, so it cannot see the host's files"
            )));
        }
        let wanted = [DRIVERS, if setup.virtiofs { BY_VIRTIOFS } else { BY_9P }].concat();
        let drivers = modules.closure(&wanted).map_err(|error| Error::Target(format!("{error:#}")))?;
        let mut files =
            Vec::from_iter(drivers.into_iter().map(|(name, bytes)| (format!("/{name}.ko"), bytes)));
        setup.modules = files.iter().map(|(name, _)| name.clone()).collect();
        setup.visible.extend(folder);

        let pack = || {
            files.extend([
                (SETUP.into(), serde_json::to_vec(&setup)?),
                (INDEX.into(), serde_json::to_vec(&modules)?),
            ]);
            files.push((INIT.into(), fs::read("/proc/self/exe")?));
            for library in libraries()? {
                files.push((library.clone(), fs::read(library)?));
            }
            archive(&files)
        };
        let initramfs = { pack }().map_err(Error::doing("write the guest's initial file system"))?;
        Ok(Self { image: image.to_owned(), initramfs, virtiofs: setup.virtiofs })
    }
}

/// The release that a bzImage names in its header, as the x86 boot protocol lays that out.
fn release(image: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    File::open(image)?.take(1 << 17).read_to_end(&mut start)?;
    let find = || {
        let pointer = start.get(0x20e..0x210).filter(|_| &start[0x202..0x206] == b"HdrS")?;
        let text = start.get(0x200 + usize::from(u16::from_le_bytes([pointer[0], pointer[1]]))..)?;
        String::from_utf8(text.split(|byte| b" \0".contains(byte)).next()?.to_vec())
            .ok()
            .filter(|release| !release.is_empty())
    };
    find().ok_or_else(|| io::Error::other("it is no x86 Linux kernel (bzImage)"))
}

/// The loader and the libraries of this process, under the names that it asked for. None if it is static.
fn libraries() -> io::Result<Vec<String>> {
    unsafe extern "C" fn note(
        object: *mut libc::dl_phdr_info,
        _: usize,
        names: *mut libc::c_void,
    ) -> libc::c_int {
        // SAFETY: the loader passes a valid object, and `names` is the vector below.
        let (name, names) = unsafe { ((*object).dlpi_name, &mut *names.cast::<Vec<String>>()) };
        // SAFETY: a name that is there is a C string.
        names.extend(
            (!name.is_null())
                .then(|| unsafe { std::ffi::CStr::from_ptr(name) }.to_string_lossy().into_owned()),
        );
        0
    }
    let mut names: Vec<String> = Vec::new();
    // SAFETY: `note` uses the pointer only during this call.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut names).cast()) };
    names.retain(|name| name.starts_with('/') && !name.starts_with("/proc"));
    // The cache leads the loader to libraries outside its own folders.
    names.extend(
        (!names.is_empty() && fs::exists("/etc/ld.so.cache")?).then(|| "/etc/ld.so.cache".to_owned()),
    );
    Ok(names)
}

fn archive(files: &[(String, Vec<u8>)]) -> io::Result<File> {
    let folders =
        files.iter().flat_map(|(name, _)| Path::new(name).ancestors().skip(1)).filter_map(Path::to_str);
    let folders = BTreeSet::from_iter(folders.filter(|folder| *folder != "/"));
    let folders = folders.into_iter().map(|folder| (folder, 0o040_755, &[][..]));
    let mut out = BufWriter::new(tempfile::tempfile()?);
    for (name, mode, bytes) in
        folders.chain(files.iter().map(|(name, bytes)| (name.as_str(), 0o100_755, &bytes[..])))
    {
        let size = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let mut entry = cpio::NewcBuilder::new(&name[1..]).mode(mode).write(&mut out, size);
        entry.write_all(bytes)?;
        entry.finish()?;
    }
    Ok(cpio::newc::trailer(out)?.into_inner()?)
}
