//! What findings need to know of a client, and what they tell its user to do.

pub struct Advice {
    /// The everyday model that a dearer one is compared with. It must have a built-in price.
    pub cheaper_model: &'static str,
    /// The tokens that a new installation sends before the user's first message, in the tokenizer
    /// of its current models. Until that has been measured, no fixed prompt is called large.
    pub fresh_opening: Option<u64>,
    pub actions: Actions,
}

/// In each, `{}` is filled in. tests/peers/usage tries the settings on the real clients.
#[derive(Debug)]
pub struct Actions {
    /// Takes a model, as the next does.
    pub model: Action,
    pub subagent_model: Action,
    /// Takes a number of tokens, and in `{share}` its share of a window of 1,048,576.
    pub compact: Action,
    /// Takes `5m` or `1h`, and in `{length}` `short` or `long`. `None` if the user has no choice.
    pub lifetime: Option<Action>,
    pub idle_misses: &'static str,
    pub changed_misses: &'static str,
    pub other_misses: &'static str,
    /// Each way to cut results to 5,000 tokens, by the tools that it reaches: a name, or the start
    /// of one with a `*`.
    pub cap: &'static [(&'static str, Action)],
    pub thinking: Action,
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
        model: Action::untested("Use {} for routine work."),
        subagent_model: Action::untested("Give subagents {}."),
        compact: Action::untested("Compact a conversation when it reaches {} tokens."),
        lifetime: None,
        idle_misses: "Compact before a long break, or start a new session after one.",
        changed_misses: "Choose the model and the servers at the start of a session.",
        other_misses: "Start a new session for each task: each miss pays for the whole context again.",
        cap: &[("*", Action::untested("Limit each tool's result to 5,000 tokens."))],
        thinking: Action::untested("Ask for a low reasoning effort for routine work."),
        fixed_prompt: "Trim the instructions, skills and servers that every session starts with.",
        remove_server: "Remove the server {}",
        disable_server: &[],
        find_server: None,
        keep_sessions: "copy its sessions to another folder.",
    };
}
