//! A long support thread on two pages, in which many posts name a firmware build or a ticket.

use minijinja::context;

use super::{Builder, Dice, INDEX, Section, SitePage};

pub(super) const SECTION: Section =
    Section { folder: "forum", summary: "A long forum thread", build };

const POSTS_PER_PAGE: u64 = 50;
const TEMPLATE: &str = include_str!("templates/forum.html");

fn build(site: &mut Builder, dice: &mut Dice) {
    let [starter, solver] = ["~handle~"; 2].map(|pattern| dice.say(pattern));
    let firmware = dice.say("~firmware~");
    let ticket = dice.say("~serial~");
    site.fact("solver", &solver);
    site.fact("firmware", &firmware);
    site.fact("ticket", &ticket);

    let files = [INDEX.to_owned(), dice.secret_file("thread")];
    let thread = context! {
        device => dice.say("~Coinage~ AX~2-9~00"),
        regulars => dice.distinct(24, "~handle~"),
        solution_post => dice.roll(POSTS_PER_PAGE - 12, POSTS_PER_PAGE - 4),
        ticket_post => POSTS_PER_PAGE + dice.roll(20, 30),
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
