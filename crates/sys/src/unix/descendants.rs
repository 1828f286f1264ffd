//! Finding all the processes that a supervisor's child has started, and their memory.
//!
//! The hard case is a daemon: its parent exits, and the system hands it to process 1. On Linux a
//! supervisor is a *subreaper*, which is handed such orphans instead, so they stay below it in the
//! tree that `/proc` shows. macOS has neither. There a supervisor puts a variable with its own id
//! into its child's environment, which a daemon inherits, and `ps` shows who has it.

use itertools::Itertools;

use super::supervisor::SUPERVISE;
use crate::scratch::SWEEP;
use crate::setting;

/// Followed by the supervisor's process id.
const MARK: &str = "AGENT_BENCH_SUPERVISOR_";

/// `AGENT_BENCH_NO_SUBREAPER=1` makes Linux go the way of macOS, so that tests can run that code.
pub(super) fn has_subreaper() -> bool {
    cfg!(target_os = "linux") && setting("AGENT_BENCH_NO_SUBREAPER").is_none()
}

/// Makes sure that this process can find all that `child` will start.
pub(super) fn keep_track(child: &mut std::process::Command) -> std::io::Result<()> {
    #[cfg(target_os = "linux")]
    if has_subreaper() {
        return Ok(nix::sys::prctl::set_child_subreaper(true)?);
    }
    child.env(format!("{MARK}{}", std::process::id()), "1");
    Ok(())
}

/// The processes that this supervisor has to kill. A child that is agent-bench too has helpers of
/// its own. Its sweeper is spared, and ends by itself once it has cleaned up. So are its
/// supervisors, where we would not inherit their orphans.
pub(super) fn to_kill() -> Vec<u32> {
    let us = vec![std::process::id()];
    if has_subreaper() {
        Vec::from_iter(below_in_proc(us).into_iter().filter(|pid| !has_role(*pid, SWEEP)))
    } else {
        Vec::from_iter(tools_in(&ps(), &us).iter().map(|tool| tool.pid))
    }
}

/// The memory of the tools below these supervisors. On Linux, a page that several processes share,
/// as a browser's do, is counted once. `ps` counts it for each of them.
pub(crate) fn memory_below_kb(supervisors: Vec<u32>) -> u64 {
    if !has_subreaper() {
        return tools_in(&ps(), &supervisors).iter().map(|tool| tool.resident_kb).sum();
    }
    let proportional = |pid: u32| {
        let sizes = std::fs::read_to_string(format!("/proc/{pid}/smaps_rollup")).ok()?;
        sizes.split_once("\nPss:")?.1.split_whitespace().next()?.parse::<u64>().ok()
    };
    let is_tool = |pid: &u32| !has_role(*pid, SWEEP) && !has_role(*pid, SUPERVISE);
    below_in_proc(supervisors).into_iter().filter(is_tool).filter_map(proportional).sum()
}

/// Every process below `roots`, given each one's id and its parent's.
fn below(roots: Vec<u32>, parents: impl Iterator<Item = (u32, u32)>) -> Vec<u32> {
    let mut children = parents.map(|(pid, parent)| (parent, pid)).into_group_map();
    let (mut found, mut pending) = (Vec::new(), roots);
    while let Some(pid) = pending.pop() {
        let below = children.remove(&pid).unwrap_or_default();
        found.extend(&below);
        pending.extend(below);
    }
    found
}

fn below_in_proc(roots: Vec<u32>) -> Vec<u32> {
    let parents = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(|entry| {
        let pid = entry.file_name().to_str()?.parse().ok()?;
        let stat = std::fs::read(entry.path().join("stat")).ok()?;
        // The name, in brackets, may hold anything; the state and the parent follow it.
        let stat = String::from_utf8_lossy(&stat);
        let parent = stat.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?;
        Some((pid, parent))
    });
    below(roots, parents)
}

fn has_role(pid: u32, role: &str) -> bool {
    let command = std::fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
    command.split(|byte| *byte == 0).nth(1) == Some(role.as_bytes())
}

/// A row of `ps`.
struct Listed {
    pid: u32,
    parent: u32,
    resident_kb: u64,
    /// The supervisors whose variable it has.
    marks: Vec<u32>,
    /// One of our supervisors or sweepers.
    is_helper: bool,
}

impl Listed {
    /// `None` also for a zombie, which has ended and cannot be killed.
    fn parse(row: &str) -> Option<Self> {
        let mut words = row.split_whitespace();
        let (pid, parent, resident_kb, state) = words.next_tuple()?;
        if state.starts_with('Z') {
            return None;
        }
        let mark = |word: &str| word.strip_prefix(MARK)?.strip_suffix("=1")?.parse().ok();
        Some(Self {
            pid: pid.parse().ok()?,
            parent: parent.parse().ok()?,
            resident_kb: resident_kb.parse().ok()?,
            marks: words.clone().filter_map(mark).collect(),
            is_helper: words.any(|word| [SUPERVISE, SWEEP].contains(&word)),
        })
    }
}

/// All processes but that `ps` itself. Its `e` adds the environment to each command line.
fn ps() -> Vec<Listed> {
    let columns = ["pid=", "ppid=", "rss=", "stat=", "command="].map(|column| ["-o", column]);
    let mut ps = std::process::Command::new("/bin/ps");
    ps.arg("axeww").args(columns.as_flattened()).env_clear().stdout(std::process::Stdio::piped());
    let Ok((own, Ok(output))) = ps.spawn().map(|ps| (ps.id(), ps.wait_with_output())) else {
        return Vec::new();
    };
    let rows = String::from_utf8_lossy(&output.stdout);
    rows.lines().filter_map(Listed::parse).filter(|row| row.pid != own).collect()
}

/// What these supervisors have started: the processes below them, those that have their variable,
/// and all below those. The last finds Chromium, which overwrites its environment.
fn tools_in<'a>(all: &'a [Listed], supervisors: &[u32]) -> Vec<&'a Listed> {
    let is_marked = |row: &&Listed| row.marks.iter().any(|mark| supervisors.contains(mark));
    let mut ours = Vec::from_iter(all.iter().filter(is_marked).map(|row| row.pid));
    ours.extend(below([supervisors, &ours].concat(), all.iter().map(|row| (row.pid, row.parent))));
    all.iter().filter(|row| ours.contains(&row.pid) && !row.is_helper).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_daemon_is_found_by_its_variable_and_its_browser_by_its_parent() {
        let rows = "   50     1   900 S    /opt/my tools/agent-bench __supervise tool HOME=/h
               51    50  1000 S+   tool open AGENT_BENCH_SUPERVISOR_50=1
               52     1  2000 Ss   daemon A=b AGENT_BENCH_SUPERVISOR_50=1 C=d
               53    52  3000 S    chromium --type=renderer
               54    52     0 Z    <defunct>
               55    51   900 S    agent-bench __sweep /tmp/x AGENT_BENCH_SUPERVISOR_50=1
               60     1  4000 S    other AGENT_BENCH_SUPERVISOR_500=1
               61     1  4000 S    grep XAGENT_BENCH_SUPERVISOR_50=1";
        let all = Vec::from_iter(rows.lines().filter_map(Listed::parse));
        assert_eq!(Vec::from_iter(tools_in(&all, &[50]).iter().map(|it| it.pid)), [51, 52, 53]);
    }
}
