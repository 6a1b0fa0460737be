//! Keeps the compiler from grouping a body's tokens in another way than syn did.
//!
//! A `macro_rules!` fragment arrives in invisible delimiters, which syn heeds but the compiler ignores in a macro's
//! output. If `$e` is `async || a`, then in `$e + b.await` syn sees an await of the body, and the compiler one of the
//! closure. So a fragment gets real parentheses, unless it is known that it cannot merge with its neighbours.

use syn::{Attribute, Expr, ExprParen, Type, TypeParen, token};

/// For the contents of an expression fragment.
pub fn close_expression(fragment: &mut Expr) {
    match fragment {
        // Closed by their own delimiters, or by those of the fragment inside.
        Expr::Array(_) | Expr::Group(_) | Expr::Paren(_) | Expr::Repeat(_) | Expr::Tuple(_) => {}
        // Closed too, and needed bare as a format string, a constant argument or a pattern.
        Expr::Infer(_) | Expr::Lit(_) | Expr::Macro(_) | Expr::Path(_) => {}
        // A `let` statement, which cannot stand in parentheses.
        Expr::Let(binding) => close_expression(&mut binding.expr),
        _ => parenthesise(fragment, Vec::new()),
    }
}

/// For the contents of a type fragment.
pub fn close_type(fragment: &mut Type) {
    match fragment {
        Type::Array(_) | Type::Group(_) | Type::Paren(_) | Type::Slice(_) | Type::Tuple(_) => {}
        Type::Infer(_) | Type::Macro(_) | Type::Never(_) | Type::Path(_) => {}
        _ => {
            let elem = Box::new(std::mem::replace(fragment, Type::Verbatim(Default::default())));
            *fragment = Type::Paren(TypeParen { paren_token: token::Paren::default(), elem });
        }
    }
}

/// An async closure is the one construct that can hold an await and has no closing delimiter. With one, it cannot take
/// in an await of the body, whatever else the two parsers disagree on.
pub fn close_async_closure(expression: &mut Expr) {
    if let Expr::Closure(closure) = expression
        && closure.asyncness.is_some()
    {
        let attributes = std::mem::take(&mut closure.attrs);
        parenthesise(expression, attributes);
    }
}

fn parenthesise(expression: &mut Expr, attrs: Vec<Attribute>) {
    let expr = Box::new(std::mem::replace(expression, Expr::PLACEHOLDER));
    *expression = Expr::Paren(ExprParen { attrs, paren_token: token::Paren::default(), expr });
}
