//! Compiles a component once, and maps the machine code from a private file afterwards.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read};
use std::path::Path;
use std::time::Duration;

use wasmtime::component::Component;

use super::engine::ENGINE;
use crate::config::folders;
use crate::error::Error;
use crate::files;

/// The CRC-32 of any bytes followed by their own CRC-32, which is how a cache file ends.
const CRC_OF_WHOLE_FILE: u32 = 0x2144_df1c;
/// Files of earlier builds are removed at this age, whenever a new one is written.
const KEPT_FOR: Duration = Duration::from_secs(30 * 86_400);

/// Returns the component, and whether it came from the cache.
pub fn component(digest: &str, bytes: &[u8], warn: fn(&Error)) -> wasmtime::Result<(Component, bool)> {
    let folder = match folders::cache() {
        Ok(folder) => folder,
        Err(error) => {
            warn(&Error { message: format!("plugins are compiled anew, with no cache: {error}"), ..error });
            return Ok((Component::from_binary(&ENGINE, bytes)?, false));
        }
    };
    let mut engine = DefaultHasher::new();
    ENGINE.precompile_compatibility_hash().hash(&mut engine);
    let path = folder.join(format!("{digest}-{:016x}.cwasm", engine.finish()));
    match map(&path, digest) {
        Ok(Some(component)) => return Ok((component, true)),
        Ok(None) => {}
        Err(cause) => warn(&Error::failed(format!(
            "the cache file {} is damaged ({cause:#}), and is being rebuilt",
            path.display()
        ))),
    }
    let component = Component::from_binary(&ENGINE, bytes)?;
    let mut compiled = component.serialize()?;
    let mut checksum = checksum_for(digest);
    checksum.update(&compiled);
    compiled.extend(checksum.finalize().to_le_bytes());
    if let Err(cause) = files::write_atomically(&path, &compiled) {
        let message = format!("cannot write the plugin cache in {}: {cause}", folder.display());
        warn(&Error::failed(message).hint("set XDG_CACHE_HOME to a folder that you can write to"));
    }
    remove_old_files(&folder);
    Ok((component, false))
}

/// The checksum also covers the component's digest, so that another plugin's file does not pass.
fn checksum_for(digest: &str) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(digest.as_bytes());
    checksum
}

fn map(path: &Path, digest: &str) -> wasmtime::Result<Option<Component>> {
    let Some(mut file) = files::if_found(File::open(path))? else { return Ok(None) };
    let (mut checksum, mut buffer) = (checksum_for(digest), [0; 32 << 10]);
    while let length @ 1.. = file.read(&mut buffer)? {
        checksum.update(&buffer[..length]);
    }
    if checksum.finalize() != CRC_OF_WHOLE_FILE {
        return Err(io::Error::other("its checksum is wrong").into());
    }
    // SAFETY: only this user can write to the folder, files in it are replaced and never changed,
    // and the checksum shows that this one is as `serialize` made it.
    unsafe {
        // On Windows a mapped file could be neither replaced nor removed.
        if cfg!(windows) {
            Component::deserialize(&ENGINE, fs::read(path)?)
        } else {
            Component::deserialize_file(&ENGINE, path)
        }
    }
    .map(Some)
}

fn remove_old_files(folder: &Path) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let age = entry.metadata().and_then(|found| found.modified()).ok().and_then(|time| time.elapsed().ok());
        if age.is_some_and(|age| age > KEPT_FOR) {
            let _ = fs::remove_file(entry.path());
        }
    }
}
