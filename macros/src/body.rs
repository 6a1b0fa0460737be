//! `body!` and `job!`: each makes a coroutine of a block, and lets the block's own awaits take children that borrow.
//!
//! A future that lends data to other threads must never be polled and then leaked. The runtime guarantees that for a
//! coroutine's body, and so for what the body itself awaits. The unsafe `Token` is this macro's word that a wait stands
//! there. Anyone can call the macro, so it keeps its word whatever the input:
//!
//! - It emits rewritten code only inside the call that hands the block to the runtime.
//! - It rewrites no await in a nested `async` block, closure or item, whose future the user could leak. A block that
//!   stands among awaited children is the exception, and is handed to the runtime as a body of its own.
//! - It hands rewritten code to no macro but std's, since any other could move it into one of those.
//! - It leaves the compiler no other way to read its output: see [`crate::fragments`] and [`crate::edition`].

use proc_macro2::{Group, Ident, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, ExprAsync, ExprAwait, Item, Result, Stmt, Type, token};

use crate::edition::LentSpans;
use crate::tokens::{self, generated_at};
use crate::{fragments, std_macros};

/// The three coroutine types.
#[derive(Clone, Copy)]
pub enum Kind {
    Owned,
    Scoped,
    Local,
}

impl Kind {
    /// The function of `vgjs::__private` that makes one from a future.
    pub fn constructor(self) -> &'static str {
        match self {
            Self::Owned => "owned",
            Self::Scoped => "scoped",
            Self::Local => "local",
        }
    }

    /// The function of `vgjs::__private` that awaits children in its body.
    fn wait(self) -> &'static str {
        match self {
            Self::Owned | Self::Scoped => "wait",
            Self::Local => "wait_local",
        }
    }
}

