//! Fetches a forecast from a provider's HTTP API. Error messages never quote an access token. Nor do they
//! quote a reply, since a reply could contain the token.

use std::env;
use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use clap::ValueEnum;
use jiff::Timestamp;
use serde_json::Value;
use ureq::tls::TlsConfig;
use ureq::typestate::WithoutBody;
use ureq::{Agent, RequestBuilder};

use super::forecast::Forecast;
use super::reply;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Provider {
    Neso,
    ElectricityMaps,
    Watttime,
}

impl Provider {
    /// How the provider is named as the source of a forecast.
    pub fn credit(self) -> &'static str {
        match self {
            Self::Neso => "NESO's Carbon Intensity API (CC BY 4.0)",
            Self::ElectricityMaps => "Electricity Maps",
            Self::Watttime => "WattTime's marginal rates",
        }
    }

    fn url(self) -> &'static str {
        match self {
            Self::Neso => "https://api.carbonintensity.org.uk",
            Self::ElectricityMaps => "https://api.electricitymaps.com",
            Self::Watttime => "https://api.watttime.org",
        }
    }
}

/// An HTTP client for one provider.
pub struct ProviderClient {
    provider: Provider,
    url: String,
    agent: Agent,
}

impl ProviderClient {
    pub fn new(provider: Provider, url: Option<&str>, timeout: Duration) -> Self {
        #[expect(
            deprecated,
            reason = "it lacks post-quantum ciphers, but is far quicker to build than the default"
        )]
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(timeout))
            // Follow no redirects, since a redirect would take the token to another host.
            .max_redirects(0)
            .user_agent(concat!("greentest/", env!("CARGO_PKG_VERSION")));
        let url = url.unwrap_or(provider.url()).trim().trim_end_matches('/').to_owned();
        Self { provider, url, agent: config.build().into() }
    }

    /// Fetches a region's forecast. An error message is worded so that it can be printed after "there is no
    /// forecast: ".
    pub fn forecast(
        &self,
        region: Option<&str>,
        from: Timestamp,
        within: Duration,
    ) -> Result<Forecast, String> {
        let required_region = || region.ok_or("no region is named; set --carbon-region");
        let hours = within.as_secs().div_ceil(3600);
        let request = match self.provider {
            Provider::Neso => self.get(&neso_path(region, from)?),
            Provider::ElectricityMaps => self
                .get("/v3/carbon-intensity/forecast")
                .query("zone", required_region()?)
                // It offers only these lengths, and gives 24 hours unless asked.
                .query("horizonHours", [24, 48].into_iter().find(|&it| it >= hours).unwrap_or(72).to_string())
                .header("auth-token", secret("GREENTEST_ELECTRICITY_MAPS_TOKEN")?),
            Provider::Watttime => self
                .get("/v3/forecast")
                .query("region", required_region()?)
                .query("signal_type", "co2_moer")
                .query("horizon_hours", hours.min(72).to_string())
                .header("Authorization", format!("Bearer {}", self.log_in()?)),
        };
        let points = reply::points(&send(request)?);
        if points.is_empty() {
            return Err("the reply holds none; check the region".to_owned());
        }
        Ok(Forecast::new(region.map(str::to_owned), points))
    }

    fn get(&self, path: &str) -> RequestBuilder<WithoutBody> {
        self.agent.get(format!("{}{path}", self.url)).header("Accept", "application/json")
    }

    fn log_in(&self) -> Result<String, String> {
        let pair = [secret("GREENTEST_WATTTIME_USER")?, secret("GREENTEST_WATTTIME_PASSWORD")?].join(":");
        let reply = send(
            self.get("/login").header("Authorization", format!("Basic {}", BASE64_STANDARD.encode(pair))),
        )?;
        reply["token"].as_str().map(str::to_owned).ok_or_else(|| "logging in gave no token".to_owned())
    }
}

fn neso_path(region: Option<&str>, from: Timestamp) -> Result<String, String> {
    let forecast = format!("/intensity/{}/fw48h", from.strftime("%Y-%m-%dT%H:%MZ"));
    // Keep only the region's first word, since NESO takes only the first half of a postcode.
    match region.and_then(|region| region.split_whitespace().next()).map(str::to_uppercase).as_deref() {
        None | Some("GB" | "UK") => Ok(forecast),
        Some(id) if id.bytes().all(|it| it.is_ascii_digit()) => {
            Ok(format!("/regional{forecast}/regionid/{id}"))
        }
        Some(code) if code.bytes().all(|it| it.is_ascii_alphanumeric()) => {
            Ok(format!("/regional{forecast}/postcode/{code}"))
        }
        _ => Err("NESO's regions are GB, a region's number, or the first half of a postcode".to_owned()),
    }
}

/// Reads a secret from the environment, and trims it, since a secret that was pasted into a CI system often
/// ends in a line break.
fn secret(name: &str) -> Result<String, String> {
    let value = env::var(name).ok().map(|value| value.trim().to_owned());
    value.filter(|value| !value.is_empty()).ok_or_else(|| format!("{name} is not set"))
}

fn send(request: RequestBuilder<WithoutBody>) -> Result<Value, String> {
    let text = request.call().and_then(|mut reply| reply.body_mut().read_to_string());
    let text = text.map_err(|error| match error {
        ureq::Error::StatusCode(code @ (401 | 403)) => {
            format!("access was refused ({code}); check the credentials, and that they cover the region")
        }
        ureq::Error::StatusCode(429) => "there were too many requests (429); try later".to_owned(),
        ureq::Error::StatusCode(code) => format!("the reply has status {code}; check the region"),
        ureq::Error::Timeout(_) => "no reply came in time; see --carbon-timeout".to_owned(),
        ureq::Error::Io(error) => format!("the connection failed: {error}"),
        _ => "the request could not be made; check --carbon-url and the credentials".to_owned(),
    })?;
    serde_json::from_str(&text).map_err(|_| "the reply is empty, or is not JSON".to_owned())
}
