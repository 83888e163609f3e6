//! Static selection, for runs without a usage log: a class depends on every class that its bytecode names,
//! directly or indirectly.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use super::bytecode::{ClassPath, Reach};
use crate::domain::input::{Input, InputKind};
use crate::inputs::InputState;

/// The classes that files in `META-INF/services` name. Any test may reach these classes without naming them.
pub fn providers(classes: &ClassPath) -> Vec<Arc<str>> {
    let is_service =
        |path: &&std::path::PathBuf| path.parent().is_some_and(|it| it.ends_with("META-INF/services"));
    let texts = classes.resources.iter().filter(is_service).flat_map(fs::read_to_string);
    let classes_named_in = |text: String| -> Vec<Arc<str>> {
        text.split(['\n', '#'])
            .filter_map(|name| classes.find(&name.trim().replace('.', "/")).cloned())
            .collect()
    };
    texts.flat_map(classes_named_in).collect()
}

pub fn inputs(classes: &ClassPath, class: &str, providers: &[Arc<str>]) -> Vec<Input> {
    let mut waiting: Vec<&Arc<str>> = classes.find(&class.replace('.', "/")).into_iter().collect();
    if waiting.is_empty() {
        return vec![InputKind::Doubt.of("its class is not in the project's folders")];
    }
    waiting.extend(providers);
    let (mut seen, mut reached, mut inputs) = (HashSet::new(), Vec::new(), Vec::new());
    while let Some(name) = waiting.pop() {
        let Some(compiled) = seen.insert(name).then(|| classes.get(name)).flatten() else { continue };
        inputs.push(InputKind::Code.of(name.clone()));
        let declared = [&compiled.supertypes, &compiled.annotations, &compiled.signatures, &compiled.nested];
        waiting
            .extend(declared.into_iter().chain(compiled.methods.iter().map(|body| &body.classes)).flatten());
        inputs.extend(
            (!compiled.is_parsed).then(|| InputKind::Doubt.of(format!("greentest cannot read {name}"))),
        );
        for &reach in compiled.reaches.iter().chain(compiled.methods.iter().flat_map(|body| &body.reaches)) {
            if reached.contains(&reach) {
                continue;
            }
            reached.push(reach);
            match reach {
                Reach::Native => inputs.push(InputKind::Outside.of("may call native code")),
                Reach::Process => inputs.push(InputKind::Outside.of("may start a process")),
                Reach::Socket => inputs.push(InputKind::Outside.of("may connect to a server")),
                Reach::Environment => inputs.push(InputState::environment()),
                Reach::Spring => {
                    waiting.extend(classes.starting_with(""));
                    inputs.extend([InputState::environment(), InputKind::Product.of(ALL_CLASSES)]);
                }
                Reach::RootStore | Reach::Library => {}
            }
        }
    }
    inputs
}

/// The inputs of every test class when no agent can record and the user has not asked for static selection. They
/// cover all classes and the whole environment, since reflection may reach any class, and a library may read any
/// variable.
pub fn everything(classes: &ClassPath) -> Vec<Input> {
    let all = classes.starting_with("").iter().map(|name| InputKind::Code.of(name.clone()));
    all.chain([InputState::environment(), InputKind::Product.of(ALL_CLASSES)]).collect()
}

/// The name of the input whose state is the list of all class names.
pub const ALL_CLASSES: &str = "the list of classes";
