//! A long support thread on two pages, in which many posts name a firmware build or a ticket.

use minijinja::context;

use super::{Builder, INDEX, Random, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "forum", summary: "A long forum thread", build };

const POSTS_PER_PAGE: u64 = 50;
const TEMPLATE: &str = include_str!("templates/forum.html");

fn build(site: &mut Builder, random: &mut Random) {
    let [starter, solver] = ["~handle~"; 2].map(|pattern| random.say(pattern));
    let firmware = random.say("~firmware~");
    let ticket = random.say("~serial~");
    site.fact("solver", &solver);
    site.fact("firmware", &firmware);
    site.fact("ticket", &ticket);

    let files = [INDEX.to_owned(), random.secret_file("thread")];
    let thread = context! {
        device => random.say("~Coinage~ AX~2-9~00"),
        regulars => random.distinct(24, "~handle~"),
        solution_post => random.roll(POSTS_PER_PAGE - 12, POSTS_PER_PAGE - 4),
        ticket_post => POSTS_PER_PAGE + random.roll(20, 30),
        per_page => POSTS_PER_PAGE,
        files => &files,
        starter,
        solver,
        firmware,
        ticket,
    };
    for (file, number) in files.iter().zip(1..) {
        site.page(file, SitePage::new(TEMPLATE, context! { number, ..&thread }));
    }
}
