//! Merges the settings from three sources. Flags override `GREENTEST_*` variables, which override the keys in
//! `greentest.toml`.
//!
//! Variables and keys are turned into flags, so that the same clap definitions parse all three.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::Result;
use clap::{Arg, CommandFactory, Parser};
use toml::{Table, Value};

use crate::adapters::Commands;
use crate::cli::{
    BuildOptions, CarbonOptions, GeneralOptions, GridOptions, MeasureOptions, PipelineOptions,
    SelectionOptions,
};
use crate::domain::exit::{UsageError, bail_usage};
use crate::inputs::{Ignored, NamePatterns};
use crate::plan::order::Order;
use crate::select::{ExtraInputs, Rules};

pub const FILE: &str = "greentest.toml";

/// Keys that exist only in `greentest.toml`, with no flag or variable.
const FILE_ONLY_KEYS: [&str; 5] =
    ["always-run", "extra-inputs", "ignore-variables", "ignore-properties", "ignore-inputs"];

/// Settings whose value is a path. In `greentest.toml`, the path is relative to that file.
const PATH_SETTINGS: [&str; 4] = ["shard-plan", "junit", "events", "carbon-forecast"];

#[derive(Parser, Clone, Debug)]
#[command(no_binary_name = true, args_override_self = true, disable_help_flag = true)]
pub struct Settings {
    #[command(flatten)]
    pub selection: SelectionOptions,
    #[command(flatten)]
    pub measure: MeasureOptions,
    #[command(flatten)]
    pub build: BuildOptions,
    #[command(flatten)]
    pub pipeline: PipelineOptions,
    #[command(flatten)]
    pub carbon: CarbonOptions,
    #[command(flatten)]
    pub grid: GridOptions,
    #[command(flatten)]
    pub general: GeneralOptions,
    /// The folder to work in, with links resolved.
    #[arg(skip)]
    pub folder: PathBuf,
    /// The `[command]` table, and the file that has it.
    #[arg(skip)]
    pub command: Option<(PathBuf, Commands)>,
    #[arg(skip)]
    pub rules: Rules,
}

impl Settings {
    /// `flags` are greentest's own command-line arguments, which clap has already accepted.
    pub fn load(flags: &[OsString]) -> Result<Self> {
        let definition = <Self as CommandFactory>::command();
        let names: Vec<&str> = definition.get_arguments().filter_map(Arg::get_long).collect();
        let is_setting = |flag: &&OsString| {
            names.iter().any(|name| flag.to_string_lossy().split('=').next() == Some(&format!("--{name}")))
        };
        let mut overrides = from_variables(&names)?;
        overrides.extend(flags.iter().filter(is_setting).cloned());

        let dir = Self::try_parse_from(&overrides)?.general.dir.unwrap_or_else(|| ".".into());
        let folder = match dir.canonicalize() {
            Ok(folder) if folder.is_dir() => folder,
            _ => bail_usage!("there is no folder {}; check --dir", dir.display()),
        };
        let (mut from_file, mut command, mut rules) = (Vec::new(), None, Rules::default());
        if let Some(path) = find_file(&folder) {
            let mut table = read_table(&path)?;
            if let Some(value) = table.remove("command") {
                command = Some((path.clone(), commands(value, &path)?));
            }
            rules = take_rules(&mut table, &path)?;
            from_file = from_table(table, &names, &path)?;
        }
        let settings =
            Self { folder, command, rules, ..Self::try_parse_from(from_file.iter().chain(&overrides))? };
        if settings.selection.rho > settings.selection.kappa {
            bail_usage!(
                "--rho is more than --kappa, but a greedy step takes rho of the kappa units that it considers"
            );
        }
        Ok(settings)
    }

    /// These settings for a copy of the project: paths under `from` are moved to `to`, and the pipeline options
    /// (shards, output files, waiting) are cleared.
    pub fn relocated(&self, from: &Path, to: &Path) -> Self {
        let mut relocated = Self { pipeline: PipelineOptions::default(), ..self.clone() };
        let file = relocated.command.as_mut().map(|(file, _)| file);
        for path in [&mut relocated.folder, &mut relocated.rules.folder].into_iter().chain(file) {
            if let Ok(within) = path.strip_prefix(from) {
                *path = to.iter().chain(within).collect();
            }
        }
        relocated
    }

    pub fn order(&self) -> Order {
        let SelectionOptions { order: strategy, kappa, rho, .. } = self.selection;
        Order { strategy, seed: self.build.seed, kappa: kappa as usize, rho: rho as usize }
    }
}

/// Turns a setting into a flag and parses that flag alone, so that an error can name `origin`: the variable or key
/// that the setting came from.
fn as_flag(name: &str, value: OsString, origin: &str) -> Result<OsString, UsageError> {
    let flag: OsString = [format!("--{name}=").into(), value].into_iter().collect();
    match Settings::try_parse_from([&flag]) {
        Ok(_) => Ok(flag),
        Err(error) => Err(UsageError(format!(
            "{origin}: {}",
            error.to_string().trim_start_matches("error: ").trim_end()
        ))),
    }
}

