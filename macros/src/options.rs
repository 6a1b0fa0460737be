//! The options between an attribute's parentheses.

use proc_macro2::TokenStream;
use syn::parse::Parser;
use syn::{Error, Expr, ExprLit, Lit, Result, Token};

/// The options of `#[coro]`.
#[derive(Clone, Copy, Default)]
pub struct Coro {
    pub local: bool,
    pub scoped: bool,
}

impl Coro {
    /// Takes in the options up to the first wrong one.
    pub fn read(&mut self, tokens: TokenStream) -> Result<()> {
        const USAGE: &str = "write `#[vgjs::coro]`, `#[vgjs::coro(scoped)]`, `#[vgjs::coro(local)]` or \
                             `#[vgjs::coro(local, scoped)]`";
        let parser = syn::meta::parser(|option| {
            let flag = if option.path.is_ident("local") {
                &mut self.local
            } else if option.path.is_ident("scoped") {
                &mut self.scoped
            } else {
                return Err(option.error("unknown option"));
            };
            if std::mem::replace(flag, true) {
                return Err(option.error("this option is given twice"));
            }
            if !option.input.is_empty() && !option.input.peek(Token![,]) {
                return Err(option.error("this option takes no value"));
            }
            Ok(())
        });
        parser.parse2(tokens).map_err(|error| with_usage(&error, USAGE))
    }
}

/// The options of `#[main]` and `#[test]`.
#[derive(Default)]
pub struct Entry {
    pub num_threads: Option<Expr>,
}

impl Entry {
    /// Takes in the options of `#[vgjs::<attribute>]` up to the first wrong one.
    pub fn read(&mut self, attribute: &str, tokens: TokenStream) -> Result<()> {
        let usage =
            format!("write `#[vgjs::{attribute}]`, or `#[vgjs::{attribute}(num_threads = N)]` with N at least 1");
        let parser = syn::meta::parser(|option| {
            if !option.path.is_ident("num_threads") {
                return Err(option.error("unknown option"));
            }
            if self.num_threads.is_some() {
                return Err(option.error("this option is given twice"));
            }
            if !option.input.peek(Token![=]) {
                return Err(option.error("this option needs a value"));
            }
            self.num_threads = Some(check_count(option.value()?.parse()?)?);
            Ok(())
        });
        parser.parse2(tokens).map_err(|error| with_usage(&error, &usage))
    }
}

/// Checks a literal count. The runtime checks any other when it is built.
fn check_count(count: Expr) -> Result<Expr> {
    match &count {
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) if number.base10_parse::<usize>()? == 0 => {
            Err(Error::new(number.span(), "`num_threads` counts the calling thread too, so it cannot be 0"))
        }
        Expr::Lit(ExprLit { lit, .. }) if !matches!(lit, Lit::Int(_)) => {
            Err(Error::new(lit.span(), "`num_threads` is an integer"))
        }
        _ => Ok(count),
    }
}

fn with_usage(error: &Error, usage: &str) -> Error {
    Error::new(error.span(), format!("{error}; {usage}"))
}
