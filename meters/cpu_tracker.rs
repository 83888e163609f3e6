//! Turns successive readings of our processes into the CPU time that each used in between.
//!
//! When a child is reaped, all the CPU time that it ever used is added to its parent's `reaped_cpu`, possibly
//! a moment later, and rounded down to a tick. Most of that time was already counted while the child ran. So
//! the tracker remembers how much of each process's `reaped_cpu` has been counted, and counts only the
//! excess.

use std::collections::HashMap;
use std::time::Duration;

use crate::os::Process;

/// How far rounding can leave `reaped_cpu` short: a tick each of user and system time.
const ROUNDING: Duration = Duration::from_millis(20);

/// CPU time that one process used.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CpuUse {
    /// The process, then its ancestors, nearest first.
    pub ancestry: Vec<u32>,
    pub cpu: Duration,
}

#[derive(Default)]
pub(crate) struct CpuTracker {
    members: HashMap<u32, Member>,
}

#[derive(Default)]
struct Member {
    /// The process and its ancestors when it was first seen. It is never updated, so that an orphan's CPU
    /// time still counts for its former ancestors.
    ancestry: Vec<u32>,
    parent: u32,
    counted_cpu: Duration,
    counted_reaped_cpu: Duration,
}

impl CpuTracker {
    pub fn contains(&self, id: u32) -> bool {
        self.members.contains_key(&id)
    }

    fn new_member(&self, process: &Process) -> Member {
        let ancestors = self.members.get(&process.parent).map_or(&[][..], |parent| &parent.ancestry);
        Member { ancestry: [&[process.id], ancestors].concat(), parent: process.parent, ..Member::default() }
    }

    /// Starts tracking processes, without counting the CPU time that they have used so far.
    pub fn adopt(&mut self, processes: &[Process]) {
        for process in processes {
            let (counted_cpu, counted_reaped_cpu) = (process.cpu, process.reaped_cpu);
            self.members
                .insert(process.id, Member { counted_cpu, counted_reaped_cpu, ..self.new_member(process) });
        }
    }

    /// The CPU time that each process used since the last reading. Each parent must have been read before its
    /// children, and must come before them in `processes`. Then, if a child is reaped between the two reads,
    /// its time is counted late but never twice.
    pub fn advance(&mut self, processes: &[Process]) -> Vec<CpuUse> {
        let mut gone = std::mem::take(&mut self.members);
        for process in processes {
            let member = gone.remove(&process.id).unwrap_or_else(|| self.new_member(process));
            self.members.insert(process.id, Member { parent: process.parent, ..member });
        }

        let mut reaped: HashMap<u32, Vec<&Member>> = HashMap::new();
        for member in gone.values() {
            reaped.entry(reaper(member, &gone)).or_default().push(member);
        }
        let mut work = Vec::new();
        for process in processes {
            if let Some(member) = self.members.get_mut(&process.id) {
                member.count(process, &reaped.remove(&process.id).unwrap_or_default(), &mut work);
            }
        }
        work.retain(|work| !work.cpu.is_zero());
        work
    }
}

impl Member {
    fn count(&mut self, process: &Process, reaped: &[&Self], work: &mut Vec<CpuUse>) {
        // Stop expecting the time of children that exited before the previous reading. If it is not in
        // `reaped_cpu` by now it never will be, because another process reaped them.
        self.counted_reaped_cpu = self.counted_reaped_cpu.min(process.reaped_cpu + ROUNDING);
        for descendant in reaped {
            self.counted_reaped_cpu += descendant.counted_cpu + descendant.counted_reaped_cpu;
        }
        let mut own = count_up_to(&mut self.counted_cpu, process.cpu);
        let inherited = count_up_to(&mut self.counted_reaped_cpu, process.reaped_cpu);
        match u32::try_from(reaped.len()) {
            // The inherited time is what the reaped descendants used after they were last read.
            Ok(count @ 1..) => {
                work.extend(
                    reaped
                        .iter()
                        .map(|gone| CpuUse { ancestry: gone.ancestry.clone(), cpu: inherited / count }),
                );
            }
            // The inherited time belongs to children that started and ended between two readings.
            _ => own += inherited,
        }
        work.push(CpuUse { ancestry: self.ancestry.clone(), cpu: own });
    }
}

