//! What findings need to know of a client, and what they tell its user to do.

pub struct Advice {
    /// The everyday model, for routine work that one of its dearer siblings did. It must have a built-in price.
    pub cheaper_model: &'static str,
    /// The tokens that a new installation sends before the user's first message, in the tokenizer
    /// of its current models. Until that has been measured, no fixed prompt is called large.
    pub fresh_opening: Option<u64>,
    pub actions: Actions,
}

/// In each, `{}` is filled in. tests/peers/usage tries the settings on the real clients.
#[derive(Debug)]
pub struct Actions {
    /// The file of a project's instructions.
    pub memory_file: &'static str,
    /// Takes a model, and in `{kind}` the kind of subagent.
    pub subagent_model: Action,
    /// Takes a number of tokens, and in `{share}` its share of a window of 1,048,576.
    pub compact: Action,
    /// Takes `5m` or `1h`, and in `{length}` `short` or `long`. `None` if the user has no choice.
    pub lifetime: Option<Action>,
    pub idle_misses: &'static str,
    pub model_misses: &'static str,
    pub tool_misses: &'static str,
    /// Each way to cut results to 5,000 tokens, by the tools that it reaches: a name, or the start
    /// of one with a `*`.
    pub cap: &'static [(&'static str, Action)],
    /// Takes a hook's name.
    pub hook: Action,
    pub skill_list: &'static str,
    pub fixed_prompt: &'static str,
    /// Takes a server's name, as the next two do.
    pub remove_server: &'static str,
    /// For a server that is not in the settings, by how its name begins.
    pub disable_server: &'static [(&'static str, &'static str)],
    /// For one whose name in the settings is not known, if a wrong name would fail silently.
    pub find_server: Option<&'static str>,
    /// Follows "To keep more,", if it deletes old sessions.
    pub keep_sessions: &'static str,
}

/// An action that may be put to the test.
#[derive(Debug, Clone, Copy)]
pub struct Action {
    pub advice: &'static str,
    /// The lines that make the same change in a set-ups file.
    pub setup: Option<&'static str>,
}

impl Action {
    pub(super) const fn new(advice: &'static str, setup: &'static str) -> Self {
        Self { advice, setup: Some(setup) }
    }

    pub(super) const fn untested(advice: &'static str) -> Self {
        Self { advice, setup: None }
    }
}

impl Actions {
    /// They name no setting, and so hold for any client. Put in their place those that you know.
    pub(super) const GENERAL: Self = Self {
        memory_file: "AGENTS.md",
        subagent_model: Action::untested("Give the {kind} subagent the model {}."),
        compact: Action::untested("Compact a conversation when it reaches {} tokens."),
        lifetime: None,
        idle_misses: "Compact before a long break, or start a new session after one.",
        model_misses: "Choose the model at the start of a session, and keep it.",
        tool_misses: "Add and remove MCP servers between sessions, and not within one.",
        cap: &[("*", Action::untested("Limit each tool's result to 5,000 tokens."))],
        hook: Action::untested("Make the hook {} print only when it has news, or remove it."),
        skill_list: "Remove the skills that you do not use, or shorten their descriptions.",
        fixed_prompt: "Trim the instructions, skills and servers that every session starts with.",
        remove_server: "Remove the server {}",
        disable_server: &[],
        find_server: None,
        keep_sessions: "copy its sessions to another folder.",
    };
}