pub fn expand(input: TokenStream) -> Result<TokenStream> {
    let parser = |input: ParseStream| Ok((input.parse::<Ident>()?, input.parse::<Group>()?));
    let (constructor, block) = parser.parse2(input)?;
    let kind = [Kind::Owned, Kind::Scoped, Kind::Local]
        .into_iter()
        .find(|kind| constructor == kind.constructor())
        .ok_or_else(|| Error::new(constructor.span(), "expected `owned`, `scoped` or `local`"))?;
    if block.delimiter() != proc_macro2::Delimiter::Brace {
        return Err(Error::new(block.span(), "expected a block"));
    }

    let mut rewriter = Rewriter::new(kind);
    let mut block = block.into_token_stream();
    if tokens::contains_await(block.clone()) {
        let mut parsed = syn::parse2(block)?;
        rewriter.visit_block_mut(&mut parsed);
        block = parsed.into_token_stream();
    }
    let name = rewriter.spans.lend(constructor.span());
    Ok(rewriter.finish(quote_spanned!(name=> ::vgjs::__private::#constructor(async move #block))))
}

pub fn expand_job(input: TokenStream) -> Result<TokenStream> {
    let (first, _) = tokens::ends(input.clone());
    let usage =
        || Error::new(first, "`job!` takes one `async` block: write `job!(async { … })` or `job!(async move { … })`");
    if !tokens::any(input.clone(), &|token| matches!(token, TokenTree::Ident(word) if word == "async")) {
        return Err(usage());
    }
    let parser = |input: ParseStream| Ok((input.parse::<Expr>()?, input.parse::<Option<token::Comma>>()?));
    let (mut argument, _) = parser.parse2(input)?;
    while let Expr::Group(fragment) = argument {
        argument = *fragment.expr;
    }
    match argument {
        Expr::Async(mut block) if block.attrs.is_empty() => {
            let mut rewriter = Rewriter::new(Kind::Scoped);
            let coroutine = rewriter.coroutine_of(&mut block);
            Ok(rewriter.finish(coroutine))
        }
        _ => Err(usage()),
    }
}

struct Rewriter {
    kind: Kind,
    /// Inside something that is not run as a part of the body itself.
    nested: bool,
    /// The number of awaits rewritten so far.
    rewritten: usize,
    spans: LentSpans,
}

impl Rewriter {
    fn new(kind: Kind) -> Self {
        Self { kind, nested: false, rewritten: 0, spans: LentSpans::default() }
    }

    /// The macro's output: `coroutine`, after what its rewritten awaits need.
    fn finish(self, coroutine: TokenStream) -> TokenStream {
        let edition_check = self.spans.into_check();
        quote!({
            use ::vgjs::__private::{NotCoroutine as _, NotFuture as _};
            #edition_check
            #coroutine
        })
    }

    /// The call that makes `block` the body of a coroutine, which is `Send` whatever the body around it is.
    fn coroutine_of(&mut self, block: &mut ExprAsync) -> TokenStream {
        let outer = std::mem::replace(&mut self.kind, Kind::Scoped);
        self.visit_block_mut(&mut block.block);
        self.kind = outer;
        let (keyword, end) = (self.spans.lend(block.async_token.span), block.block.brace_token.span.close());
        let argument = quote_spanned!(end=> (#block));
        quote_spanned!(keyword=> ::vgjs::__private::block #argument)
    }

    /// Visits what the body awaits. An `async` block that `is_member` of a tuple or array there becomes a coroutine.
    fn visit_awaited(&mut self, awaited: &mut Expr, is_member: bool) {
        match awaited {
            Expr::Async(block) if is_member && block.attrs.is_empty() => {
                *awaited = Expr::Verbatim(self.coroutine_of(block))
            }
            Expr::Tuple(tuple) => tuple.elems.iter_mut().for_each(|member| self.visit_awaited(member, true)),
            Expr::Array(array) => array.elems.iter_mut().for_each(|member| self.visit_awaited(member, true)),
            Expr::Paren(inner) => self.visit_awaited(&mut inner.expr, is_member),
            Expr::Group(fragment) => {
                self.visit_awaited(&mut fragment.expr, is_member);
                fragments::close_expression(&mut fragment.expr);
            }
            _ => self.visit_expr_mut(awaited),
        }
    }

    fn enter_nested(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.nested, true);
        visit(self);
        self.nested = outer;
    }

    /// Turns `children.await` into `wait(children, token).await`. That is one expression, so the temporaries of
    /// `children` outlive the wait, and `children` stays outside the `unsafe` block.
    fn rewrite(&mut self, expression: &mut ExprAwait) {
        // With these spans the new expression covers the same text as the old, and errors underline that.
        let (first, last) = tokens::ends(expression.base.to_token_stream());
        let (first, keyword) = (self.spans.lend(first), self.spans.lend(expression.await_token.span));
        let wait = Ident::new(self.kind.wait(), keyword);
        let children = as_argument(&mut expression.base);

        let pick = quote_spanned!(first=> ::vgjs::__private::Pick);
        let token = quote_spanned!(generated_at(last)=> unsafe { ::vgjs::__private::Token::new() });
        let arguments = quote_spanned!(last=> (#pick(#children).__vgjs_coroutine().__vgjs_awaited(), #token));
        *expression.base = Expr::Verbatim(quote_spanned!(first=> ::vgjs::__private::#wait #arguments));
        self.rewritten += 1;
    }

    /// What replaces a macro call, if it is one of std's and has an await of the body among its arguments.
    fn rewrite_macro(&mut self, attributes: &[Attribute], call: &syn::Macro) -> Option<Expr> {
        if self.nested || !tokens::contains_await(call.tokens.clone()) {
            return None;
        }
        let before = self.rewritten;
        let rewritten = std_macros::rewrite(call, &mut |argument| self.visit_expr_mut(argument))?;
        if self.rewritten == before {
            return None;
        }
        // The path to std's macro has the span of the name.
        self.spans.lend(call.path.segments.last()?.ident.span());
        Some(Expr::Verbatim(quote!(#(#attributes)* #rewritten)))
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Async(_) | Expr::Closure(_) | Expr::Const(_) => {
                self.enter_nested(|this| visit_mut::visit_expr_mut(this, expression));
                fragments::close_async_closure(expression);
            }
            Expr::Await(awaited) if self.nested => self.visit_expr_mut(&mut awaited.base),
            Expr::Await(awaited) => {
                self.visit_awaited(&mut awaited.base, false);
                self.rewrite(awaited);
            }
            Expr::Macro(call) => {
                if let Some(rewritten) = self.rewrite_macro(&call.attrs, &call.mac) {
                    *expression = rewritten;
                }
            }
            Expr::Group(group) => {
                self.visit_expr_mut(&mut group.expr);
                fragments::close_expression(&mut group.expr);
            }
            _ => visit_mut::visit_expr_mut(self, expression),
        }
    }

    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        let Stmt::Macro(call) = statement else {
            return visit_mut::visit_stmt_mut(self, statement);
        };
        if let Some(rewritten) = self.rewrite_macro(&call.attrs, &call.mac) {
            *statement = Stmt::Expr(rewritten, call.semi_token);
        }
    }

    fn visit_type_mut(&mut self, ty: &mut Type) {
        visit_mut::visit_type_mut(self, ty);
        if let Type::Group(group) = ty {
            fragments::close_type(&mut group.elem);
        }
    }

    fn visit_item_mut(&mut self, item: &mut Item) {
        self.enter_nested(|this| visit_mut::visit_item_mut(this, item));
    }

    fn visit_attribute_mut(&mut self, _: &mut Attribute) {}
}

/// Marks the delimiters around awaited children as generated: `(|| work()).await` needs them, but around an argument
/// `unused_parens` and `unused_braces` would report them.
fn as_argument(children: &mut Expr) -> &Expr {
    match children {
        Expr::Paren(outer) => outer.paren_token = token::Paren(generated_at(outer.paren_token.span.join())),
        Expr::Block(outer) => outer.block.brace_token = token::Brace(generated_at(outer.block.brace_token.span.join())),
        _ => {}
    }
    children
}
