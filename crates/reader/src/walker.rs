//! The walk through a tree that writes its text down as blocks.

use dom_query::{Document, Element, NodeData, NodeRef, local_name};

use super::block::{BlockKind, Link, PageBlock};
use super::cues;
use super::element::{Role, attribute, is_permalink, numeric, refresh, role};
use super::layout::{Container, Layout};
use super::lines::{LineRules, Lines, is_listing, stands_alone};
use super::marks::Marks;
use super::table::TableLayout;

/// Indentation stops at this depth of lists or quotations.
const MOST_INDENT: usize = 6;
/// A longer text describes a picture.
const ICON_LABEL: usize = 16;

/// What is inherited from the open elements.
#[derive(Clone, Copy, Default)]
struct Context {
    container: usize,
    kind: BlockKind,
    lists: usize,
    quotes: usize,
    in_code: bool,
    lines: Lines,
    /// The container of the innermost table.
    table: usize,
}

struct OpenElement {
    role: Role,
    context: Context,
    /// In an ordered list, the next item's number and the step to the one after.
    number: Option<(i64, i64)>,
    closing: &'static str,
    /// How long the block's text was when it opened.
    opened_at: usize,
}

#[derive(Default)]
struct OpenLink {
    href: String,
    /// What stands for it if it has no text.
    label: String,
    has_text: bool,
    /// How many bytes of the waiting marks were opened outside it.
    outer_marks: usize,
}

#[derive(Default)]
struct Walker {
    layout: Layout,
    open: Vec<OpenElement>,
    block: PageBlock,
    /// The innermost container that holds all of `block` so far.
    home: usize,
    bullet: Option<String>,
    link: Option<OpenLink>,
    /// What goes between the text so far and any more.
    gap: String,
    /// Whether an inline element has just ended. Style sheets usually set two of them apart.
    after_inline: bool,
    /// Whether an element that is a line of code has just ended. A newline after it is no blank line.
    after_line: bool,
    /// The marks that open the next text.
    opening: String,
    grid: TableLayout,
    line_rules: LineRules,
}

pub(super) fn walk(document: &Document) -> Layout {
    let mut walker = Walker::default();
    walker.layout.containers.push(Container::default());
    // `None` closes an element. No recursion, so no depth can overflow the stack.
    let mut pending = vec![document.root().first_child()];
    while let Some(step) = pending.pop() {
        let Some(node) = step else {
            walker.close();
            continue;
        };
        pending.extend(node.next_sibling().map(Some));
        node.query(|inner| match &inner.data {
            NodeData::Text { contents } => walker.write(contents),
            NodeData::Element(element) if walker.enter(&node, element) => {
                let parent = element.template_contents.and_then(|id| node.tree.get(&id));
                pending.push(None);
                pending.extend(parent.unwrap_or(node).first_child().map(Some));
            }
            _ => {}
        });
    }
    walker.flush();
    walker.layout.containers[0].blocks.end = walker.layout.blocks.len();
    walker.layout
}

impl Walker {
    fn context(&self) -> Context {
        self.open.last().map(|open| open.context).unwrap_or_default()
    }

    /// Opens an element, unless there is nothing to read in it.
    fn enter(&mut self, node: &NodeRef, element: &Element) -> bool {
        let (tag, mut context) = (&*element.name.local, self.context());
        self.note(node, element);
        self.after_line = false;
        let role = match role(element) {
            Role::Unseen => return false,
            Role::Link
                if is_permalink(node, element, matches!(context.kind, BlockKind::Heading(_))) =>
            {
                self.note_anchor(element);
                return false;
            }
            Role::Inline if context.kind == BlockKind::Text && is_listing(node, tag) => {
                Role::PageBlock
            }
            Role::Inline if stands_alone(element, context.in_code) => Role::Break,
            Role::Cell if context.kind != BlockKind::Row => Role::PageBlock,
            Role::PageBlock if matches!(context.kind, BlockKind::Row | BlockKind::Code) => {
                Role::Break
            }
            role => role,
        };
        let mut number = None;
        match role {
            Role::PageBlock => number = self.enter_block(node, element, &mut context),
            Role::Break => self.line_break(tag == "br"),
            Role::Cell => {
                self.gap.truncate(self.gap.trim_end().len());
                let spans = [local_name!("colspan"), local_name!("rowspan")];
                let borders =
                    self.grid.place(spans.map(|name| numeric(element, name).unwrap_or(1)));
                self.gap += &" |".repeat(borders);
                self.gap.push(' ');
            }
            Role::Inline | Role::Link if self.after_inline && !context.in_code => self.space(),
            _ => {}
        }
        if role == Role::Link {
            let href = attribute(element, local_name!("href")).unwrap_or_default().trim();
            let label = attribute(element, local_name!("aria-label"));
            let label = label.or(attribute(element, local_name!("title"))).unwrap_or_default();
            let (href, label, outer_marks) = (href.into(), label.into(), self.opening.len());
            self.link = Some(OpenLink { href, label, has_text: false, outer_marks });
        }
        self.note_anchor(element);
        let next = self.layout.blocks.len();
        let first_name = self.layout.names.len();
        let (cues, shape) = cues::of_element(element, &mut self.layout.names);
        let start = next + usize::from(!self.block.text.is_empty());
        let container = Container {
            parent: context.container,
            blocks: start..start,
            opened_in: next,
            names: first_name..self.layout.names.len(),
            cues,
            shape,
            ..Container::default()
        };
        context.lines = self.line_rules.of(element).unwrap_or(context.lines);
        context.container = self.layout.containers.len();
        context.in_code |= matches!(tag, "pre" | "code" | "math");
        self.layout.containers.push(container);
        let Marks { operator, around: [opening, closing] } =
            Marks::of(node, element, &self.block.text);
        if operator == "." {
            self.gap.clear();
        }
        self.opening.extend([operator, opening]);
        let opened_at = self.block.text.len();
        self.open.push(OpenElement { role, context, number, closing, opened_at });
        true
    }

