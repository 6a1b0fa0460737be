//! Makes sure that a generated token means what this crate means by it, even when it has a span of the user's.
//!
//! Generated code borrows the user's spans, so that errors, panics and traces point at the user's line. But a span also
//! carries an edition, and an edition-2015 macro can supply any token. In that edition `await` is an ordinary method
//! name, and `::vgjs` is an item of the user's crate. Either would hand the user a future that waits for borrowing
//! children. All later editions agree on both.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};

/// The user's spans that have been put on a keyword, or on the start of a path, that safety rests on.
#[derive(Default)]
pub struct LentSpans(Vec<Span>);

impl LentSpans {
    pub fn lend(&mut self, span: Span) -> Span {
        self.0.push(span);
        span
    }

    /// A statement that does nothing, and is a syntax error if any of the spans is of edition 2015. A macro has no way
    /// to ask for a span's edition.
    pub fn into_check(self) -> TokenStream {
        let blocks = self.0.into_iter().map(|span| quote_spanned!(span=> async move {}));
        quote! {
            #[cfg(any())]
            let _ = [#(#blocks),*];
        }
    }
}