fn from_variables(names: &[&str]) -> Result<Vec<OsString>, UsageError> {
    let flag = |name: &&str| {
        let variable = format!("GREENTEST_{}", name.to_uppercase().replace('-', "_"));
        // Treat an empty variable as unset, since CI systems set a variable to "" when they mean to leave it out.
        let value = env::var_os(&variable).filter(|value| !value.is_empty())?;
        Some(as_flag(name, value, &variable))
    };
    names.iter().filter_map(flag).collect()
}

/// The nearest settings file in `folder` or above it. The search stops at the top of the git repository.
fn find_file(folder: &Path) -> Option<PathBuf> {
    let top =
        folder.ancestors().find(|folder| folder.join(FILE).is_file() || folder.join(".git").exists())?;
    Some(top.join(FILE)).filter(|path| path.is_file())
}

fn read_table(path: &Path) -> Result<Table, UsageError> {
    let text = fs::read_to_string(path).map_err(|error| {
        UsageError(format!("cannot read {}: {error}; it must be UTF-8 text", path.display()))
    })?;
    text.parse().map_err(|error| UsageError(format!("{}: {error}", path.display())))
}

fn commands(table: Value, path: &Path) -> Result<Commands, UsageError> {
    let shape = r#"it takes lists of words, such as list = ["sh", "list-tests.sh"], run = ["pytest", "{}"] and inputs = ["src/**"]"#;
    let parsed = table.try_into::<Commands>().map_err(|error| format!("{}; {shape}", error.message()));
    let checked = parsed.and_then(|commands| Ok(commands.check().map(|()| commands)?));
    checked.map_err(|fault| UsageError(format!("{}, [command]: {fault}", path.display())))
}

fn take_rules(table: &mut Table, path: &Path) -> Result<Rules, UsageError> {
    let fault = |key: &str, fault: &str, example: &str| {
        UsageError(format!("{}, `{key}`: {}; write it like {example}", path.display(), fault.trim_end()))
    };
    let [always_run, extra_inputs, variables, properties, paths] =
        FILE_ONLY_KEYS.map(|key| table.remove(key).unwrap_or(Value::Array(Vec::new())));
    let tables = r#"["data/**"] for all units, or { "*MigrationTest" = ["db/*.sql"] }"#;
    let patterns = |value: Value, key: &str, example: &str| {
        value.try_into::<NamePatterns>().map_err(|error| fault(key, error.message(), example))
    };
    Ok(Rules {
        ignored: Ignored {
            variables: patterns(variables, FILE_ONLY_KEYS[2], r#"["BUILD_NUMBER", "DEPLOY_*"]"#)?,
            properties: patterns(properties, FILE_ONLY_KEYS[3], r#"["revision"]"#)?,
            paths: patterns(paths, FILE_ONLY_KEYS[4], r#"["target/classes/git.properties"]"#)?,
        },
        folder: path.with_file_name(""),
        always_run: always_run
            .try_into()
            .map_err(|error| fault(FILE_ONLY_KEYS[0], error.message(), r#"["*ClockTest"]"#))?,
        extra_inputs: ExtraInputs::try_from(extra_inputs)
            .map_err(|error| fault(FILE_ONLY_KEYS[1], &error.to_string(), tables))?,
    })
}

fn from_table(table: Table, names: &[&str], path: &Path) -> Result<Vec<OsString>> {
    let mut flags = Vec::new();
    for (key, value) in table {
        let origin = format!("{}, `{key}`", path.display());
        // `dir` cannot be a key, since `dir` decides where the settings file is looked for.
        let keys = names.iter().copied().filter(|&name| name != "dir");
        if !keys.clone().any(|name| name == key) {
            let nearest = keys
                .chain(FILE_ONLY_KEYS)
                .min_by_key(|name| strsim::damerau_levenshtein(name, &key.to_lowercase()))
                .unwrap_or_default();
            bail_usage!("{origin}: there is no such setting; the nearest is `{nearest}`");
        }
        let text = match value {
            Value::String(text) => text,
            Value::Integer(number) => number.to_string(),
            Value::Float(number) => number.to_string(),
            Value::Boolean(switch) => switch.to_string(),
            other => bail_usage!(
                "{origin}: it takes one value, not {} {}",
                if other.is_array() { "an" } else { "a" },
                other.type_str()
            ),
        };
        let value = if PATH_SETTINGS.contains(&key.as_str()) {
            path.with_file_name("").join(text).into()
        } else {
            text.into()
        };
        flags.push(as_flag(&key, value, &origin)?);
    }
    Ok(flags)
}
