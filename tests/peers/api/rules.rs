//! What the real APIs refuse with a 400, as far as their documentation, their SDKs and public
//! reports of their errors tell. Each message has the words that a client could know it by.

use base64::prelude::{BASE64_STANDARD, Engine};
use regex::regex;
use serde_json::Value;

use super::{list, text};

type Checked = Result<(), String>;

fn refuse_if(is_broken: bool, message: impl ToString) -> Checked {
    if is_broken { Err(message.to_string()) } else { Ok(()) }
}

pub(super) fn messages(body: &Value) -> Checked {
    let messages = list(&body["messages"]);
    let outer = Vec::from_iter(messages.iter().flat_map(|message| list(&message["content"])));
    let results = || outer.iter().filter(|block| block["type"] == "tool_result");
    // In the order of the prompt.
    let mut blocks = Vec::from_iter(list(&body["tools"]).iter().chain(list(&body["system"])));
    blocks.extend(outer.iter().flat_map(|block| list(&block["content"]).iter().chain([*block])));

    settings(body)?;
    for result in results().filter(|result| result["is_error"] == true) {
        let is_text = list(&result["content"]).iter().all(|block| block["type"] == "text");
        refuse_if(!is_text, "all content must be type `text` if `is_error` is true")?;
        refuse_if(
            text(&result["content"]).is_empty(),
            "content cannot be empty if `is_error` is true",
        )?;
    }
    let is_blank = |block: &&Value| block["type"] == "text" && text(block).trim().is_empty();
    refuse_if(blocks.iter().any(is_blank), "text content blocks must be non-empty")?;
    let ids =
        |kind, field| outer.iter().filter(move |it| it["type"] == kind).map(move |it| &it[field]);
    pair(ids("tool_use", "id"), ids("tool_result", "tool_use_id"))?;
    tool_names(list(&body["tools"]))?;
    cache_marks(&blocks)?;
    images(&blocks, &text(&body["model"]))
}

/// The settings that newer models no longer take. See each model's migration guide.
fn settings(body: &Value) -> Checked {
    let name = text(&body["model"]);
    let Some(found) = regex!(r"claude-([a-z]+)-(\d)(?:-(\d)\b)?").captures(&name) else {
        return Ok(());
    };
    let number = |group| found.get(group).map_or(0, |digit| digit.as_str().parse().unwrap());
    let (family, version) = (&found[1], (number(2), number(3)));
    let is_since = |sonnet_or_opus: (u8, u8), fable: (u8, u8)| match family {
        "sonnet" | "opus" => version >= sonnet_or_opus,
        "fable" | "mythos" => version >= fable,
        _ => false,
    };
    let thinking = body["thinking"]["type"].as_str().unwrap_or_default();
    let is_forced = ["any", "tool"].iter().any(|kind| body["tool_choice"]["type"] == *kind);
    refuse_if(
        is_forced && (is_since((5, 5), (5, 1)) || thinking == "enabled"),
        r#"tool_choice: type "tool" and "any" are not supported for this model."#,
    )?;
    let samples = body["temperature"].as_f64().is_some_and(|it| it != 1.0)
        || body["top_p"].is_number()
        || body["top_k"].is_number();
    refuse_if(samples && version >= (4, 7), "`temperature` is deprecated for this model")?;
    let is_unsupported = match thinking {
        "enabled" => version >= (4, 7),
        "disabled" => is_since((5, 5), (5, 0)),
        "adaptive" => version < (4, 6),
        _ => false,
    };
    refuse_if(
        is_unsupported,
        format!("\"thinking.type.{thinking}\" is not supported for this model."),
    )?;
    let is_prefilled =
        list(&body["messages"]).last().is_some_and(|last| last["role"] == "assistant");
    refuse_if(
        is_prefilled && version >= (4, 6),
        "This model does not support assistant message prefill.",
    )
}

fn cache_marks(blocks: &[&Value]) -> Checked {
    let marked = Vec::from_iter(blocks.iter().filter(|block| block["cache_control"].is_object()));
    refuse_if(marked.len() > 4, "A maximum of 4 blocks with cache_control may be provided.")?;
    refuse_if(
        marked.iter().any(|it| it["type"] == "thinking"),
        "cache_control cannot be set for thinking blocks",
    )?;
    let is_ordered = marked.is_sorted_by_key(|block| block["cache_control"]["ttl"] != "1h");
    refuse_if(!is_ordered, "a ttl='1h' cache_control block must not come after a ttl='5m' one")
}

