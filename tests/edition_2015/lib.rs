//! Tokens that carry edition 2015, for `tests/ui/edition_2015_*.rs`.

/// Calls the macro `$define` with one such token.
#[macro_export]
macro_rules! pass {
    (keyword to $define:ident) => {
        $define!(await);
    };
    (block_keyword to $define:ident) => {
        $define!(async);
    };
    (function to $define:ident) => {
        $define!(read);
    };
    (macro_name to $define:ident) => {
        $define!(vec);
    };
    (new_name to $define:ident) => {
        $define!(named_in_2015);
    };
}
