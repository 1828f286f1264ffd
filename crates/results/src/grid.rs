//! Rows by method and task, which is how every report compares them.

use std::collections::{BTreeMap, HashMap};

use super::Row;

/// One method's rows, by the id and the hash of their task.
pub type Cells<'a, R> = BTreeMap<(&'a str, Option<&'a str>), Vec<&'a R>>;

pub struct Grid<'a, R> {
    pub methods: BTreeMap<&'a str, Cells<'a, R>>,
}

impl<'a, R: Row> Grid<'a, R> {
    pub fn of(rows: impl IntoIterator<Item = &'a R>) -> Self {
        let mut methods: BTreeMap<&str, Cells<R>> = BTreeMap::new();
        for row in rows {
            let cells = methods.entry(row.slot().method).or_default();
            cells.entry((row.slot().task, row.task_hash())).or_default().push(row);
        }
        Self { methods }
    }

    /// Only the tasks that every method has rows for. With no such task, no method is left.
    pub fn on_common_tasks(mut self) -> Self {
        let mut takers: HashMap<_, usize> = HashMap::new();
        for task in self.methods.values().flat_map(BTreeMap::keys) {
            *takers.entry(*task).or_default() += 1;
        }
        let everyone = self.methods.len();
        self.methods.retain(|_, cells| {
            cells.retain(|task, _| takers[task] == everyone);
            !cells.is_empty()
        });
        self
    }
}
