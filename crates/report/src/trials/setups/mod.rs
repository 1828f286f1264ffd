//! The report on set-ups: each against the baseline, on the tasks that both have a result for.

mod causes;
mod difference;
mod picture;
mod rival;
mod tables;
mod verdict;

use anyhow::{Result, ensure};

use super::method_trials::{Measure, MethodTrials, is_capability};
use crate::document::{Document, DocumentPart};
use results::trials::{Grade, Trial};
use results::{Grid, Row};
use rival::Rival;

const EXPLANATION: &str = "Costs are per task, as if no earlier trial had warmed the prompt cache. An \
     interval holds the true change on these tasks at least 95 times in 100. Turns is the cost of \
     sending the same context more or fewer times.";

pub(super) struct Findings {
    /// A paragraph for each set-up, and any advice.
    pub conclusions: Vec<String>,
    pub picture: Option<DocumentPart>,
    pub sections: Document,
    /// Some set-up is dearer or worse than the baseline.
    pub regressed: bool,
}

/// `rows` are the attempts that count, among all `attempts`. `names` begin with the baseline's.
pub(super) fn findings(rows: &[&Trial], attempts: &[Trial], names: &[&str]) -> Findings {
    let counted = rows.iter().copied().filter(|row| row.has_result() && !is_capability(row));
    let counted = Vec::from_iter(counted.filter(|row| row.usage.is_some_and(|it| it.total() > 0)));
    let is_priced = counted.iter().all(|row| row.cold_cost_usd > Some(0.0));
    let measure = if is_priced { Measure::ColdCost } else { Measure::Tokens };
    let mut grid = Grid::of(counted).methods;
    let all = names
        .iter()
        .map(|method| MethodTrials { method, tasks: grid.remove(method).unwrap_or_default() });
    let all = Vec::from_iter(all);
    let (baseline, others) = (&all[0], &all[1..]);
    let mut sections = Document::default();
    if baseline.tasks.is_empty() {
        let conclusions =
            vec![format!("Nothing can be concluded: the baseline, {}, has no result.", names[0])];
        return Findings { conclusions, picture: None, sections, regressed: false };
    }

    let compared = others.iter().filter(|it| !it.tasks.is_empty()).count().max(1);
    let rivals = Vec::from_iter(
        others.iter().map(|it| Rival::of(baseline, it, attempts, compared, measure)),
    );
    let measured = Vec::from_iter(rivals.iter().filter(|rival| rival.difference.is_some()));
    tables::summary(&mut sections, baseline, &measured, measure);
    measured.iter().for_each(|rival| tables::causes(&mut sections, rival, measure));
    if !measured.is_empty() {
        sections.paragraph(EXPLANATION);
    }
    sections.details(|out| tables::by_task(out, &all, measure));

    let alone = others
        .is_empty()
        .then(|| format!("There is no other set-up to compare {} with.", names[0]));
    let conclusions = (rivals.iter().map(|rival| verdict::sentence(rival, measure)))
        .chain(alone)
        .chain(verdict::advice(&measured, &all))
        .chain(all.iter().flat_map(verdict::unused));
    Findings {
        conclusions: conclusions.collect(),
        picture: picture::of(&measured),
        sections,
        regressed: rivals.iter().any(Rival::has_regressed),
    }
}

/// A gate must not pass where the checks fail every set-up alike, as when they cannot run at all.
pub(super) fn ensure_any_solved(rows: &[&Trial]) -> Result<()> {
    let mut results = rows.iter().filter(|row| row.has_result());
    let is_compared = results.clone().any(|row| row.method != rows[0].method);
    ensure!(
        !is_compared || results.any(|row| matches!(row.outcome, Grade::Correct | Grade::Ungraded)),
        "no set-up solved anything, so there is nothing to compare; see check.txt in the evidence"
    );
    Ok(())
}
