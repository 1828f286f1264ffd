//! A search engine's results, which lead to the manuals of several projects.

use minijinja::{Value, context};

use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "docs", summary: "A search engine that leads to documentation", build };

const RESULTS: usize = 8;
/// The result that was searched for. Others outrank it, as they do on real engines.
const WANTED: usize = 2;
const CHAPTERS: [&str; 4] = ["Introduction", "Installation", REFERENCE, "Troubleshooting"];
const REFERENCE: &str = "Configuration reference";
const OPTIONS: usize = 48;
/// The options that tasks ask for, by the name of their facts and their place in the reference.
const ASKED: [(&str, usize); 2] = [("early", 9), ("late", 44)];

fn build(site: &mut Builder, random: &mut Random) {
    let projects = random.distinct(RESULTS, "~Coinage~");
    let results: Value = (projects.iter().enumerate())
        .map(|(rank, project)| manual(site, random, project, rank == WANTED))
        .collect();
    let search = context! { project => &projects[WANTED], results };
    site.page(INDEX, SitePage::new(include_str!("templates/search.html"), search));
}

/// Adds one project's manual, and returns its search result.
fn manual(site: &mut Builder, random: &mut Random, project: &str, wanted: bool) -> Value {
    let title = format!("Introduction - The {project} Manual");
    let files = CHAPTERS.map(|_| random.secret_file(&project.to_lowercase()));
    let names = random.distinct(OPTIONS, "~option~");
    let defaults = random.distinct(OPTIONS, "~10000-98999~");
    if wanted {
        site.fact("project", project);
        site.fact("result_link", &title);
        for (fact, place) in ASKED {
            site.fact(&format!("{fact}_option"), &names[place]);
            site.fact(&format!("{fact}_default"), &defaults[place]);
        }
    }
    let manual = context! { project, chapters => CHAPTERS, files => &files, names, defaults };
    for (chapter, file) in CHAPTERS.into_iter().zip(&files) {
        let is_reference = chapter == REFERENCE;
        if wanted && is_reference {
            site.fact("reference_file", file);
        }
        let page = context! { chapter, is_reference, ..&manual };
        site.page(file, SitePage::new(include_str!("templates/manual.html"), page));
    }
    context! { project, title, file => &files[0] }
}
