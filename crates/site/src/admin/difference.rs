//! How a shop's state differs from the one that a task should leave.

use std::collections::BTreeMap;

use serde::Serialize;

use super::cases::Case;
use super::data::{Data, Id};
use base::expect::{Difference, Fault};

impl Case {
    /// Empty if the task is done. The shop can neither add nor delete a record, nor edit a product.
    pub fn differences(&self, found: &Data) -> Vec<Difference> {
        let states = [&self.start, &self.end, found];
        let mut all = compare("customer", states.map(|data| &data.customers));
        all.extend(compare("order", states.map(|data| &data.orders)));
        all.extend(compare("review", states.map(|data| &data.reviews)));
        all
    }
}

fn compare<T: PartialEq + Serialize>(
    record: &str,
    [start, end, found]: [&BTreeMap<Id, T>; 3],
) -> Vec<Difference> {
    let mut differences = Vec::new();
    for &id in end.keys().filter(|id| end[id] != found[id]) {
        let [start, end, found] = [start, end, found].map(|table| serde_json::json!(table[&id]));
        let fields = end.as_object().into_iter().flatten();
        for (field, expected) in fields.filter(|(field, expected)| found[field] != **expected) {
            differences.push(Difference {
                fault: if start[field] == *expected { Fault::Collateral } else { Fault::Missing },
                record: record.to_owned(),
                id,
                field: field.clone(),
                expected: expected.clone(),
                found: found[field].clone(),
            });
        }
    }
    differences
}
