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

use crate::sessions::Session;

/// Branches that outlast any one piece of work. So does a name that many repositories have.
const TRUNKS: [&str; 6] = ["HEAD", "dev", "develop", "main", "master", "trunk"];
const MANY: usize = 3;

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
    trunks: BTreeSet<CompactString>,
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
    branches: BTreeSet<(Place, CompactString)>,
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
        let branches = session.requests.iter().filter_map(|it| it.labels.branch.clone());
        self.branches.extend(branches.dedup().map(|branch| (place(), branch)));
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
        let mut all = Repositories { linked: linked.collect(), ..Repositories::default() };
        let votes = self.votes.into_iter().sorted_by_key(|(_, votes)| *votes);
        let remote = |((folder, remote), _): ((String, String), _)| {
            (main_folder(&folder).into(), all.spelt(&remote))
        };
        all.remotes = votes.map(remote).collect();
        for remote in all.remotes.values() {
            all.by_name.entry(last_part(remote).to_lowercase()).or_default().insert(remote.clone());
        }
        all.in_git.extend(self.branches.iter().map(|((folder, _), _)| folder.clone()));
        let name =
            |all: &Repositories, (folder, repo): &Place| all.name_of(Some(folder), repo.as_deref());
        let owners =
            self.branches.iter().map(|(place, branch)| (branch.clone(), name(&all, place)));
        let counts = owners.unique().counts_by(|(branch, _)| branch);
        all.trunks.extend(counts.into_iter().filter(|(_, repos)| *repos >= MANY).map(|it| it.0));
        for (pr, (at, place, branch)) in self.opened.into_iter().sorted_by_key(|(_, it)| it.0) {
            if let Some(key) = name(&all, &place).zip(branch) {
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
        let name = last_part(folder);
        let above = std::iter::successors(Some(folder), |it| Some(it.rsplit_once(['/', '\\'])?.0));
        let namesake = || self.by_name.get(&name.to_lowercase())?.iter().exactly_one().ok();
        let is_in_git = repo.is_some() || self.in_git.contains(project?);
        let nearest = match repo {
            Some(_) => self.remotes.get(folder),
            None => above.take(DEPTH).find_map(|it| self.remotes.get(it)),
        };
        nearest.or_else(namesake).cloned().or_else(|| is_in_git.then(|| name.into()))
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
        let branch_at = |index: usize| session.requests.get(index)?.labels.branch.clone();
        let links = session.pull_requests.iter();
        let links = Vec::from_iter(
            links.map(|it| (it.request, branch_at(it.request), CompactString::from(it.name()))),
        );
        // From the end, so that `next` is the pull request of the work that follows.
        let mut next = None;
        for (index, request) in session.requests.iter_mut().enumerate().rev() {
            let branch = &request.labels.branch;
            let own = || links.iter().filter(|(_, linked, _)| linked == branch);
            let coming = own().find(|(place, ..)| *place >= index);
            let is_trunk = |it: &CompactString| TRUNKS.contains(&&**it) || self.trunks.contains(it);
            request.labels.pr = match branch.clone().filter(|it| !is_trunk(it)) {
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
                    let here = links.iter().find(|(place, ..)| *place == index);
                    next = here.map(|it| it.2.clone()).or(next);
                    next.clone().or_else(|| Some(coming.or(own().next_back())?.2.clone()))
                }
            };
        }
    }
}

/// A session's folder is looked for so far below that of a repository.
const DEPTH: usize = 4;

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
    let is_home = regex!(r"^(/root|(/|\w:\\)(home|Users)[/\\][^/\\]+)?$").is_match(main);
    if is_home { folder } else { main }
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
