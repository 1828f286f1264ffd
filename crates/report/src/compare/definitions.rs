//! A server's tool definitions in two folders of `calls`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};

use super::sides::Side;
use super::{growth, rise, signed};
use crate::document::{Document, Table};
use crate::figures::tokens;
use base::text::Named;

/// The tokens of each tool, in A and in B.
pub(super) struct Definitions<'a>([&'a BTreeMap<String, u64>; 2]);

impl<'a> Definitions<'a> {
    /// `None` for the folders of other commands.
    pub(super) fn of(a: &'a Side, b: &'a Side) -> Result<Option<Self>> {
        let (Some((ours, before)), Some((theirs, after))) = (&a.definitions, &b.definitions) else {
            return Ok(None);
        };
        let (ours, theirs) = (ours.name(), theirs.name());
        ensure!(
            ours == theirs,
            "the tokens were counted with {ours} and with {theirs}, so they cannot be compared"
        );
        Ok(Some(Self([before, after])))
    }

    fn totals(&self) -> [Option<f64>; 2] {
        self.0.map(|tools| Some(tools.values().sum::<u64>() as f64))
    }

    pub(super) fn regression(&self, threshold: f64) -> Option<String> {
        if self.0[1].is_empty() && !self.0[0].is_empty() {
            return Some("server: it no longer lists any tool".into());
        }
        rise("server", "tool definitions", self.totals(), threshold)
    }

    /// The total, and each tool whose definition is new, gone or of another size.
    pub(super) fn write(&self, out: &mut Document) {
        let names = BTreeSet::from_iter(self.0.iter().flat_map(|tools| tools.keys()));
        let sizes = |name: &str| self.0.map(|tools| Some(*tools.get(name)? as f64));
        let tools = names.into_iter().map(|name| (name.as_str(), sizes(name)));
        let changed = tools.filter(|(_, [before, after])| before != after);
        let lines = Vec::from_iter([("all tools", self.totals())].into_iter().chain(changed));
        let table = Table::of(&lines)
            .text("Tool", |(name, _)| name)
            .number("Tokens in A", |(_, both)| tokens(both[0]))
            .number("in B", |(_, both)| tokens(both[1]))
            .number("Change", |(_, both)| signed(growth(*both)));
        out.section("Definitions", table);
    }
}
