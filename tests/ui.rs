//! Programs that must not compile, each with the errors that it must give.
//!
//! After a deliberate change of a message, or with a new compiler, `TRYBUILD=overwrite cargo test --test ui` rewrites
//! the `.stderr` files. Check in their diff that every function still has its error.

// A sanitizer has nothing to watch here, and its toolchain words the errors differently.
#![cfg(pooled)]

#[test]
fn unsound_and_mistaken_programs_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
