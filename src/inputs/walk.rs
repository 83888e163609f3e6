//! Walks a folder through symbolic links, in a time that does not double with each level of links.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use ignore::{DirEntry, WalkBuilder};

use crate::platform::interrupt;

/// Decides which links to folders are followed.
///
/// A link among the real folders always is, since two modules may link the same sources, and each needs its own
/// paths to them. Below such a link, each further folder is entered through one link only.
#[derive(Default)]
struct Links {
    outermost: Option<PathBuf>,
    /// The targets of the links that have been followed below `outermost`.
    followed: HashSet<PathBuf>,
    not_followed: Vec<PathBuf>,
}

impl Links {
    fn follows(&mut self, link: &Path) -> bool {
        if !self.outermost.as_ref().is_some_and(|outermost| link.starts_with(outermost)) {
            self.outermost = Some(link.to_owned());
            self.followed.clear();
        }
        let is_first = link.canonicalize().map_or(true, |target| self.followed.insert(target));
        self.not_followed.extend((!is_first).then(|| link.to_owned()));
        is_first
    }
}

/// The paths that `walk` finds, without the entries for which `keeps` is false and all that is below them. A link
/// that is broken or not followed is listed, and so is a folder that cannot be read. A signal cuts the list short.
pub fn paths(
    mut walk: WalkBuilder,
    keeps: impl Fn(&DirEntry) -> bool + Send + Sync + 'static,
) -> Vec<PathBuf> {
    let links = Arc::new(Mutex::new(Links::default()));
    let shared = links.clone();
    // Sort the entries, so that the same link of several is followed in every run.
    walk.follow_links(true).sort_by_file_name(Ord::cmp).filter_entry(move |entry| {
        let is_linked_folder = entry.path_is_symlink() && entry.file_type().is_some_and(|kind| kind.is_dir());
        keeps(entry)
            && (!is_linked_folder || shared.lock().is_ok_and(|mut links| links.follows(entry.path())))
    });
    let entries = walk.build().take_while(|_| interrupt::signal().is_none());
    let mut paths: Vec<PathBuf> = entries
        .filter_map(|entry| entry.map_or_else(|error| path_of(&error), |it| Some(it.into_path())))
        .collect();
    paths.extend(links.lock().into_iter().flat_map(|links| links.not_followed.clone()));
    paths
}

fn path_of(error: &ignore::Error) -> Option<PathBuf> {
    match error {
        ignore::Error::WithPath { path, .. } | ignore::Error::Loop { child: path, .. } => {
            Some(path.clone()).filter(|path| path.symlink_metadata().is_ok())
        }
        ignore::Error::WithDepth { err, .. } => path_of(err),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn links_that_fan_out_are_listed_and_each_outermost_one_leads_to_every_file() {
        let top = tempfile::tempdir().unwrap();
        let path = |name: String| top.path().join(name);
        for level in 0..=20 {
            fs::create_dir(path(format!("{level}"))).unwrap();
            for name in ["a", "b"].iter().filter(|_| level > 0) {
                symlink(format!("../{}", level - 1), path(format!("{level}/{name}"))).unwrap();
            }
        }
        fs::write(path("0/file".into()), "").unwrap();
        let found = paths(WalkBuilder::new(top.path()), |_| true);
        assert_eq!(found.iter().filter(|path| path.ends_with("file")).count(), 1 + 2 * 20);
        assert!(found.contains(&path("2/a/b".into())) && !found.contains(&path("2/a/b/file".into())));
    }
}
