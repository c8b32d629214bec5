//! A recipe or a profile, as the text that was sealed.

use std::fs::File;
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::explain_serde;
use crate::error::{Context, Error, Result};
use crate::files;

const MAX_BYTES: u64 = 1 << 20;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Document {
    /// Absent for one that was chosen by name.
    pub path: Option<PathBuf>,
    pub text: String,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let unreadable = format_args!("cannot read {}", path.display());
        let text = File::open(path).and_then(|file| files::read_text(file, MAX_BYTES)).or_refuse(unreadable)?;
        Ok(Self { path: Some(files::canonicalize(path).or_refuse(unreadable)?), text })
    }

    /// Reads it as JSON if its name says so, and otherwise as TOML.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        let parsed = if self
            .path
            .as_ref()
            .is_some_and(|path| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json")))
        {
            serde_json::from_str(&self.text).map_err(|error| (error.line(), error.to_string()))
        } else {
            let line = |at: usize| self.text.as_bytes()[..at].iter().filter(|&&byte| byte == b'\n').count() + 1;
            toml::from_str(&self.text)
                .map_err(|error| (error.span().map_or(1, |span| line(span.start)), error.message().into()))
        };
        parsed.map_err(|(line, message)| {
            let (error, name) =
                (explain_serde(message.trim_end()), self.path.as_deref().unwrap_or("the recipe".as_ref()));
            Error { message: format!("{}:{line}: {}", name.display(), error.message), ..error }
        })
    }

    /// A path that the document names, from its own folder.
    pub fn anchored(&self, path: &str) -> PathBuf {
        let folder = self.path.as_deref().and_then(Path::parent).unwrap_or("/".as_ref());
        folder.join(crate::config::folders::expand_home(path))
    }
}
