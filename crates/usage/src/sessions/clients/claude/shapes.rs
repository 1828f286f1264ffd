//! The rows in which recent versions write the system prompt and the tools, as they were sent.

use std::collections::BTreeMap;

use super::rows::Shape;
use super::{TranscriptReader, size};
use crate::sessions::{AdditionKind, Definitions, MissCause, Size, TextSize, server_of};

/// What a thread's shapes have held so far.
#[derive(Debug, Default)]
pub(super) struct Shapes {
    /// The size of each server's definitions; the system prompt has no server.
    sizes: BTreeMap<Option<String>, TextSize>,
    /// The last one.
    last: Definitions,
    /// How that differs from the one before, until a request is sent with it.
    pub changed: Option<MissCause>,
}

impl TranscriptReader {
    /// Adds what a shape holds beyond those before it.
    pub(super) fn shape(&mut self, shape: &Shape) {
        let system = size(shape.system);
        let mut sizes = BTreeMap::from([(None, system)]);
        let mut sent = Definitions { system: system.weight(), tools: BTreeMap::new() };
        for tool in shape.tools.iter().filter(|tool| !tool.defer_loading) {
            let name = Size::of_text(tool.name.as_bytes());
            let whole = name + size(tool.description) + size(tool.input_schema);
            *sizes.entry(server_of(tool.name)).or_default() += whole;
            sent.tools.insert(tool.name.to_owned(), whole.weight());
        }
        let known = self.session.definitions.entry(self.thread.clone()).or_default();
        known.system = sent.system;
        known.tools.extend(sent.tools.clone());

        // A fork copies its parent's requests without their shape, so the first one holds for them.
        let is_first = !self.shapes.contains_key(&self.thread);
        let shapes = self.shapes.entry(self.thread.clone()).or_default();
        let last = std::mem::replace(&mut shapes.last, sent);
        if !is_first && last.tools != shapes.last.tools {
            shapes.changed = Some(MissCause::Tools);
        } else if !is_first && last.system != shapes.last.system {
            shapes.changed = Some(MissCause::System);
        }
        let growth = |(server, Size { text, .. }): (Option<&str>, Size)| {
            let server = server.map(str::to_owned);
            let before = shapes.sizes.insert(server.clone(), text).unwrap_or_default();
            let grown = Size { text: text.zip(before, u64::saturating_sub), ..Size::default() };
            let source =
                server.map_or(AdditionKind::System, |server| AdditionKind::Definitions { server });
            (grown.weight() > 0).then(|| source.sized(grown))
        };
        let grown = Vec::from_iter(sizes.into_iter().filter_map(growth));
        let mut requests = self.session.requests.iter_mut();
        if is_first && let Some(first) = requests.find(|it| it.thread == self.thread) {
            first.added.extend(grown);
        } else {
            self.pending().extend(grown);
        }
    }
}
