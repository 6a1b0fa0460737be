//! The macros of std in whose arguments `.await` may take borrowing children.
//!
//! Each evaluates its arguments where it is called. The rewritten call names std's macro by its full path, since the
//! user's scope may give the short name to a macro that does not.

use proc_macro2::{Group, Ident, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Expr, Macro, MacroDelimiter, Pat, Path, Result, Token};

use crate::tokens::{self, generated_at};

/// Rewrites the awaits in one argument.
type Visit<'a> = &'a mut dyn FnMut(&mut Expr);

/// The call with `visit` applied to each argument, or `None` if it is not a well-formed call of one of these macros.
pub fn rewrite(call: &Macro, visit: Visit) -> Option<TokenStream> {
    let name = name_in_std(&call.path)?;
    let source = call.delimiter.span().join();
    let input = call.tokens.clone();
    let arguments = match name.to_string().as_str() {
        "assert_eq" | "assert_ne" | "debug_assert_eq" | "debug_assert_ne" | "eprint" | "eprintln" | "format"
        | "format_args" | "panic" | "print" | "println" | "todo" | "unimplemented" | "unreachable" | "write"
        | "writeln" => (|input: ParseStream| list(input, visit)).parse2(input),
        "assert" | "debug_assert" => (|input: ParseStream| assertion(input, source, visit)).parse2(input),
        "matches" => (|input: ParseStream| matches(input, visit)).parse2(input),
        "vec" => (|input: ParseStream| vector(input, visit)).parse2(input),
        "dbg" => return (|input: ParseStream| dbg(input, name.span(), source, visit)).parse2(input).ok(),
        _ => return None,
    };
    let delimiter = match call.delimiter {
        MacroDelimiter::Paren(_) => proc_macro2::Delimiter::Parenthesis,
        MacroDelimiter::Brace(_) => proc_macro2::Delimiter::Brace,
        MacroDelimiter::Bracket(_) => proc_macro2::Delimiter::Bracket,
    };
    let mut arguments = Group::new(delimiter, arguments.ok()?);
    // The user's spans make a panic report the user's line.
    arguments.set_span(source);
    Some(quote_spanned!(name.span()=> ::vgjs::__private::std::#name! #arguments))
}

/// The `name` in `name!`, `std::name!`, `core::name!` or `alloc::name!`.
fn name_in_std(path: &Path) -> Option<&Ident> {
    let segments: Vec<_> = path.segments.iter().map(|segment| &segment.ident).collect();
    match segments[..] {
        [name] => Some(name),
        [library, name] if library == "std" || library == "core" || library == "alloc" => Some(name),
        _ => None,
    }
}

fn argument(input: ParseStream, visit: Visit) -> Result<Expr> {
    let mut argument = input.parse()?;
    visit(&mut argument);
    Ok(argument)
}

/// `a, b, name = c`
fn list(input: ParseStream, visit: Visit) -> Result<TokenStream> {
    let mut arguments = Punctuated::<Expr, Token![,]>::parse_terminated(input)?;
    arguments.iter_mut().for_each(visit);
    Ok(arguments.into_token_stream())
}

/// `condition`, or `condition, message…`. The default message would quote the rewritten condition, so it is spelt out.
fn assertion(input: ParseStream, source: Span, visit: Visit) -> Result<TokenStream> {
    let mut condition: Expr = input.parse()?;
    let text = tokens::as_written(&condition.to_token_stream(), source);
    visit(&mut condition);
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    if input.is_empty() {
        let message = format!("assertion failed: {text}").replace('{', "{{").replace('}', "}}");
        return Ok(quote!(#condition, #message));
    }
    let message = list(input, visit)?;
    Ok(quote!(#condition, #message))
}

/// `value, pattern`, or `value, pattern if guard`
fn matches(input: ParseStream, visit: Visit) -> Result<TokenStream> {
    let value = argument(input, visit)?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let keyword: Option<Token![if]> = input.parse()?;
    let guard = keyword.map(|_| argument(input, visit)).transpose()?;
    input.parse::<Option<Token![,]>>()?;
    Ok(quote!(#value, #pattern #keyword #guard))
}

/// `a, b, c`, or `element; length`
fn vector(input: ParseStream, visit: Visit) -> Result<TokenStream> {
    let first = argument(input, visit)?;
    if input.parse::<Option<Token![;]>>()?.is_some() {
        let length = argument(input, visit)?;
        return Ok(quote!(#first; #length));
    }
    if !input.is_empty() {
        input.parse::<Token![,]>()?;
    }
    let rest = list(input, visit)?;
    Ok(quote!(#first, #rest))
}

/// The whole of a `dbg!` call. Std's would print the rewritten arguments, and takes no text to print instead.
fn dbg(input: ParseStream, name: Span, source: Span, visit: Visit) -> Result<TokenStream> {
    let std = quote_spanned!(name=> ::vgjs::__private::std);
    let place = quote_spanned!(name=> #std::file!(), #std::line!(), #std::column!());
    let values = Punctuated::<Expr, Token![,]>::parse_terminated(input)?.into_iter().map(|mut argument| {
        let text = tokens::as_written(&argument.to_token_stream(), source);
        visit(&mut argument);
        quote_spanned! {generated_at(name)=>
            // Without parentheses, the braces of a struct literal would be read as those of the `match`.
            match (#argument) {
                __value => {
                    #std::eprintln!("[{}:{}:{}] {} = {:#?}", #place, #text, &__value);
                    __value
                }
            }
        }
    });
    Ok(quote_spanned!(generated_at(source)=> (#(#values),*)))
}