fn images(blocks: &[&Value], model: &str) -> Checked {
    let images = blocks.iter().filter(|block| block["type"] == "image");
    let images = Vec::from_iter(images.filter_map(|image| image["source"]["data"].as_str()));
    // The models with a context of 200,000 tokens.
    let most = if regex!("-4-[0-5]").is_match(model) { 100 } else { 600 };
    refuse_if(images.len() > most, "too much media")?;
    let (longest, whose) =
        if images.len() > 20 { (2000, " for many-image requests") } else { (8000, "") };
    images.iter().try_for_each(|data| {
        refuse_if(data.len() > 10 << 20, "image exceeds 10 MB maximum")?;
        let bytes = BASE64_STANDARD.decode(data).unwrap_or_default();
        let size = imagesize::blob_size(&bytes).map_err(|_| "Could not process image")?;
        let message = format!("image dimensions exceed max allowed size{whose}: {longest} pixels");
        refuse_if(size.width.max(size.height) > longest, message)
    })
}

pub(super) fn responses(body: &Value) -> Checked {
    let ids = |kinds: [&'static str; 2]| {
        let items = list(&body["input"]).iter();
        items
            .filter(move |item| kinds.iter().any(|kind| item["type"] == *kind))
            .map(|it| &it["call_id"])
    };
    let outputs = ["function_call_output", "custom_tool_call_output"];
    pair(ids(["function_call", "custom_tool_call"]), ids(outputs))?;
    tool_names(list(&body["tools"]))
}

pub(super) fn contents(body: &Value) -> Checked {
    let names = |kind: &'static str| {
        let parts = list(&body["contents"]).iter().flat_map(|content| list(&content["parts"]));
        parts.filter_map(move |part| part.get(kind)?.get("name"))
    };
    pair(names("functionCall"), names("functionResponse"))
}

fn pair<'a>(
    calls: impl Iterator<Item = &'a Value>,
    results: impl Iterator<Item = &'a Value>,
) -> Checked {
    let [calls, results] = [Vec::from_iter(calls), Vec::from_iter(results)];
    refuse_if(calls.iter().any(|id| !results.contains(id)), "No tool output found for a call.")?;
    refuse_if(results.iter().any(|id| !calls.contains(id)), "No tool call found for an output.")
}

fn tool_names(tools: &[Value]) -> Checked {
    let mut names = tools.iter().filter_map(|tool| tool["name"].as_str());
    let is_valid = names.all(|name| regex!("^[a-zA-Z0-9_-]{1,128}$").is_match(name));
    refuse_if(!is_valid, "tools.name: string does not match pattern")
}

#[test]
fn each_rule_refuses_a_request_that_breaks_it() {
    use serde_json::json;

    let png = |side: u32| {
        let bytes = [
            b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
            &side.to_be_bytes()[..],
            &[0, 0, 0, 1, 8, 2, 0, 0, 0],
        ];
        json!({"type": "image", "source": {"data": BASE64_STANDARD.encode(bytes.concat())}})
    };
    let marked = |ttl| json!({"type": "text", "text": "a", "cache_control": {"ttl": ttl}});
    let user = |content: Value| json!({"messages": [{"role": "user", "content": content}]});
    let forced = |model| json!({"model": model, "tool_choice": {"type": "tool"}});
    for (body, words) in [
        (forced("claude-sonnet-5-6"), "tool_choice"),
        (json!({"model": "claude-opus-4-7", "temperature": 0}), "temperature"),
        (json!({"model": "claude-fable-5", "thinking": {"type": "disabled"}}), "thinking"),
        (json!({"model": "claude-opus-5", "messages": [{"role": "assistant"}]}), "prefill"),
        (
            user(json!([{"type": "tool_result", "is_error": true, "content": [png(9)]}])),
            "must be type",
        ),
        (user(json!([{"type": "tool_result", "tool_use_id": "a"}])), "No tool call"),
        (user(json!([{"type": "text", "text": " "}])), "non-empty"),
        (user(json!(vec![marked("5m"); 5])), "maximum of 4"),
        (user(json!([marked("5m"), marked("1h")])), "must not come after"),
        (user(json!([png(8001)])), "8000 pixels"),
        (user(json!(vec![png(2001); 21])), "many-image"),
    ] {
        assert!(messages(&body).is_err_and(|refusal| refusal.contains(words)), "{words}");
    }
    assert_eq!(
        [forced("claude-sonnet-5"), user(json!([png(8000)]))].map(|it| messages(&it)),
        [Ok(()), Ok(())]
    );
    assert!(responses(&json!({"input": [{"type": "function_call", "call_id": "a"}]})).is_err());
    assert!(
        contents(&json!({"contents": [{"parts": [{"functionCall": {"name": "a"}}]}]})).is_err()
    );
}