    fn note_anchor(&mut self, element: &Element) {
        let name = attribute(element, local_name!("name")).filter(|_| &*element.name.local == "a");
        if let Some(id) = attribute(element, local_name!("id")).or(name) {
            self.layout.anchors.entry(id.to_owned()).or_insert(self.layout.blocks.len());
        }
    }

    /// Begins a new block. For a numbered list, gives its first number and its step.
    fn enter_block(
        &mut self,
        node: &NodeRef,
        element: &Element,
        context: &mut Context,
    ) -> Option<(i64, i64)> {
        self.flush();
        match element.name.local.as_bytes() {
            [b'h', level @ b'1'..=b'6'] => context.kind = BlockKind::Heading(level - b'0'),
            b"pre" | b"code" | b"xmp" | b"listing" | b"plaintext" => context.kind = BlockKind::Code,
            b"table" => {
                self.grid = TableLayout::default();
                context.table = self.layout.containers.len();
            }
            b"tr" if self.grid.begin_row(node) => context.kind = BlockKind::Row,
            b"blockquote" => context.quotes += 1,
            b"ul" => context.lists += 1,
            b"ol" => {
                context.lists += 1;
                let (first, step) = match attribute(element, local_name!("reversed")) {
                    Some(_) => (node.element_children().len() as i64, -1),
                    None => (1, 1),
                };
                return Some((numeric(element, local_name!("start")).unwrap_or(first), step));
            }
            b"li" => self.bullet = Some(self.next_bullet(element)),
            _ => {}
        }
        None
    }

    /// Takes what an element says of the page, or of the link around it.
    fn note(&mut self, node: &NodeRef, element: &Element) {
        self.layout.metadata.note(node, element);
        let holder = self.context().container;
        let holder = &mut self.layout.containers[holder];
        match &*element.name.local {
            "style" => self.line_rules.add(&node.text()),
            "input" => holder.fields = holder.fields.saturating_add(1),
            "meta" if let Some(href) = refresh(element) => self.signpost("Redirect", href),
            "frame" if let Some(href) = attribute(element, local_name!("src")) => {
                self.signpost(attribute(element, local_name!("name")).unwrap_or("Frame"), href);
            }
            "img" => {
                holder.pictures = holder.pictures.saturating_add(1);
                let alt = attribute(element, local_name!("alt")).unwrap_or_default();
                let in_row = self.context().kind == BlockKind::Row;
                match &mut self.link {
                    Some(OpenLink { label, .. }) if label.is_empty() => *label = alt.to_owned(),
                    // A tick or a cross may be all that a cell says.
                    None if in_row && alt.len() <= ICON_LABEL => self.write(&format!(" {alt} ")),
                    _ => {}
                }
            }
            _ => {}
        }
    }

    /// A link to what a browser would load by itself.
    fn signpost(&mut self, text: &str, href: &str) {
        self.flush();
        let outer = self.link.replace(OpenLink { href: href.to_owned(), ..OpenLink::default() });
        self.write(text);
        self.flush();
        self.link = outer;
    }

    fn close(&mut self) {
        let Some(&OpenElement { role, context, closing, opened_at, .. }) = self.open.last() else {
            return;
        };
        let has_text = self.block.text.len() > opened_at;
        if !closing.is_empty() && std::mem::take(&mut self.opening).is_empty() {
            self.block.text += if self.block.text.is_empty() { "" } else { closing };
            if self.link.as_ref().is_some_and(|link| link.has_text)
                && let Some(link) = self.block.links.last_mut()
            {
                link.span.end = self.block.text.len();
            }
        }
        match role {
            Role::PageBlock => {
                self.flush();
                if self.layout.containers[context.container].cues.is_item() {
                    self.bullet = None;
                }
            }
            Role::Link => {
                // An icon or a picture that stands alone is known by its label.
                if let Some(OpenLink { label, has_text: false, .. }) = &self.link
                    && self.block.text.is_empty()
                {
                    let label = label.clone();
                    self.layout.containers[context.container].cues.mark_label();
                    self.write(&label);
                    if !matches!(context.kind, BlockKind::Row | BlockKind::Code) {
                        self.flush();
                    }
                }
                self.link = None;
            }
            Role::Break => self.line_break(false),
            _ => {}
        }
        self.after_inline = matches!(role, Role::Inline | Role::Link);
        self.after_line = role == Role::Break && has_text;
        let blocks = &mut self.layout.containers[context.container].blocks;
        blocks.end = self.layout.blocks.len();
        blocks.start = blocks.start.min(blocks.end);
        self.open.pop();
    }

