//! Searching, placing and printing tokens.

use proc_macro2::{Span, TokenStream, TokenTree};

/// Whether `test` holds for any token, at any depth.
pub fn any(tokens: TokenStream, test: &impl Fn(&TokenTree) -> bool) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => any(group.stream(), test),
        token => test(&token),
    })
}

pub fn contains_await(tokens: TokenStream) -> bool {
    any(tokens, &|token| matches!(token, TokenTree::Ident(word) if word == "await"))
}

/// A span that errors show at `place`, but that lints know as a macro's, and so leave alone.
pub fn generated_at(place: Span) -> Span {
    Span::call_site().located_at(place)
}

/// The spans of the first and the last token. Stable Rust cannot join them into one.
pub fn ends(tokens: TokenStream) -> (Span, Span) {
    let mut spans = tokens.into_iter().map(|token| token.span());
    let first = spans.next().unwrap_or_else(Span::call_site);
    (first, spans.last().unwrap_or(first))
}

/// The tokens on one line, spaced as the user wrote them if they stand in the source text of `around`.
pub fn as_written(tokens: &TokenStream, around: Span) -> String {
    let printed = tokens.to_string();
    let source = around.source_text().unwrap_or_default();
    let text = find_ignoring_spaces(&source, &printed).unwrap_or(&printed);
    text.lines().map(str::trim).collect::<Vec<_>>().join(" ")
}

fn find_ignoring_spaces<'a>(source: &'a str, wanted: &str) -> Option<&'a str> {
    let wanted: Vec<char> = wanted.chars().filter(|c| !c.is_whitespace()).collect();
    let visible: Vec<(usize, char)> = source.char_indices().filter(|(_, c)| !c.is_whitespace()).collect();
    let found = visible.windows(wanted.len().max(1)).find(|window| window.iter().map(|(_, c)| c).eq(&wanted))?;
    let (&(start, _), &(end, last)) = (found.first()?, found.last()?);
    Some(&source[start..end + last.len_utf8()])
}
