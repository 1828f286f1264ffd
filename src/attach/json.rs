//! Editing a JSON file by splices, each of which the opposite edit takes back exactly. A library's
//! editor would lay out anew the lists and objects that it adds to.

use std::ops::Range;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use jsonc_parser::ast::{self, Array, Object};
use jsonc_parser::common::Ranged;
use serde_json::{Value, json};

use super::file::{Change, Edit};

/// A stretch of the text, and what takes its place.
type Splice = (Range<usize>, String);

pub(super) fn read(text: &str) -> Result<Value> {
    Ok(parse(&readable(text))?.map(Value::from).unwrap_or_default())
}

pub(super) fn edit(text: &str, edits: &[&Edit]) -> Result<String> {
    let mut text = if text.trim().is_empty() { "{}\n" } else { text }.to_owned();
    for edit in edits {
        let readable = readable(&text);
        let Some(ast::Value::Object(root)) = parse(&readable)? else {
            bail!("it is not an object")
        };
        let splices = splices(&text, &root, &edit.path, &edit.change)?;
        for (stretch, new) in splices.into_iter().sorted_by_key(|(it, _)| (it.start, it.end)).rev()
        {
            text.replace_range(stretch, &new);
        }
    }
    Ok(text)
}

/// Claude Code writes half an emoji where it has cut a text, and the parser refuses that. The
/// stand-in is as long, so that every place in the text stays where it is.
fn readable(text: &str) -> String {
    String::from_utf8_lossy(&base::text::without_surrogates(text.as_bytes())).into_owned()
}

fn parse(text: &str) -> Result<Option<ast::Value<'_>>> {
    Ok(jsonc_parser::parse_to_ast(text, &Default::default(), &Default::default())?.value)
}

fn splices(text: &str, object: &Object, path: &[String], change: &Change) -> Result<Vec<Splice>> {
    let Some((key, below)) = path.split_first() else { return launch(text, object, change) };
    Ok(match (place_of(object, key), below, change) {
        (Some(at), [], Change::Set(value)) => {
            vec![(span(&object.properties[at].value), value.to_string())]
        }
        (Some(at), [], Change::Remove) => vec![removal(text, object, at)],
        (Some(at), ..) => {
            let inner = object.properties[at].value.as_object();
            splices(
                text,
                inner.with_context(|| format!("`{key}` is not an object"))?,
                below,
                change,
            )?
        }
        (None, _, Change::Set(value)) => {
            let nested = below.iter().rfold(value.clone(), |inner, key| json!({ key: inner }));
            vec![addition(text, object, key, &nested.to_string())]
        }
        (None, ..) => Vec::new(),
    })
}

/// Changes the start of a server's command line.
fn launch(text: &str, entry: &Object, change: &Change) -> Result<Vec<Splice>> {
    let field = |key| Some(&entry.properties[place_of(entry, key)?].value);
    let command = span(field("command").context("a server has no `command`")?);
    let args: Option<&Array> = field("args").and_then(ast::Value::as_array);
    match change {
        Change::Prepend(program, words) => {
            let words = words.iter().map(|word| json!(word).to_string());
            let words = words.chain([text[command.clone()].to_owned()]).join(", ");
            let args = match args.map(|list| (list.start() + 1, list.elements.first())) {
                None => addition(text, entry, "args", &format!("[{words}]")),
                Some((inside, None)) => (inside..inside, words),
                Some((_, Some(first))) => (first.start()..first.start(), words + ", "),
            };
            Ok(vec![(command, json!(program).to_string()), args])
        }
        Change::Strip(count) => {
            let words = &args.context("a server has no `args`")?.elements;
            let (own, next) = (span(&words[*count]), words.get(count + 1));
            let gone = words[0].start()..next.map_or(own.end, Ranged::start);
            Ok(vec![(command, text[own].to_owned()), (gone, String::new())])
        }
        Change::Set(_) | Change::Remove => bail!("an edit has no key"),
    }
}

/// A new last property, set off as the one before it is.
fn addition(text: &str, object: &Object, key: &str, value: &str) -> Splice {
    let property = format!("{}: {value}", json!(key));
    let Some(last) = object.properties.last() else {
        return (object.start() + 1..object.start() + 1, property);
    };
    let before = &text[..last.start()];
    let space = &before[before.trim_end().len()..];
    (last.end()..last.end(), format!(",{}{property}", if space.is_empty() { " " } else { space }))
}

fn removal(text: &str, object: &Object, at: usize) -> Splice {
    let (all, own) = (&object.properties, span(&object.properties[at]));
    let gone = match (at.checked_sub(1), all.get(at + 1)) {
        (_, Some(next)) => own.start..next.start(),
        (Some(previous), None) => all[previous].end()..own.end,
        // The client has laid it out on lines since, and would write an empty one as `{}`.
        (None, None) if text[object.start() + 1..].starts_with(char::is_whitespace) => {
            object.start() + 1..object.end() - 1
        }
        (None, None) => own,
    };
    (gone, String::new())
}

/// Of two properties with one name, the last counts.
fn place_of(object: &Object, key: &str) -> Option<usize> {
    object.properties.iter().rposition(|property| property.name.as_str() == key)
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}
