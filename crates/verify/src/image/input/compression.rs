//! Unpacks the formats in which kernels, their modules and debug sections are compressed.

use std::io::{self, Read};

use flate2::bufread::{MultiGzDecoder, ZlibDecoder};
use lzma_rust2::XzReader;
use ruzstd::decoding::StreamingDecoder;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};

use crate::error::Problem;

#[derive(Clone, Copy)]
pub(crate) enum Format {
    Xz,
    Zstd,
    Gzip,
    /// It occurs only in sections, whose headers name their format.
    Zlib,
}

impl Format {
    /// The format that a file's first bytes show.
    pub fn of(file: &[u8]) -> Option<Self> {
        match file {
            [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Some(Self::Zstd),
            [0x1f, 0x8b, 8, ..] => Some(Self::Gzip),
            _ => None,
        }
    }

    /// All of `packed`, which must unpack to at most `most` bytes.
    pub fn unpack(self, packed: &[u8], most: usize) -> Result<Vec<u8>, Problem> {
        let bytes = self.unpack_start(packed, most.saturating_add(1))?;
        if bytes.len() > most { Err(Problem::UnpacksTooFar(most)) } else { Ok(bytes) }
    }

    /// The first `length` bytes that `packed` unpacks to, or all if there are fewer.
    pub fn unpack_start(self, packed: &[u8], length: usize) -> Result<Vec<u8>, Problem> {
        let (mut bytes, length) = (Vec::new(), length as u64);
        let read = match self {
            Self::Xz => XzReader::new(packed, true).take(length).read_to_end(&mut bytes).map(drop),
            Self::Zstd => zstd_frames(packed, length, &mut bytes),
            Self::Gzip => MultiGzDecoder::new(packed).take(length).read_to_end(&mut bytes).map(drop),
            Self::Zlib => ZlibDecoder::new(packed).take(length).read_to_end(&mut bytes).map(drop),
        };
        read.map_err(|error| Problem::Corrupt(format!("it does not unpack: {error}")))?;
        Ok(bytes)
    }
}

/// The decoder reads one frame, and leaves it to the caller to compare its checksum, and to pass over frames that hold no data.
fn zstd_frames(mut packed: &[u8], length: u64, bytes: &mut Vec<u8>) -> io::Result<()> {
    while !packed.is_empty() {
        let room = length - bytes.len() as u64;
        let mut frame = match StreamingDecoder::new(&mut packed) {
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length, ..
            })) => {
                packed = packed.get(length as usize..).ok_or(io::ErrorKind::UnexpectedEof)?;
                continue;
            }
            frame => frame.map_err(io::Error::other)?,
        };
        if frame.by_ref().take(room).read_to_end(bytes)? as u64 == room {
            break;
        }
        let frame = frame.into_frame_decoder();
        if frame.get_checksum_from_data().is_some_and(|sum| Some(sum) != frame.get_calculated_checksum()) {
            return Err(io::Error::other("the checksum is wrong"));
        }
    }
    Ok(())
}
