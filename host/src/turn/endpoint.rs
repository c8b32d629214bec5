//! Where an API turn goes, and whether the key may go there.

use std::env;

use secrecy::SecretString;

use super::ApiOptions;
use crate::config::ApiProfile;
use crate::error::{Error, Kind, Result};
use crate::event::Redactor;
use crate::http::{self, Url};

pub struct Endpoint {
    pub base: Url,
    /// The variable's name, and the key.
    pub key: Option<(String, SecretString)>,
    /// Why there is no key, if the server turns out to want one.
    pub keyless_hint: Option<String>,
}

impl Endpoint {
    pub fn choose(profile: &ApiProfile, options: &ApiOptions, redactor: &Redactor) -> Result<Self> {
        let given = options.base_url.as_ref().or(profile.base_url.as_ref());
        let given = given.ok_or_else(|| {
            Error::refused(format!("profile `{}` has no `base_url`", profile.name)).hint("add one, or give --base-url")
        })?;
        redactor.learn_variable("", given);
        let base = http::parse_url(given)?;
        let own = profile.base_url.as_deref().and_then(|own| http::parse_url(own).ok());
        let (local, elsewhere) = (http::is_loopback(&base), own.is_none_or(|own| own.origin() != base.origin()));
        let origin = base.origin().ascii_serialization();
        let (names, needed) = match &options.api_key_env {
            Some(name) => (std::slice::from_ref(name), true),
            None if elsewhere && !local => (&[][..], false),
            None => (&profile.api_key_env.0[..], !local),
        };
        if names
            .iter()
            .any(|name| name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'))
        {
            // It is not quoted, since it may well be the key itself.
            return Err(
                Error::refused("the key's variable has no valid name").hint("give the variable's name, not its value")
            );
        }
        let key = names.iter().find_map(|name| {
            Some((name.clone(), env::var(name).ok()?.trim().to_owned())).filter(|(_, key)| !key.is_empty())
        });
        let keyless_hint = match (&key, names.first()) {
            (None, Some(name)) if needed => {
                let error = Error::refused(format!("env var {} empty", names.join(" and ")))
                    .hint(format!("export {name}=<key>"));
                return Err(Error { kind: Kind::NoKey, ..error });
            }
            (None, Some(name)) => Some(format!("no key was sent: export {name}=<key>")),
            (None, None) => Some(format!("no key was sent to {origin}: name its variable with --api-key-env")),
            (Some((name, key)), _) => {
                redactor.learn(name, key);
                if !key.bytes().all(|byte| byte.is_ascii_graphic()) {
                    return Err(Error::refused(format!("{name} holds a character that no key has"))
                        .hint("set it to the key alone"));
                }
                None
            }
        };
        if (key.is_some() || base.password().is_some()) && base.scheme() == "http" && !local && !profile.allow_http {
            let hint = format!("use https, or set allow_http = true in api.d/{}.toml", profile.name);
            return Err(Error::refused(format!("the key would go to {origin} unencrypted")).hint(hint));
        }
        Ok(Self { base, key: key.map(|(name, key)| (name, key.into())), keyless_hint })
    }

    /// The URL for an adapter's path, unless that leads out from under the base.
    pub fn url(&self, path: &str) -> Option<Url> {
        let (path, query) = path.split_once('?').map_or((path, None), |(path, query)| (path, Some(query)));
        let (mut url, prefix) = (self.base.clone(), self.base.path().trim_end_matches('/'));
        url.set_path(&format!("{prefix}{path}"));
        url.set_query(
            [self.base.query(), query]
                .into_iter()
                .flatten()
                .map(String::from)
                .reduce(|a, b| format!("{a}&{b}"))
                .as_deref(),
        );
        url.path().starts_with(&format!("{prefix}/")).then_some(url)
    }

    /// The base URL without anything secret in it.
    pub fn public_base(&self) -> String {
        format!("{}{}", self.base.origin().ascii_serialization(), self.base.path().trim_end_matches('/'))
    }
}
