//! The `async fn` under an attribute, and how its body becomes a block that behaves as the function would.

use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream, TokenTree};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::visit_mut::{self, VisitMut};
use syn::{
    Attribute, Error, FnArg, Pat, PatIdent, Result, ReturnType, Signature, Token, Type, Visibility, parse_quote,
};

use crate::body::Kind;
use crate::tokens::{self, generated_at};

pub struct Function {
    pub attributes: Vec<Attribute>,
    visibility: Visibility,
    /// Without its `async`.
    pub signature: Signature,
    /// Not parsed, so that it reaches `body!` as it was written. A trait method may have none.
    body: Option<Group>,
}

impl Function {
    /// Parses the item under `#[vgjs::<attribute>]`.
    pub fn parse(attribute: &str, item: TokenStream) -> Result<Self> {
        let mut function = Self::parse_any.parse2(item).map_err(|_| {
            let message = format!("`#[vgjs::{attribute}]` goes on an `async fn`: put it directly above the function");
            Error::new(Span::call_site(), message)
        })?;
        if function.signature.asyncness.take().is_none() {
            let name = &function.signature.ident;
            let message = format!(
                "`#[vgjs::{attribute}]` needs an `async fn`: write `async fn {name}`, under one vgjs attribute"
            );
            return Err(Error::new(function.signature.fn_token.span, message));
        }
        Ok(function)
    }

    fn parse_any(input: ParseStream) -> Result<Self> {
        let attributes = input.call(Attribute::parse_outer)?;
        let visibility = input.parse()?;
        let signature = input.parse()?;
        let body = match input.parse()? {
            TokenTree::Group(body) => Some(unwrap_fragment(body)),
            TokenTree::Punct(end) if end.as_char() == ';' => None,
            other => return Err(Error::new(other.span(), "expected a body")),
        };
        Ok(Self { attributes, visibility, signature, body })
    }

    /// Fails if `#[tracing::instrument]` has already moved the body into a nested `async` block, where `.await` would
    /// not take children.
    pub fn check_attribute_order(&self, attribute: &str) -> Result<()> {
        let from_instrument = |token: &TokenTree| matches!(token, TokenTree::Ident(name) if name.to_string().starts_with("__tracing_attr"));
        if self.body.as_ref().is_some_and(|body| tokens::any(body.stream(), &from_instrument)) {
            let message = format!("put `#[tracing::instrument]` below `#[vgjs::{attribute}]`, not above it");
            return Err(Error::new(Span::call_site(), message));
        }
        Ok(())
    }

    /// The body as the block of an `async move`. Patterns move from the signature into it.
    pub fn take_block(&mut self) -> Option<Group> {
        let mut body = self.body.clone()?;
        let braces = body.span();
        // To `unused_braces`, the user's braces would now be needless.
        body.set_span(generated_at(braces));

        let (mut captures, patterns): (Vec<_>, Vec<_>) =
            self.signature.inputs.iter_mut().enumerate().map(capture).unzip();
        // A block drops its captures in the order of first mention, and a function its arguments last to first.
        captures.reverse();
        let output = declare_output(&self.signature.output);

        let mut block = Group::new(Delimiter::Brace, quote!(#(#captures)* #(#patterns)* #output #body));
        // Borrow errors name a captured argument only if the block is the user's.
        block.set_span(braces);
        Some(block)
    }

    /// The expression that makes a coroutine of `block`. Errors about it as a whole show at the function's name.
    pub fn coroutine(&self, kind: Kind, block: &Group) -> TokenStream {
        let constructor = Ident::new(kind.constructor(), self.signature.ident.span());
        quote!(::vgjs::__private::body!(#constructor #block))
    }

    /// The function with this expression as its body.
    pub fn with_body(self, expression: Option<TokenStream>) -> TokenStream {
        let Self { attributes, visibility, signature, body } = self;
        let end = match body.zip(expression) {
            // With the user's braces the function stays the user's, for `dead_code` and `missing_docs`.
            Some((body, expression)) => quote_spanned!(body.span()=> { #expression }),
            None => <Token![;]>::default().into_token_stream(),
        };
        quote!(#(#attributes)* #visibility #signature #end)
    }
}

/// The braces inside a `$body:block` of `macro_rules!`, which arrives in invisible delimiters.
fn unwrap_fragment(body: Group) -> Group {
    match body.stream().into_iter().next() {
        Some(TokenTree::Group(inner)) if body.delimiter() == Delimiter::None => unwrap_fragment(inner),
        _ => body,
    }
}

/// Two statements for an argument: one that moves all of it into the future, used or not, and one that binds its
/// pattern, if it has one.
///
/// `let argument = argument;` would do for the first, but the future would then have room for the argument twice.
fn capture((index, argument): (usize, &mut FnArg)) -> (TokenStream, TokenStream) {
    let (attributes, name, binding) = match argument {
        FnArg::Receiver(receiver) => (&receiver.attrs, Ident::from(receiver.self_token), None),
        FnArg::Typed(typed) => match &*typed.pat {
            Pat::Ident(PatIdent { by_ref: None, subpat: None, ident, .. }) => (&typed.attrs, ident.clone(), None),
            _ => {
                let name = format_ident!("__argument{index}", span = Span::mixed_site());
                let pattern = std::mem::replace(&mut *typed.pat, parse_quote!(mut #name));
                let attributes = &typed.attrs;
                (attributes, name.clone(), Some(quote!(#(#attributes)* let #pattern = #name;)))
            }
        },
    };
    let conditions = attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    let allow = name.to_string().starts_with('_').then(|| quote!(#[allow(clippy::used_underscore_binding)]));
    (quote!(#(#conditions)* #allow let _ = &#name;), binding.unwrap_or_default())
}

/// A `return` that is never taken. An `async` block has no place for its output type, but takes it from its first
/// `return`; `?` and coercions then work as in a function.
fn declare_output(output: &ReturnType) -> TokenStream {
    let (mut ty, place) = match output {
        ReturnType::Default => (parse_quote!(()), Span::call_site()),
        ReturnType::Type(_, ty) => (Type::clone(ty), ty.span()),
    };
    match ty {
        Type::Never(_) => return TokenStream::new(),
        _ => InferImplTrait.visit_type_mut(&mut ty),
    }
    quote_spanned! {generated_at(place)=>
        if let ::core::option::Option::Some(__output) = ::core::option::Option::None::<#ty> {
            return __output;
        }
    }
}

/// Replaces each `impl Trait`, which an expression cannot name, by `_`.
struct InferImplTrait;

impl VisitMut for InferImplTrait {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => *ty = parse_quote!(_),
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }
}
