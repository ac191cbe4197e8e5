//! The daemon's settings: defaults, then one TOML file, then `LANEWISE_<KEY>` variables.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::store::Visibility;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    pub listen: String,
    pub data: PathBuf,
    /// What people type to get here through a proxy, path prefix included.
    pub public_url: Option<String>,
    pub tls_certificate: Option<PathBuf>,
    pub tls_key: Option<PathBuf>,
    pub json_logs: bool,
    pub default_visibility: Visibility,
    pub confine: bool,

    pub max_upload_mib: u64,
    pub max_buffer_mib: u64,
    pub max_run_mib: u64,
    pub cache_mib: u64,
    pub question_mib: u64,
    pub question_seconds: u64,
    pub compile_memory_mib: u64,
    pub run_memory_mib: u64,
    pub compile_seconds: u64,
    pub run_seconds: u64,
    /// How long a device's worker waits for the same session's next run.
    pub warm_seconds: u64,
    /// How many runs a GPU or an OpenCL device takes at once.
    pub device_jobs: usize,
    /// Whether someone with nothing running may join a long job on its device.
    pub share_devices: bool,
    pub requests_per_second: u32,
    pub jobs_per_person: usize,
    pub sessions_per_person: u32,
    /// Sessions with no snapshot go this long after they were last opened. Zero keeps them for ever.
    pub keep_days: u32,

    /// Setting this sends every run to Slurm.
    pub slurm_partition: Option<String>,
    pub slurm_gpus: u32,
    pub slurm_compute_capability: u32,
    /// Job folders, at the same path on every node. By default they are in the user's cache folder.
    pub slurm_folder: Option<PathBuf>,
    /// This program, as the nodes see it. By default it is at the same path.
    pub slurm_binary: Option<PathBuf>,
    /// More words for `sbatch`.
    pub slurm_options: String,
    pub slurm_jobs: usize,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: "127.0.0.1:7432".into(),
            data: dirs::data_dir().unwrap_or_default().join("lanewise/data"),
            public_url: None,
            tls_certificate: None,
            tls_key: None,
            json_logs: false,
            default_visibility: Visibility::Private,
            confine: true,
            max_upload_mib: 2048,
            max_buffer_mib: lanewise_launch::DEFAULT_MAX_BYTES >> 20,
            max_run_mib: 16384,
            cache_mib: 4096,
            question_mib: 4096,
            question_seconds: 120,
            compile_memory_mib: 8192,
            run_memory_mib: 49152,
            compile_seconds: 180,
            run_seconds: 600,
            warm_seconds: 300,
            device_jobs: 1,
            share_devices: true,
            requests_per_second: 500,
            jobs_per_person: 16,
            sessions_per_person: 10_000,
            keep_days: 0,
            slurm_partition: None,
            slurm_gpus: 0,
            slurm_compute_capability: 90,
            slurm_folder: None,
            slurm_binary: None,
            slurm_options: String::new(),
            slurm_jobs: 8,
        }
    }
}

impl Config {
    /// With no `file`, reads `lanewise/config.toml` in the user's configuration folder if it is there.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let usual = dirs::config_dir().map(|folder| folder.join("lanewise/config.toml")).filter(|path| path.exists());
        let Value::Object(mut settings) = serde_json::to_value(Self::default())? else { unreachable!("a struct") };
        if let Some(path) = file.or(usual.as_deref()) {
            let read = || anyhow::Ok(toml::from_str(&std::fs::read_to_string(path)?)?);
            let given: serde_json::Map<String, Value> =
                read().with_context(|| format!("cannot read {}", path.display()))?;
            let keys: Vec<&str> = settings.keys().map(String::as_str).collect();
            lanewise_launch::check_keys(&path.display().to_string(), &given, &keys)?;
            settings.extend(given);
        }
        for (key, value) in &mut settings {
            if let Ok(text) = std::env::var(format!("LANEWISE_{}", key.to_uppercase())) {
                let is_text = value.is_string() || value.is_null();
                *value = serde_json::from_str(&text).ok().filter(|_| !is_text).unwrap_or(text.into());
            }
        }
        let config: Self = serde_path_to_error::deserialize(Value::Object(settings)).context("a setting is wrong")?;
        ensure!(
            config.tls_certificate.is_some() == config.tls_key.is_some(),
            "TLS needs both tls_certificate and tls_key"
        );
        if let Some(address) = &config.public_url {
            let is_http = url::Url::parse(address).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            ensure!(
                is_http,
                "public_url must be a whole address such as https://gpu.example.org/lanewise, not `{address}`"
            );
        }
        Ok(config)
    }

    pub fn public_url(&self) -> Option<url::Url> {
        url::Url::parse(self.public_url.as_deref()?).ok()
    }

    /// With no slash at its end.
    pub fn public_root(&self) -> Option<String> {
        Some(self.public_url()?.as_str().trim_end_matches('/').to_owned())
    }

    /// What every link starts with: empty, or as in `/lanewise`.
    pub fn path_prefix(&self) -> String {
        self.public_url().map(|url| url.path().trim_end_matches('/').to_owned()).unwrap_or_default()
    }

    pub fn is_https(&self) -> bool {
        self.tls_key.is_some() || self.public_url().is_some_and(|url| url.scheme() == "https")
    }
}

pub fn mebibytes(count: u64) -> u64 {
    count.saturating_mul(1 << 20)
}
