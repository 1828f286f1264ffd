//! The repository that a session worked in, under a name that its clones and worktrees share.

use std::path::{Path, PathBuf};

use regex::regex;

use base::files::read_text;

/// A clone of a folder on this machine is traced through so many clones.
const MOST_CLONES: u8 = 3;

/// `owner/name`, from a remote's address in any of git's spellings. No login in it survives.
pub(super) fn of_remote(url: &str) -> Option<String> {
    let parts = regex!(r"^(?:[a-z+]+://[^/]+/|[^/\\]{2,}:/?)([^/?#@][^?#@]*?)(?:\.git)?/*$")
        .captures(url)?;
    Some(parts[1].to_owned())
}

/// From the disk, while the folder is still there: its remote, or else the folder of its main worktree.
pub fn of_folder(folder: &Path) -> Option<String> {
    (folder.is_absolute() && folder.is_dir()).then_some(())?;
    of_git(folder.ancestors().map(|it| it.join(".git")).find(|it| it.exists())?, MOST_CLONES)
}

fn of_git(mut git: PathBuf, clones: u8) -> Option<String> {
    if git.is_file() {
        git = git.with_file_name("").join(read_text(&git).ok()?.strip_prefix("gitdir:")?.trim());
        git.push(read_text(&git.join("commondir")).unwrap_or_default().trim());
    }
    let config = read_text(&git.join("config")).ok()?;
    let remotes = regex!(r#"\[remote "([^"]*)"\][^\[]*?\burl\s*=\s*"?([^\s"]+)"#);
    let origin = remotes.captures_iter(&config).min_by_key(|remote| &remote[1] != "origin");
    let url = origin.as_ref().map(|remote| &remote[2]);
    let original = || {
        let folder = git.with_file_name(url?.trim_start_matches("file://"));
        let git = [folder.join(".git"), folder].into_iter().find(|it| it.exists())?;
        of_git(git, clones.checked_sub(1)?)
    };
    let own = || {
        let git = git.canonicalize().ok()?.display().to_string();
        Some(git.trim_end_matches(".git").trim_end_matches(['/', '\\']).to_owned())
    };
    url.and_then(of_remote).or_else(original).or_else(own)
}

#[cfg(test)]
mod tests {
    use super::of_remote;

    #[test]
    fn every_spelling_of_a_remote_gives_one_name_without_its_login() {
        for url in [
            "git@example.com:team/app.git",
            "ssh://git@example.com:2222/team/app",
            "https://example.com/team/app/",
            "https://me:hunter2@example.com/team/app.git",
        ] {
            assert_eq!(of_remote(url).as_deref(), Some("team/app"), "{url}");
        }
        for local in ["/srv/app.git", r"C:\src\app", "../app", "file:///srv/app"] {
            assert_eq!(of_remote(local), None);
        }
    }
}
