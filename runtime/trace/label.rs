//! What a slice or span is called.

use std::fmt;
use std::panic::Location;

/// All that the runtime knows about a job's identity.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    /// From `with_name`.
    pub name: Option<&'static str>,
    /// Where the job was made.
    pub origin: Option<&'static Location<'static>>,
    /// The type of its body.
    pub type_name: &'static str,
    /// From `with_id`.
    pub id: Option<u64>,
}

impl Label {
    #[inline]
    pub(super) fn best_name(&self) -> Name {
        match (self.name, self.origin) {
            (Some(name), _) => Name::Given(name),
            (None, Some(origin)) => Name::Origin(origin),
            (None, None) => Name::Type(self.type_name),
        }
    }
}

/// A name that is turned into text only when it is displayed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Name {
    Given(&'static str),
    Origin(&'static Location<'static>),
    Type(&'static str),
}

/// A name's address, then its length and variant. No name has the default key.
pub(super) type Key = (usize, usize);

impl Name {
    /// Identifies the name without reading it. Equal keys mean equal names.
    #[inline]
    pub(super) fn key(self) -> Key {
        match self {
            Name::Given(text) => (text.as_ptr().addr(), text.len() << 2),
            Name::Type(text) => (text.as_ptr().addr(), text.len() << 2 | 1),
            Name::Origin(origin) => (std::ptr::from_ref(origin).addr(), 2),
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Name::Given(name) => f.write_str(name),
            Name::Origin(origin) => write!(f, "{}:{}", origin.file(), origin.line()),
            Name::Type(type_name) => f.write_str(function_name(type_name)),
        }
    }
}

/// The last identifier of a type's name that is outside all brackets.
pub(crate) fn function_name(type_name: &str) -> &str {
    let mut found = type_name;
    let mut depth = 0_usize;
    let is_delimiter = |c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_';
    let mut previous = "";
    for piece in type_name.split_inclusive(is_delimiter) {
        let word = piece.trim_end_matches(is_delimiter);
        if depth == 0 && !word.is_empty() {
            found = word;
        }
        match &piece[word.len()..] {
            "<" | "(" | "[" | "{" => depth += 1,
            ">" if previous.ends_with('-') => {}
            ">" | ")" | "]" | "}" => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = piece;
    }
    found
}

#[cfg(test)]
mod tests {
    use super::function_name;

    #[test]
    fn a_type_name_is_cut_down_to_its_function() {
        for (type_name, expected) in [
            ("game::physics::{{closure}}", "physics"),
            ("game::physics::{{closure}}::{{closure}}", "physics"),
            ("game::physics::{async_fn_env#0}", "physics"),
            ("<T as Tr>::f<u8>::{{closure}}", "f"),
            ("game::World<a::B>::step_2<fn(u8) -> a::C, [a::D; 2]>::{{closure}}", "step_2"),
            ("spiel::größe::{{closure}}", "größe"),
            ("plain", "plain"),
            ("(a::B, a::C)", "(a::B, a::C)"),
            ("", ""),
        ] {
            assert_eq!(function_name(type_name), expected);
        }
    }
}
