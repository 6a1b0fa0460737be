//! What each attribute makes of a function.
//!
//! After an error they still emit the best item that they can, so that its callers do not report errors of their own.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Error;

use crate::body::Kind;
use crate::function::Function;
use crate::{options, signature};

/// An attribute that builds a runtime for its function.
#[derive(Clone, Copy)]
pub enum Entry {
    Main,
    Test,
}

pub fn coro(options: TokenStream, item: TokenStream) -> TokenStream {
    let mut function = match Function::parse("coro", item.clone()) {
        Ok(function) => function,
        Err(error) => return with_errors(item, [error]),
    };
    let mut chosen = options::Coro::default();
    let errors = [chosen.read(options).err(), function.check_attribute_order("coro").err()];

    let block = function.take_block();
    let kind = signature::return_coroutine(&mut function.signature, chosen);
    let body = block.map(|block| function.coroutine(kind, &block));
    with_errors(function.with_body(body), errors.into_iter().flatten())
}

pub fn entry(entry: Entry, options: TokenStream, item: TokenStream) -> TokenStream {
    let (name, run) = match entry {
        Entry::Main => ("main", quote!(run_main)),
        Entry::Test => ("test", quote!(run_test)),
    };
    let mut function = match Function::parse(name, item.clone()) {
        Ok(function) => function,
        Err(error) => return with_errors(item, [error]),
    };
    let Some(block) = function.take_block() else {
        let message =
            format!("`#[vgjs::{name}]` needs a function with a body; on a trait method, write `#[vgjs::coro]`");
        return with_errors(item, [Error::new(function.signature.ident.span(), message)]);
    };
    let mut chosen = options::Entry::default();
    let errors = [chosen.read(name, options).err(), function.check_attribute_order(name).err()];

    if let Entry::Test = entry {
        function.attributes.push(syn::parse_quote!(#[::core::prelude::v1::test]));
    }
    let num_threads = match chosen.num_threads {
        Some(count) => quote!(::core::option::Option::Some(#count)),
        None => quote!(::core::option::Option::None),
    };
    let coroutine = function.coroutine(Kind::Local, &block);
    let body = quote!(::vgjs::__private::#run(#num_threads, || #coroutine));
    with_errors(function.with_body(Some(body)), errors.into_iter().flatten())
}

fn with_errors(mut item: TokenStream, errors: impl IntoIterator<Item = Error>) -> TokenStream {
    item.extend(errors.into_iter().map(Error::into_compile_error));
    item
}
