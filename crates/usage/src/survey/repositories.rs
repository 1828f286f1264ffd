//! Which repository a session worked in, and which pull request a request was for.
//!
//! A record names its repository only if the client did, or the folder was still there to be asked.
//! The others are placed by the sessions that do. A pull request is named only in the session that
//! opened it, so the rest of its work is found by its branch.

use std::collections::{BTreeMap, BTreeSet};

use compact_str::CompactString;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use regex::regex;

use crate::sessions::{PullRequest, Session};

/// Branches that outlast any one piece of work.
const TRUNKS: [&str; 6] = ["HEAD", "dev", "develop", "main", "master", "trunk"];
/// A session's folder is looked for so far below that of a repository.
const DEPTH: usize = 4;

#[derive(Debug, Default)]
pub(crate) struct Repositories {
    /// The remote that each folder is known to have.
    remotes: HashMap<String, String>,
    /// The remotes by the last part of their names, in lower case.
    by_name: HashMap<String, BTreeSet<String>>,
    /// The names that pull requests give their repositories.
    linked: BTreeSet<String>,
    /// The folders in which some request was on a branch.
    in_git: BTreeSet<String>,
    /// By repository and branch, in the order in which they were opened.
    pull_requests: HashMap<(String, CompactString), Vec<Opened>>,
}

/// When a pull request was first mentioned, and its name.
type Opened = (Option<Timestamp>, CompactString);

/// A session's folder, and the repository that its record names.
type Place = (String, Option<String>);

#[derive(Default)]
pub(super) struct Clues {
    /// For each folder and remote: how many sessions state it, and how many link to it.
    votes: BTreeMap<(String, String), (u64, u64)>,
    in_git: BTreeSet<String>,
    /// The first mention of each pull request.
    opened: BTreeMap<String, (Option<Timestamp>, Place, Option<CompactString>)>,
}

impl Clues {
    pub(super) fn add(&mut self, session: &Session) {
        let Some(folder) = &session.project else { return };
        let place = || (folder.clone(), session.repo.clone());
        if let Some(remote) = session.repo.as_ref().filter(|it| is_remote(it)) {
            self.votes.entry((folder.clone(), remote.clone())).or_default().0 += 1;
        }
        if session.requests.iter().any(|request| request.labels.branch.is_some()) {
            self.in_git.insert(folder.clone());
        }
        for link in &session.pull_requests {
            self.votes.entry((folder.clone(), link.repo.clone())).or_default().1 += 1;
            let Some(request) = session.requests.get(link.request) else { continue };
            let mention = (request.at, place(), request.labels.branch.clone());
            let first = self.opened.entry(link.name()).or_insert(mention.clone());
            *first = mention.min(first.clone());
        }
    }

    pub(super) fn finish(self) -> Repositories {
        let linked = self
            .votes
            .iter()
            .filter(|(_, votes)| votes.1 > 0)
            .map(|((_, remote), _)| remote.clone());
        let mut all = Repositories {
            linked: linked.collect(),
            in_git: self.in_git,
            ..Repositories::default()
        };
        let votes = self.votes.into_iter().sorted_by_key(|(_, votes)| *votes);
        let remote = |((folder, remote), _): ((String, String), _)| {
            (main_folder(&folder).into(), all.spelt(&remote))
        };
        all.remotes = votes.map(remote).collect();
        for remote in all.remotes.values() {
            all.by_name.entry(last_part(remote).to_lowercase()).or_default().insert(remote.clone());
        }
        for (pr, (at, (folder, repo), branch)) in
            self.opened.into_iter().sorted_by_key(|(_, it)| it.0)
        {
            if let Some(key) = all.name_of(Some(&folder), repo.as_deref()).zip(branch) {
                all.pull_requests.entry(key).or_default().push((at, pr.into()));
            }
        }
        all
    }
}

impl Repositories {
    /// `repo` is what the session's record names. One with no known remote goes by its folder's name.
    pub(crate) fn name_of(&self, project: Option<&str>, repo: Option<&str>) -> Option<String> {
        if let Some(remote) = repo.filter(|it| is_remote(it)) {
            return Some(self.spelt(remote));
        }
        let folder = main_folder(repo.or(project)?);
        let (name, known) = (last_part(folder), self.remotes.get(folder));
        match repo {
            Some(_) => Some(known.cloned().unwrap_or(name.into())),
            // Nothing shows that it is in git, so its place and its name prove nothing.
            None if !self.in_git.contains(project?) => known.cloned(),
            None => {
                let above =
                    std::iter::successors(Some(folder), |it| Some(it.rsplit_once(['/', '\\'])?.0));
                let mut above = above.take(DEPTH).take_while(|it| *it == folder || !is_home(it));
                let namesake = || self.by_name.get(&name.to_lowercase())?.iter().exactly_one().ok();
                let found = above.find_map(|it| self.remotes.get(it)).or_else(namesake);
                Some(found.cloned().unwrap_or(name.into()))
            }
        }
    }

