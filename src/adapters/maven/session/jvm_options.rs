//! The options that greentest gives a test JVM, around the project's own `argLine`.

use std::path::Path;

use crate::adapters::maven::Maven;
use crate::adapters::maven::class_archive::ArchiveUse;
use crate::adapters::maven::managed::{JvmAdditions, JvmOptions, ManagedExecution};
use crate::domain::build_kind::JitTier;
use crate::jvm::{QUICK_JIT, lab};

/// Makes the quick compiler wait five times as long as usual. Much of what it would compile otherwise is code that
/// runs only while the JVM starts.
const LATE_COMPILATION: &str = "-XX:CompileThresholdScaling=5";

/// `number` is the execution's. `Agent.java` describes the agent's arguments.
pub fn of(maven: &Maven, number: usize, managed: &ManagedExecution, archive_use: ArchiveUse) -> JvmOptions {
    let escape = |path: &Path| path.to_string_lossy().replace('%', "%25").replace(',', "%2C");
    let agent = |argument: String| quoted(&format!("-javaagent:{}={argument}", maven.jars.agent().display()));
    let (jars, channel) = (escape(maven.jars.folder()), escape(&maven.channel));
    let records = !managed.inputs.is_static() && !managed.round.skips_recording;
    let for_recording =
        [&maven.woven].into_iter().chain(managed.coverage.as_ref().map(|it| &it.package_list));
    let for_recording = for_recording.filter(|_| records).map(|path| escape(path));
    let arguments: Vec<String> =
        [number.to_string(), jars.clone(), channel].into_iter().chain(for_recording).collect();

    let mut first = vec![quoted(&maven.jars.boot_class_path_option())];
    let mut last = vec![agent(arguments.join(","))];
    if managed.round.jit == JitTier::Quick {
        last.extend([QUICK_JIT, LATE_COMPILATION].map(str::to_owned));
    }
    match (&managed.archive, archive_use) {
        (Some(archive), ArchiveUse::WritesLists) => {
            first.push(quoted(&archive.listing_option()));
            first.push(agent(format!("jars,{}", escape(&archive.jar_list()))));
        }
        (Some(archive), ArchiveUse::Maps) => last.extend(archive.launch_arguments().map(|it| quoted(&it))),
        _ => {}
    }
    // The taps come after the sampler, so that its start is not recorded as something that the tests use.
    first.extend(maven.samples_into.as_ref().map(|folder| lab::sampling_options(&maven.jars.lab(), folder)));
    first.extend(records.then(|| agent(format!("taps,{jars}"))));
    let additions = match archive_use {
        ArchiveUse::WritesLists | ArchiveUse::Maps => JvmAdditions::AgentAndArchive,
        ArchiveUse::Awaits | ArchiveUse::Nothing => JvmAdditions::Agent,
    };
    JvmOptions { first: first.join(" "), last: last.join(" "), additions }
}

/// Surefire splits an `argLine` at spaces.
fn quoted(option: &str) -> String {
    format!("\"{option}\"")
}