/// The nearest ancestor of `member` that has not also exited, and so has inherited its CPU time.
fn reaper(member: &Member, gone: &HashMap<u32, Member>) -> u32 {
    let ancestors = std::iter::successors(Some(member.parent), |id| gone.get(id).map(|parent| parent.parent));
    // Limit the walk, in case reused process ids make the chain of parents a cycle.
    ancestors.take(gone.len() + 1).last().unwrap_or(member.parent)
}

/// Raises `counted` to `total` if it is lower, and returns the increase.
fn count_up_to(counted: &mut Duration, total: Duration) -> Duration {
    let rise = total.saturating_sub(*counted);
    *counted += rise;
    rise
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::units::ms;

    /// Takes each process as its id, parent, own and reaped milliseconds; gives milliseconds by process.
    fn advance(tree: &mut CpuTracker, processes: &[(u32, u32, u64, u64)]) -> Vec<(u32, u128)> {
        let process = |&(id, parent, cpu, reaped)| Process {
            id,
            parent,
            cpu: ms(cpu),
            reaped_cpu: ms(reaped),
            energy: None,
        };
        let work = tree.advance(&processes.iter().map(process).collect::<Vec<_>>());
        work.iter().map(|work| (work.ancestry[0], work.cpu.as_millis())).collect()
    }

    fn with_child() -> CpuTracker {
        let mut tree = CpuTracker::default();
        assert_eq!(advance(&mut tree, &[(1, 0, 5, 0), (2, 1, 107, 0)]), [(1, 5), (2, 107)]);
        tree
    }

    #[test]
    fn a_reaped_child_is_credited_with_its_last_moments_and_nothing_twice() {
        assert_eq!(advance(&mut with_child(), &[(1, 0, 6, 130)]), [(2, 23), (1, 1)]);
    }

    #[test]
    fn rounding_of_a_reaped_child_hides_none_of_its_parents_work() {
        let mut tree = with_child();
        assert_eq!(advance(&mut tree, &[(1, 0, 6, 100)]), [(1, 1)]);
        assert_eq!(advance(&mut tree, &[(1, 0, 8, 100)]), [(1, 2)]);
    }

    #[test]
    fn a_child_reaped_in_the_middle_of_a_reading_is_counted_at_the_next() {
        let mut tree = with_child();
        assert_eq!(advance(&mut tree, &[(1, 0, 5, 0)]), []);
        assert_eq!(advance(&mut tree, &[(1, 0, 5, 110)]), [(1, 3)]);
    }

    #[test]
    fn the_past_of_an_adopted_process_does_not_count() {
        let mut tree = with_child();
        tree.adopt(&[Process { id: 7, parent: 99, cpu: ms(9000), reaped_cpu: ms(500), energy: None }]);
        assert_eq!(advance(&mut tree, &[(1, 0, 5, 0), (2, 1, 107, 0), (7, 99, 9040, 510)]), [(7, 50)]);
    }

    #[test]
    fn a_whole_branch_can_go_at_once() {
        let mut tree = with_child();
        advance(&mut tree, &[(1, 0, 5, 0), (2, 1, 107, 0), (3, 2, 500, 40)]);
        let mut work = advance(&mut tree, &[(1, 0, 5, 657)]);
        work.sort_unstable();
        assert_eq!(work, [(2, 5), (3, 5)]);
    }

    #[test]
    fn a_child_that_is_never_credited_does_not_hide_later_ones() {
        let mut tree = with_child();
        advance(&mut tree, &[(1, 0, 5, 0)]);
        advance(&mut tree, &[(1, 0, 5, 0)]);
        assert_eq!(advance(&mut tree, &[(1, 0, 5, 100)]), [(1, 80)]);
    }

    #[test]
    fn an_orphan_still_counts_for_its_ancestors() {
        let mut tree = with_child();
        advance(&mut tree, &[(1, 0, 5, 0), (2, 1, 107, 0), (3, 2, 10, 0)]);
        let parent = Process { id: 1, cpu: ms(5), reaped_cpu: ms(107), ..Process::default() };
        let orphan = Process { id: 3, parent: 99, cpu: ms(30), ..Process::default() };
        assert_eq!(tree.advance(&[parent, orphan]), [CpuUse { ancestry: vec![3, 2, 1], cpu: ms(20) }]);
    }
}