    fn next_bullet(&mut self, item: &Element) -> String {
        let Some((next, step)) = self.open.last_mut().and_then(|list| list.number.as_mut()) else {
            return "- ".into();
        };
        let number = numeric(item, local_name!("value")).unwrap_or(*next);
        *next = number.saturating_add(*step);
        format!("{number}. ")
    }

    fn space(&mut self) {
        if self.gap.is_empty() && self.block.text.ends_with(char::is_alphanumeric) {
            self.gap.push(' ');
        }
    }

    fn line_break(&mut self, explicit: bool) {
        match self.context().kind {
            BlockKind::Code if explicit || !self.block.text.ends_with('\n') => self.write("\n"),
            BlockKind::Code => {}
            BlockKind::Row | BlockKind::Heading(_) => self.write(" "),
            _ if explicit && self.gap == "\n" => self.flush(),
            _ => self.gap = "\n".into(),
        }
    }

    fn write(&mut self, text: &str) {
        if self.context().kind == BlockKind::Code {
            let after_line = std::mem::take(&mut self.after_line);
            let rest = text.trim_start_matches(' ').strip_prefix('\n').filter(|_| after_line);
            return self.append(rest.unwrap_or(text));
        }
        let Context { kind, lines, .. } = self.context();
        if lines == Lines::Flowing || !matches!(kind, BlockKind::Text) {
            return self.write_words(text);
        }
        for (index, line) in text.split('\n').enumerate() {
            if index > 0 {
                self.line_break(true);
            }
            if index > 0 && lines == Lines::Indented && !line.trim().is_empty() {
                self.gap += &line[..line.len() - line.trim_start().len()];
            }
            self.write_words(line);
        }
    }

    fn write_words(&mut self, text: &str) {
        for (index, word) in text.split(char::is_whitespace).enumerate() {
            if index > 0 && self.gap.is_empty() {
                self.gap.push(' ');
            }
            self.append(word.trim_matches(['\u{200b}', '\u{feff}']));
        }
    }

    fn append(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        let (context, block) = (self.context(), &mut self.block);
        let gap_start = block.text.len();
        if block.text.is_empty() {
            (block.kind, self.home) = (context.kind, context.container);
            block.cells.table = context.table;
            block.prefix = "> ".repeat(context.quotes.min(MOST_INDENT));
            if let (Some(bullet), BlockKind::Text) = (self.bullet.take(), context.kind) {
                block.kind = BlockKind::Item;
                block.prefix += &"  ".repeat(context.lists.clamp(1, MOST_INDENT) - 1);
                block.prefix += &bullet;
            }
            // Empty cells at the start of a row keep the others in their columns.
            block.text += self.gap.trim_start();
        } else {
            block.text += &self.gap;
            // Containers are numbered as they open, so the older of the open ones hold the old home.
            let older = self.open.partition_point(|open| open.context.container <= self.home);
            self.home = self.open[..older].last().map_or(0, |open| open.context.container);
        }
        self.gap.clear();
        self.after_inline = false;
        let bars = block.text[gap_start..].match_indices('|');
        block.cells.bars.extend(bars.map(|(at, _)| gap_start + at));
        let (start, opening) = (block.text.len(), std::mem::take(&mut self.opening));
        block.text.extend([&opening, text]);
        if let Some(OpenLink { href, has_text, outer_marks, .. }) = &mut self.link {
            let start = start + opening.floor_char_boundary(std::mem::take(outer_marks));
            match block.links.last_mut() {
                Some(link) if *has_text => link.span.end = block.text.len(),
                _ => block.links.push(Link { span: start..block.text.len(), href: href.clone() }),
            }
            *has_text = true;
        }
    }

    fn flush(&mut self) {
        let block = std::mem::take(&mut self.block);
        self.opening.clear();
        self.gap.clear();
        if block.text.trim().is_empty() {
            return;
        }
        self.layout.blocks.push(block);
        self.layout.homes.push(self.home);
        // An inline element that held the whole block has closed before it.
        let (count, mut at) = (self.layout.blocks.len(), self.home);
        while at > self.context().container {
            self.layout.containers[at].blocks.end = count;
            at = self.layout.containers[at].parent;
        }
    }
}
