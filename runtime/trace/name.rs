//! What a job, a slice or a span is called.

use std::borrow::Cow;
use std::fmt;
use std::panic::Location;

/// A name that is turned into text only when it is displayed. The default is that of a job of which nothing is known.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Name {
    text: &'static str,
    form: Form,
    owner: Owner,
    /// Where the job was made, if that was while tracing.
    pub(crate) origin: Option<&'static Location<'static>>,
}

/// Whose name the text is. This and [`Form`] are whole words, since a name is copied soon after it is written, and
/// the processor cannot forward narrow stores to a wide load.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(usize)]
enum Owner {
    /// That of the nearest named job above this one.
    #[default]
    Ancestor,
    Itself,
}

/// What a name's text is.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(usize)]
enum Form {
    #[default]
    Missing,
    Given,
    /// The type of a `#[coro]` function's body.
    Coroutine,
    /// The type of a closure, a function or a future.
    Type,
}

/// Tells names apart without reading them. No name has the default key.
pub(super) type Key = (usize, usize, usize);

impl Name {
    #[inline]
    pub(crate) fn given(text: &'static str) -> Self {
        Self { text, form: Form::Given, owner: Owner::Itself, origin: None }
    }

    /// The name of a job whose body has this type. `None` if that is one of vgjs's own, which would tell the user nothing.
    #[inline]
    pub(crate) fn of_type(type_name: &'static str, is_coroutine: bool) -> Option<Self> {
        let form = if is_coroutine { Form::Coroutine } else { Form::Type };
        (!type_name.starts_with("vgjs::")).then_some(Self { text: type_name, form, owner: Owner::Itself, origin: None })
    }

    /// What a function or a method is called, given its type's name.
    pub(crate) fn of_function(type_name: &'static str) -> Cow<'static, str> {
        match function_name(type_name) {
            (Some(owner), function) => format!("{owner}::{function}").into(),
            (None, function) => function.into(),
        }
    }

    /// The module that a type's name begins with, if it begins with one.
    pub(crate) fn module_of(type_name: &str) -> String {
        let function = function_name(type_name).1;
        let is_module = |segment: &&str| segment.starts_with(char::is_lowercase) && !segment.contains('<');
        let mut modules: Vec<_> = split_outside_brackets(type_name, "::").take_while(is_module).collect();
        modules.pop_if(|last| *last == function);
        modules.join("::")
    }

    /// That of an unnamed job which the job of this name makes.
    #[inline]
    pub(super) fn handed_down(self) -> Self {
        if self.form == Form::Type { Self::default() } else { Self { owner: Owner::Ancestor, ..self } }
    }

    /// The name that the user has `given`, if any, and otherwise this one.
    #[inline]
    pub(crate) fn unless(self, given: Option<&'static str>) -> Self {
        given.map_or(self, |text| Self { origin: self.origin, ..Self::given(text) })
    }

    #[inline]
    pub(crate) fn is_known(self) -> bool {
        self.owner == Owner::Itself || self.origin.is_some()
    }

    /// Without what does not show.
    #[inline]
    pub(crate) fn shown(self) -> Self {
        Self { origin: self.origin.filter(|_| self.owner == Owner::Ancestor), ..self }
    }

    /// Equal keys mean equal names.
    #[inline]
    pub(super) fn key(self) -> Key {
        let origin = self.shown().origin.map_or(0, |origin| std::ptr::from_ref(origin).addr());
        (self.text.as_ptr().addr(), self.text.len() << 3 | (self.form as usize) << 1 | self.owner as usize, origin)
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.form {
            Form::Missing => {}
            Form::Given => f.write_str(self.text)?,
            Form::Coroutine | Form::Type => {
                f.write_str(&Self::of_function(self.text))?;
                if self.form == Form::Type && self.text.ends_with('}') {
                    f.write_str("::{closure}")?;
                }
            }
        }
        match self.shown().origin {
            Some(origin) if self.form == Form::Missing => write!(f, "{}:{}", origin.file(), origin.line()),
            Some(origin) => write!(f, " ({}:{})", origin.file(), origin.line()),
            None => Ok(()),
        }
    }
}

/// The function that a type's name ends with, after the type whose method that is, if it is one.
fn function_name(type_name: &str) -> (Option<&str>, &str) {
    let (mut owner, mut function) = (None, None);
    for (index, segment) in split_outside_brackets(type_name, "::").enumerate() {
        let name = match segment.strip_prefix('<').and_then(|rest| rest.strip_suffix('>')) {
            Some(inside) if index == 0 || inside.starts_with("impl ") => {
                // One of `<Type as Trait>`, `<impl Type>` and `<impl Trait for Type>`.
                let own = split_outside_brackets(inside.trim_start_matches("impl "), " as ").next().unwrap_or(inside);
                function_name(split_outside_brackets(own, " for ").last().unwrap_or(own)).1
            }
            _ => {
                let segment = segment.trim_start_matches("&mut ").trim_start_matches('&');
                segment.split(|c: char| c.is_ascii() && !c.is_ascii_alphanumeric() && c != '_').next().unwrap_or("")
            }
        };
        if !name.is_empty() {
            owner = function.replace(name);
        }
    }
    (owner.filter(|owner| owner.starts_with(char::is_uppercase)), function.unwrap_or(type_name))
}

fn split_outside_brackets<'a>(text: &'a str, separator: &'static str) -> impl Iterator<Item = &'a str> {
    let mut rest = Some(text);
    std::iter::from_fn(move || {
        let (text, mut depth) = (rest.take()?, 0_usize);
        for (at, character) in text.char_indices() {
            match character {
                '<' | '(' | '[' | '{' => depth += 1,
                '>' if text[..at].ends_with('-') => {}
                '>' | ')' | ']' | '}' => depth = depth.saturating_sub(1),
                _ if depth == 0 && text[at..].starts_with(separator) => {
                    rest = Some(&text[at + separator.len()..]);
                    return Some(&text[..at]);
                }
                _ => {}
            }
        }
        Some(text)
    })
}

#[cfg(test)]
mod tests {
    use super::Name;

    #[test]
    fn a_type_name_is_cut_down_to_its_function_and_that_ones_type() {
        for (type_name, expected) in [
            ("game::physics::{{closure}}", "physics"),
            ("game::physics::{{closure}}::{{closure}}", "physics"),
            ("game::physics::{async_fn_env#0}", "physics"),
            ("<T as Tr>::f<u8>::{{closure}}", "T::f"),
            ("<&mut game::World<u8> as a::Step<b::C>>::step::{{closure}}", "World::step"),
            ("game::ai::<impl game::World>::think::{{closure}}", "World::think"),
            ("game::ai::<impl a::Think for game::World<u8>>::think::{{closure}}", "World::think"),
            ("game::World<a::B>::step_2<fn(u8) -> a::C, [a::D; 2]>::{{closure}}", "World::step_2"),
            ("spiel::größe::{{closure}}", "größe"),
            ("plain", "plain"),
            ("(a::B, a::C)", "(a::B, a::C)"),
            ("", ""),
        ] {
            assert_eq!(Name::of_type(type_name, true).unwrap().to_string(), expected);
        }
    }
}
