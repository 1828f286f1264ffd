//! A repository search in the style of a hydrated web app, and a page for each result.

use minijinja::context;

use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "repos", summary: "A repository search with repository pages", build };

const RESULTS: usize = 10;
/// The result whose stars a task asks for: past the middle of the list.
const STARRED: usize = 6;
const TEMPLATE: &str = include_str!("templates/repos.html");

fn build(site: &mut Builder, random: &mut Random) {
    let query = random.say("~thing~");
    let mut results = Vec::new();
    for (rank, stars) in random.distinct(RESULTS, "~10-48~,~digit*3~").iter().enumerate() {
        let project = random.say("~coinage~");
        let name = format!("{}/{project}", random.say("~handle~"));
        let licence = random.say("~licence~");
        let commit = random.say("~commit~");
        if rank == 0 {
            site.fact("first_name", &name);
            site.fact("first_licence", &licence);
            site.fact("first_commit", &commit);
        } else if rank == STARRED {
            site.fact("starred_name", &name);
            site.fact("stars", stars);
        }
        let file = random.secret_file(&project);
        let repo = context! {
            about => random.say(&format!("~Quality~ {query} for ~platform~. ~sentence~")),
            language => random.say("~language~"),
            file => &file,
            name,
            project,
            stars,
        };
        let page = context! { query => &query, repo => &repo, licence, commit };
        site.page(&file, SitePage::new(TEMPLATE, page));
        results.push(repo);
    }
    site.page(INDEX, SitePage::new(TEMPLATE, context! { query, results }));
}