    /// A remote's address may differ from the name in a link by its case, or by an ending.
    fn spelt(&self, remote: &str) -> String {
        let linked = |name: &str| self.linked.iter().find(|it| it.eq_ignore_ascii_case(name));
        linked(remote)
            .or_else(|| linked(remote.rsplit_once('.')?.0))
            .cloned()
            .unwrap_or(remote.into())
    }

    /// Gives each request the pull request of its branch: the next to be opened there, or else the
    /// last. Work on a trunk is taken to prepare the session's next pull request.
    pub(crate) fn label(&self, session: &mut Session) {
        if self.pull_requests.is_empty() && session.pull_requests.is_empty() {
            return;
        }
        let repo =
            self.name_of(session.project.as_deref(), session.repo.as_deref()).unwrap_or_default();
        // A subagent's requests are listed after all others, so they are put in order of time.
        let moment = |index: usize| Some((session.requests.get(index)?.at, index));
        let order = Vec::from_iter((0..session.requests.len()).filter_map(moment).sorted());
        let link = |it: &PullRequest| {
            let branch = session.requests.get(it.request)?.labels.branch.clone();
            Some((moment(it.request)?, branch, CompactString::from(it.name())))
        };
        let links = Vec::from_iter(session.pull_requests.iter().filter_map(link));
        // From the end, so that `next` is the pull request of the work that follows.
        let mut next = None;
        for now in order.into_iter().rev() {
            let request = &mut session.requests[now.1];
            let branch = &request.labels.branch;
            let own = || links.iter().filter(|(_, linked, _)| linked == branch);
            let coming = own().find(|(place, ..)| *place >= now);
            request.labels.pr = match branch.clone().filter(|it| !TRUNKS.contains(&&**it)) {
                Some(branch) => {
                    let known =
                        self.pull_requests.get(&(repo.clone(), branch)).into_iter().flatten();
                    let of_others =
                        || known.clone().find(|(at, _)| *at >= request.at).or(known.clone().last());
                    let pr = coming
                        .or(own().next_back())
                        .map(|it| &it.2)
                        .or_else(|| Some(&of_others()?.1));
                    next = pr.cloned();
                    pr.cloned()
                }
                None => {
                    let here = links.iter().find(|(place, ..)| *place == now);
                    next = here.map(|it| it.2.clone()).or(next);
                    next.clone().or_else(|| Some(coming.or(own().next_back())?.2.clone()))
                }
            };
        }
    }
}

fn is_remote(repo: &str) -> bool {
    !repo.starts_with(['/', '\\']) && !repo.contains(':')
}

fn last_part(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// That of the repository, if a folder lies where worktrees are usually put: in `app/.claude/worktrees`
/// or another hidden folder of it, or in `app-worktrees`. Those in a home folder keep the name.
fn main_folder(folder: &str) -> &str {
    let Some(found) = regex!(r"[/\\]\.|[-._/\\]worktrees[/\\]").find(folder) else { return folder };
    let main = &folder[..found.start()];
    if is_home(main) { folder } else { main }
}

/// A home folder, or the root.
fn is_home(folder: &str) -> bool {
    regex!(r"^(/root|(/|\w:\\)(home|Users)[/\\][^/\\]+)?$").is_match(folder)
}

#[cfg(test)]
mod tests {
    use super::main_folder;

    #[test]
    fn a_worktree_in_a_usual_place_is_traced_to_its_repository() {
        for below in
            ["", "/.claude/worktrees/fix", "/.worktrees/a/b", "-worktrees/fix", "/worktrees/fix"]
        {
            assert_eq!(main_folder(&format!("/home/me/app{below}")), "/home/me/app");
        }
        assert_eq!(main_folder("/work/app/.claude/worktrees/fix"), "/work/app");
        assert_eq!(main_folder(r"C:\Users\me\app\.claude\worktrees\fix"), r"C:\Users\me\app");
        for own in
            ["/home/me/.codex/worktrees/4f2a/app", "/root/.config/nvim", r"C:\Users\me\.dotfiles"]
        {
            assert_eq!(main_folder(own), own);
        }
    }
}
