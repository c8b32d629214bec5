//! Fetches one file over HTTPS.

use std::time::Duration;

use super::client::CONNECT_TIMEOUT;
use super::{Failure, Url, is_loopback};
use crate::error::{Error, Result};

const SILENCE: Duration = Duration::from_secs(60);

/// Redirects are followed, since release pages use them, but never to plain HTTP.
pub async fn download(url: Url, limit: u64) -> Result<Vec<u8>> {
    let origin = url.origin().ascii_serialization();
    let failed = |error| Error::failed(format!("{origin}: {}", Failure::from(error).message));
    let builder = reqwest::Client::builder().https_only(true).connect_timeout(CONNECT_TIMEOUT).read_timeout(SILENCE);
    let client = if is_loopback(&url) { builder.no_proxy() } else { builder }.build().map_err(failed)?;
    let mut response = client.get(url).send().await.map_err(failed)?;
    if !response.status().is_success() {
        return Err(Error::failed(format!("{origin} answered HTTP {}", response.status())).hint("check the URL"));
    }
    let (announced, mut body) = (response.content_length().unwrap_or(0), Vec::new());
    while announced.max(body.len() as u64) <= limit {
        let Some(bytes) = response.chunk().await.map_err(failed)? else { return Ok(body) };
        body.extend(bytes);
    }
    Err(Error::refused(format!("the download is larger than the limit of {} MiB", limit >> 20)))
}
