//! `body!`: makes a coroutine of a block, and lets the block's own awaits take children that borrow.
//!
//! A future that lends data to other threads must never be polled and then leaked. The runtime guarantees that for a
//! coroutine's body, and so for what the body itself awaits. The unsafe `Token` is this macro's word that a wait stands
//! there. Anyone can call the macro, so it keeps its word whatever the input:
//!
//! - It emits rewritten code only inside the call that hands the block to the runtime.
//! - It rewrites no await in a nested `async` block, closure or item, whose future the user could leak.
//! - It hands rewritten code to no macro but std's, since any other could move it into one of those.
//! - It leaves the compiler no other way to parse its output: see [`keep_together`].

use proc_macro2::{Group, Ident, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Error, Expr, ExprAwait, ExprParen, Item, Result, Stmt, token};

use crate::std_macros;
use crate::tokens::{self, generated_at};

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

    let mut block = block.into_token_stream();
    if tokens::contains_await(block.clone()) {
        let mut parsed = syn::parse2(block)?;
        Rewriter { kind, nested: false, rewritten: 0 }.visit_block_mut(&mut parsed);
        block = parsed.into_token_stream();
    }
    let coroutine = quote_spanned!(constructor.span()=> ::vgjs::__private::#constructor(async move #block));
    Ok(quote!({
        use ::vgjs::__private::{NotCoroutine as _, NotFuture as _};
        #coroutine
    }))
}

struct Rewriter {
    kind: Kind,
    /// Inside something that is not run as a part of the body itself.
    nested: bool,
    /// The number of awaits rewritten so far.
    rewritten: usize,
}

impl Rewriter {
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
        let wait = Ident::new(self.kind.wait(), expression.await_token.span);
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
        let call = std_macros::rewrite(call, &mut |argument| self.visit_expr_mut(argument))?;
        (self.rewritten > before).then(|| Expr::Verbatim(quote!(#(#attributes)* #call)))
    }
}

impl VisitMut for Rewriter {
    fn visit_expr_mut(&mut self, expression: &mut Expr) {
        match expression {
            Expr::Async(_) | Expr::Closure(_) | Expr::Const(_) => {
                self.enter_nested(|this| visit_mut::visit_expr_mut(this, expression));
            }
            Expr::Await(awaited) => {
                self.visit_expr_mut(&mut awaited.base);
                if !self.nested {
                    self.rewrite(awaited);
                }
            }
            Expr::Macro(call) => {
                if let Some(rewritten) = self.rewrite_macro(&call.attrs, &call.mac) {
                    *expression = rewritten;
                }
            }
            Expr::Group(group) => {
                self.visit_expr_mut(&mut group.expr);
                keep_together(&mut group.expr);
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

/// Puts parentheses around a `macro_rules!` fragment that could merge with its neighbours.
///
/// Such a fragment arrives in invisible delimiters, which syn heeds but the compiler ignores in a macro's output. If
/// `$e` is `async || a`, then in `$e + b.await` syn sees an await of the body, and the compiler one of the closure.
fn keep_together(fragment: &mut Expr) {
    match fragment {
        // A `let` statement, which cannot stand in parentheses.
        Expr::Let(binding) => keep_together(&mut binding.expr),
        Expr::Assign(_)
        | Expr::Binary(_)
        | Expr::Break(_)
        | Expr::Cast(_)
        | Expr::Closure(_)
        | Expr::Range(_)
        | Expr::RawAddr(_)
        | Expr::Reference(_)
        | Expr::Return(_)
        | Expr::Unary(_)
        | Expr::Yield(_) => {
            let expr = Box::new(std::mem::replace(fragment, Expr::PLACEHOLDER));
            *fragment = Expr::Paren(ExprParen { attrs: Vec::new(), paren_token: token::Paren::default(), expr });
        }
        _ => {}
    }
}
