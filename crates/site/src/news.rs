//! A link-heavy news page in layout tables, with a comment thread for each story.

use minijinja::context;

use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "news", summary: "A news page with comment threads", build };

const STORIES: usize = 30;

fn build(site: &mut Builder, random: &mut Random) {
    let mut stories = Vec::new();
    // The count is the text of the link to a thread, so no two stories share one.
    for (rank, comments) in random.distinct(STORIES, "~40-99~").iter().enumerate() {
        let subject = random.say("~Coinage~");
        let submitter = random.say("~handle~");
        let top_commenter = random.say("~handle~");
        if rank == 0 {
            site.fact("top_subject", &subject);
            site.fact("top_submitter", &submitter);
            site.fact("top_thread_link", &format!("{comments} comments"));
            site.fact("top_commenter", &top_commenter);
        }
        let file = random.secret_file("item");
        let story = context! {
            title => random.say("~story~").replace("SUBJECT", &subject),
            host => random.say("~host~"),
            slug => random.say("~slug~"),
            id => random.say("4~digit*7~"),
            points => random.roll(20, 900),
            hours => random.roll(5, 22),
            file => &file,
            submitter,
            comments,
        };
        let thread = context! { stories => vec![story.clone()], top_commenter };
        site.page(&file, SitePage::new(TEMPLATE, thread));
        stories.push(story);
    }
    site.page(INDEX, SitePage::new(TEMPLATE, context! { stories }));
}

const TEMPLATE: &str = include_str!("templates/news.html");
