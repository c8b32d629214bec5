//! A private folder of files for one program. Whoever will end the program's tree makes it, and so can always remove it.

use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::LaunchError;
use crate::files;

#[derive(Clone, Serialize, Deserialize)]
pub struct Scratch {
    pub folder: PathBuf,
    /// Each file's name and content.
    pub files: Vec<(String, String)>,
}

impl Scratch {
    pub(super) fn write(&self) -> Result<(), LaunchError> {
        let write = |(name, content): &(String, String)| {
            files::private_file()
                .write(true)
                .create_new(true)
                .open(self.folder.join(name))?
                .write_all(content.as_bytes())
        };
        files::create_private_folder(&self.folder)
            .and_then(|()| self.files.iter().try_for_each(write))
            .map_err(|error| LaunchError::new(format_args!("write in {}", self.folder.display()), &error))
    }

    pub(super) fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.folder);
    }
}
