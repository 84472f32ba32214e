//! SHA-256, by which the store knows each blob.

use std::io::{self, Read, Write};

use ring::digest;

use crate::snapshot::Hash;

pub(crate) fn hash(bytes: &[u8]) -> Hash {
    as_hash(digest::digest(&digest::SHA256, bytes))
}

pub(crate) fn hash_all(source: &mut dyn Read) -> io::Result<Hash> {
    copy_hashing(source, &mut io::sink())
}

pub(crate) fn copy_hashing(source: &mut dyn Read, out: &mut dyn Write) -> io::Result<Hash> {
    let (mut context, mut buffer) = (digest::Context::new(&digest::SHA256), vec![0; 64 << 10]);
    loop {
        match source.read(&mut buffer)? {
            0 => return Ok(as_hash(context.finish())),
            len => {
                context.update(&buffer[..len]);
                out.write_all(&buffer[..len])?;
            }
        }
    }
}

pub(crate) fn hash_from_hex(digits: impl AsRef<[u8]>) -> Option<Hash> {
    hex::decode(digits).ok()?.try_into().ok()
}

fn as_hash(digest: digest::Digest) -> Hash {
    let mut hash = Hash::default();
    hash.copy_from_slice(digest.as_ref());
    hash
}
