//! The skills in `skills/`, which tell an agent how to use each built-in method.

use include_dir::{Dir, include_dir};

use server::methods::Registry;

static SKILLS: Dir = include_dir!("$CARGO_MANIFEST_DIR/skills");

/// The built-in methods, with their skills.
pub(crate) fn registry() -> Registry {
    Registry::built_in()
        .with_skills(|method| SKILLS.get_file(format!("browse-{method}/SKILL.md"))?.contents_utf8())
}

#[cfg(test)]
mod tests {
    use super::*;
    use server::methods::Mode;

    #[test]
    fn skills_are_of_like_length_and_name_their_tools() {
        let registry = registry();
        let specs = registry.all(Mode::Serve).chain(registry.all(Mode::Client));
        let skilled = Vec::from_iter(specs.filter_map(|spec| Some((spec, spec.skill.as_ref()?))));
        assert_eq!(skilled.len(), SKILLS.dirs().count(), "a skill has no method");
        for (spec, skill) in skilled {
            let words = skill.split_whitespace().count();
            assert!((130..=170).contains(&words), "{} has {words} words", spec.name);
            assert!(skill.contains(&format!("name: browse-{}\n", spec.name)));
            let names_tools = skill.contains(&spec.open) && skill.contains(&spec.paging_tool());
            assert!(names_tools || spec.mode == Mode::Client, "{}", spec.name);
        }
    }
}
