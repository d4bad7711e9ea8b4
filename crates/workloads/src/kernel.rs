//! Services that every kernel has, where its mitigations are paid for.

use std::fs::File;
use std::io::{self, Write};
use std::net::{Ipv4Addr, UdpSocket};
use std::time::Duration;

use memmap2::{MmapMut, MmapOptions};
use rustix::event::{PollFd, PollFlags, Timespec};

use crate::system::{page_size, read_at, write_at};
use crate::timing::{each, right};

const RECORD: usize = 64;
const FILE: usize = 256 * RECORD;

/// Maps fresh pages, writes to each once, and unmaps them.
pub(crate) fn page_fault(time: Duration) -> io::Result<f64> {
    const PAGES: usize = 256;
    let page = page_size();
    let mapping = each(time, || {
        let mut pages = MmapMut::map_anon(PAGES * page)?;
        // One huge page would serve many touches. A kernel that refuses the advice has no huge pages.
        #[cfg(target_os = "linux")]
        let _ = pages.advise(memmap2::Advice::NoHugePage);
        pages.iter_mut().step_by(page).for_each(|byte| *byte = 1);
        right(std::hint::black_box(&pages)[page] == 1)
    })?;
    Ok(mapping / PAGES as f64)
}

/// A nameless file of 256 records, each filled with its number.
fn records() -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(&Vec::from_iter((0..=u8::MAX).flat_map(|number| [number; RECORD])))?;
    Ok(file)
}

fn offset(record: u8) -> u64 {
    u64::from(record) * RECORD as u64
}

pub(crate) fn mmap(time: Duration) -> io::Result<f64> {
    let file = records()?;
    each(time, || {
        // SAFETY: the file has no name, so nothing else can change it.
        let mapped = unsafe { MmapOptions::new().len(FILE).map(&file)? };
        right(mapped[FILE - 1] == u8::MAX)
    })
}

pub(crate) fn small_read(time: Duration) -> io::Result<f64> {
    let (file, mut record, mut bytes) = (records()?, 0_u8, [0; RECORD]);
    each(time, || {
        record = record.wrapping_add(1);
        right(read_at(&file, &mut bytes, offset(record))? == RECORD && bytes[0] == record)
    })
}

pub(crate) fn small_write(time: Duration) -> io::Result<f64> {
    let (file, mut record, mut bytes) = (records()?, 0_u8, [0; RECORD]);
    let nanoseconds = each(time, || {
        record = record.wrapping_add(1);
        right(write_at(&file, &[!record; RECORD], offset(record))? == RECORD)
    })?;
    read_at(&file, &mut bytes, offset(record))?;
    right(bytes == [!record; RECORD]).map(|()| nanoseconds)
}

/// The kernel asks each socket through a pointer, so this is mostly indirect calls.
pub(crate) fn poll(time: Duration) -> io::Result<f64> {
    // Connected to itself, a socket hears nobody else.
    let open = |_| {
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0))?;
        socket.connect(socket.local_addr()?).map(|()| socket)
    };
    let sockets = (0..64).map(open).collect::<io::Result<Vec<_>>>()?;
    sockets[63].send(&[1])?;
    let mut watched: Vec<PollFd> = sockets.iter().map(|socket| PollFd::new(socket, PollFlags::IN)).collect();
    rustix::event::poll(&mut watched, Some(&Timespec { tv_sec: 10, tv_nsec: 0 }))?;
    each(time, || right(rustix::event::poll(&mut watched, Some(&Timespec::default()))? == 1))
}

pub(crate) fn thread(time: Duration) -> io::Result<f64> {
    each(time, || right(std::thread::Builder::new().spawn(|| true)?.join().unwrap_or(false)))
}
