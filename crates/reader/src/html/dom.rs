//! Building a tree from markup that may be hostile. The HTML algorithm is quadratic in the depth of
//! nesting and in a tag's attributes, so it is fed a little at a time and stopped at a limit.

use std::cell::Cell;
use std::time::{Duration, Instant};

use dom_query::{Document, NodeId, Tree, TreeNode};
use html5ever::ParseOpts;
use html5ever::tendril::TendrilSink;
use html5ever::tree_builder::{Tracer, TreeBuilderOpts};
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};

const MOST_OPEN: usize = 1024;
const MOST_ATTRIBUTES: usize = 1024;
const MOST_NODES: usize = 1_000_000;
const MOST_OPEN_ATTRIBUTES: usize = 8192;
const MOST_COPIED: usize = 10_000_000;
/// For whatever slow markup the other limits miss.
const MOST_TIME: Duration = Duration::from_secs(10);
const CHUNK_BYTES: usize = 4096;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum TooComplex {
    #[error("the page's markup is nested more than {MOST_OPEN} deep")]
    Depth,
    #[error("the page has a tag with more than {MOST_ATTRIBUTES} attributes")]
    Attributes,
    #[error("the page's markup has too many elements or attributes to read")]
    Size,
    #[error("the page's markup takes more than {} s to parse", MOST_TIME.as_secs())]
    Time,
}

/// Parses a page as a browser without scripts would.
pub fn parse(source: &str) -> Result<Document, TooComplex> {
    if has_overlong_tag(source) {
        return Err(TooComplex::Attributes);
    }
    let started = Instant::now();
    let tree_builder = TreeBuilderOpts { scripting_enabled: false, ..Default::default() };
    let options = ParseOpts { tree_builder, ..Default::default() };
    let mut parser = html5ever::parse_document(Document::default(), options);
    let (mut rest, mut nodes, mut copied) = (source, 0, 0);
    while !rest.is_empty() {
        let chunk;
        (chunk, rest) = rest.split_at(rest.floor_char_boundary(CHUNK_BYTES));
        parser.process(chunk.into());
        let builder = &parser.tokenizer.sink;
        let open =
            OpenElements { tree: &builder.sink.tree, elements: 0.into(), attributes: 0.into() };
        builder.trace_handles(&open);
        builder.sink.errors.borrow_mut().clear();
        let (elements, attributes) = (open.elements.get(), open.attributes.get());
        // An unclosed element is copied into each later paragraph, attributes and all.
        let added = open.tree.len() - std::mem::replace(&mut nodes, open.tree.len());
        copied += added * attributes / elements.max(1);
        if elements > MOST_OPEN {
            return Err(TooComplex::Depth);
        } else if nodes > MOST_NODES || copied > MOST_COPIED || attributes > MOST_OPEN_ATTRIBUTES {
            return Err(TooComplex::Size);
        } else if started.elapsed() > MOST_TIME {
            return Err(TooComplex::Time);
        }
    }
    Ok(parser.finish())
}

/// Counts what the parser holds open.
struct OpenElements<'a> {
    tree: &'a Tree,
    elements: Cell<usize>,
    attributes: Cell<usize>,
}

impl Tracer for OpenElements<'_> {
    type Handle = NodeId;

    fn trace_handle(&self, id: &NodeId) {
        let own = |node: &TreeNode| node.as_element().map_or(0, |element| element.attrs.len());
        self.elements.update(|count| count + 1);
        self.attributes.update(|count| count + self.tree.query_node_or(id, 0, own));
    }
}

fn has_overlong_tag(source: &str) -> bool {
    let mut attributes = 0;
    let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
        match event {
            CallbackEvent::AttributeName { .. } => attributes += 1,
            CallbackEvent::CloseStartTag { .. } | CallbackEvent::EndTag { .. } => attributes = 0,
            _ => {}
        }
        (attributes > MOST_ATTRIBUTES).then_some(())
    });
    emitter.naively_switch_states(true);
    Tokenizer::new_with_emitter(source, emitter).next().is_some()
}
