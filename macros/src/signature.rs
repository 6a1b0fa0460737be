//! The signature of a coroutine function: which coroutine type it returns, and with what lifetime.
//!
//! That lifetime, `'coro`, must be outlived by every argument. A bound that mentions it makes it early-bound: the
//! function is then no `for<'a> Fn(&'a T)`, and matches only a trait method with the same bounds. So each outermost
//! elided lifetime *becomes* `'coro`, which also implies the bound for all that is behind the reference, and bounds are
//! written only for what is left.

use proc_macro2::{Ident, Span, TokenTree};
use quote::{ToTokens, quote};
use syn::visit_mut::{self, VisitMut};
use syn::{
    BoundLifetimes, Expr, FnArg, GenericParam, Generics, Lifetime, LifetimeParam, ParenthesizedGenericArguments,
    ReturnType, Signature, Type, TypeBareFn, TypeImplTrait, TypeParamBound, TypePath, TypeReference, parse_quote,
};

use crate::body::Kind;
use crate::{options, tokens};

/// Makes `signature` return a coroutine of its output.
pub fn return_coroutine(signature: &mut Signature, options: options::Coro) -> Kind {
    let mut output = match &signature.output {
        ReturnType::Default => parse_quote!(()),
        ReturnType::Type(_, ty) if matches!(**ty, Type::Never(_)) => parse_quote!(::core::convert::Infallible),
        ReturnType::Type(_, ty) => Type::clone(ty),
    };
    let lifetime = declare_lifetime(signature, &output, options.scoped);

    let receiver_lifetime = signature.receiver().and_then(|receiver| receiver.lifetime()).cloned();
    let elided = receiver_lifetime.or(lifetime.clone()).unwrap_or_else(static_lifetime);
    NameElided(|| elided.clone()).visit_type_mut(&mut output);

    let (kind, coroutine) = match (options.local, lifetime) {
        (true, lifetime) => {
            let lifetime = lifetime.unwrap_or_else(static_lifetime);
            (Kind::Local, quote!(::vgjs::LocalCoro<#lifetime, #output>))
        }
        (false, Some(lifetime)) => (Kind::Scoped, quote!(::vgjs::ScopedCoro<#lifetime, #output>)),
        (false, None) => (Kind::Owned, quote!(::vgjs::Coro<#output>)),
    };
    signature.output = parse_quote!(-> #coroutine);
    kind
}

/// Gives the signature a lifetime that all of its arguments outlive, unless it has nothing that could borrow.
fn declare_lifetime(signature: &mut Signature, output: &Type, scoped: bool) -> Option<Lifetime> {
    name_lifetimes_in_impl_trait(signature);
    let borrows = Borrows::of(signature, scoped);
    let own = |lifetime: &Lifetime| signature.generics.lifetimes().any(|param| param.lifetime == *lifetime);

    let lifetime = match &borrows.named[..] {
        [only] if !borrows.elided => only.clone(),
        [] if !(scoped || borrows.elided || is_generic(signature, output, &borrows)) => return None,
        _ => Lifetime::new("'coro", Span::call_site()),
    };
    // `&self` implies the bounds for the lifetimes of the `impl`.
    let borrows_self = signature.receiver().is_some_and(|receiver| matches!(*receiver.ty, Type::Reference(_)));
    let longer: Vec<_> =
        borrows.named.iter().filter(|named| **named != lifetime && (own(named) || !borrows_self)).collect();

    if !own(&lifetime) && !borrows.named.contains(&lifetime) {
        add_lifetime(&mut signature.generics, lifetime.clone());
    }
    let predicates = &mut signature.generics.make_where_clause().predicates;
    for named in longer {
        predicates.push(parse_quote!(#named: #lifetime));
    }
    for mut ty in borrows.types {
        Outlive(&lifetime).visit_type_mut(&mut ty);
        predicates.push(parse_quote!(#ty: #lifetime));
    }
    for argument in &mut signature.inputs {
        Outlive(&lifetime).visit_fn_arg_mut(argument);
    }
    Some(lifetime)
}

fn is_generic(signature: &Signature, output: &Type, arguments: &Borrows) -> bool {
    let mut returned = Borrows::default();
    returned.visit_type_mut(&mut output.clone());
    !signature.generics.params.is_empty() || arguments.impl_trait || !returned.named.is_empty()
}

/// Only an `async fn` may elide a lifetime in an `impl Trait` argument, so each becomes a parameter.
fn name_lifetimes_in_impl_trait(signature: &mut Signature) {
    struct InImplTrait<'a>(&'a mut Generics);

    impl VisitMut for InImplTrait<'_> {
        fn visit_type_impl_trait_mut(&mut self, ty: &mut TypeImplTrait) {
            let fresh = || {
                let lifetime = Lifetime::new(&format!("'elided{}", self.0.lifetimes().count()), Span::call_site());
                add_lifetime(self.0, lifetime.clone());
                lifetime
            };
            NameElided(fresh).visit_type_impl_trait_mut(ty);
        }
    }

    for argument in &mut signature.inputs {
        InImplTrait(&mut signature.generics).visit_fn_arg_mut(argument);
    }
}

fn add_lifetime(generics: &mut Generics, lifetime: Lifetime) {
    generics.params.insert(generics.lifetimes().count(), GenericParam::Lifetime(LifetimeParam::new(lifetime)));
}

fn static_lifetime() -> Lifetime {
    Lifetime::new("'static", Span::call_site())
}

/// What the arguments hold outside any reference.
#[derive(Default)]
struct Borrows {
    elided: bool,
    impl_trait: bool,
    named: Vec<Lifetime>,
    /// The types that need a bound.
    types: Vec<Type>,

    /// Whether any type needs one, and not just the function's own `type_parameters`.
    scoped: bool,
    type_parameters: Vec<Ident>,
    /// The lifetimes of `for<…>` binders.
    higher_ranked: Vec<Lifetime>,
    /// Inside `fn(…)` or `Fn(…)`, where an elided lifetime is that type's own and a reference implies no bound.
    in_function_type: bool,
}

impl Borrows {
    fn of(signature: &Signature, scoped: bool) -> Self {
        let type_parameters = signature.generics.type_params().map(|param| param.ident.clone()).collect();
        let mut borrows = Self { scoped, type_parameters, ..Self::default() };
        for argument in &signature.inputs {
            let ty = match argument {
                FnArg::Receiver(receiver) => &receiver.ty,
                FnArg::Typed(typed) => &typed.ty,
            };
            borrows.visit_type_mut(&mut ty.clone());
        }
        borrows
    }

    fn enter_function_type(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.in_function_type, true);
        visit(self);
        self.in_function_type = outer;
    }

    fn bound(&mut self, ty: Type) {
        let text = |ty: &Type| ty.to_token_stream().to_string();
        if !self.types.iter().any(|known| text(known) == text(&ty)) {
            self.types.push(ty);
        }
    }
}

impl VisitMut for Borrows {
    fn visit_type_mut(&mut self, ty: &mut Type) {
        match ty {
            Type::ImplTrait(_) => self.impl_trait = true,
            Type::Path(_) if self.scoped && can_be_bounded(ty) => {
                self.bound(ty.clone());
                // That bound covers the types within.
                self.scoped = false;
                visit_mut::visit_type_mut(self, ty);
                self.scoped = true;
            }
            _ => visit_mut::visit_type_mut(self, ty),
        }
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        if self.in_function_type {
            return visit_mut::visit_type_reference_mut(self, reference);
        }
        match &mut reference.lifetime {
            Some(lifetime) => self.visit_lifetime_mut(lifetime),
            None => self.elided = true,
        }
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            self.elided |= !self.in_function_type;
        } else if lifetime.ident != "static" && !self.higher_ranked.contains(lifetime) && !self.named.contains(lifetime)
        {
            self.named.push(lifetime.clone());
        }
    }

    fn visit_type_path_mut(&mut self, ty: &mut TypePath) {
        if let Some(first) = ty.path.segments.first()
            && self.type_parameters.contains(&first.ident)
        {
            // With the user's span, clippy would report a parameter that has bounds in two places.
            let parameter = syn::parse_str(&first.ident.to_string()).expect("a type parameter is a type");
            self.bound(parameter);
        }
        visit_mut::visit_type_path_mut(self, ty);
    }

    fn visit_bound_lifetimes_mut(&mut self, binder: &mut BoundLifetimes) {
        for parameter in &binder.lifetimes {
            if let GenericParam::Lifetime(parameter) = parameter {
                self.higher_ranked.push(parameter.lifetime.clone());
            }
        }
    }

    fn visit_type_bare_fn_mut(&mut self, ty: &mut TypeBareFn) {
        self.enter_function_type(|this| visit_mut::visit_type_bare_fn_mut(this, ty));
    }

    fn visit_parenthesized_generic_arguments_mut(&mut self, arguments: &mut ParenthesizedGenericArguments) {
        self.enter_function_type(|this| visit_mut::visit_parenthesized_generic_arguments_mut(this, arguments));
    }

    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}

/// Whether `ty` can stand in a `where` clause, which takes no `impl Trait` and no elided lifetime.
fn can_be_bounded(ty: &Type) -> bool {
    let mut ty = ty.clone();
    let mut elided = false;
    Outlive(&static_lifetime()).visit_type_mut(&mut ty);
    NameElided(|| {
        elided = true;
        static_lifetime()
    })
    .visit_type_mut(&mut ty);
    !elided && !tokens::any(ty.to_token_stream(), &|token| matches!(token, TokenTree::Ident(word) if word == "impl"))
}

/// Gives this lifetime to an argument's outermost elided lifetimes and, as a bound, to its outermost `impl Trait`s.
struct Outlive<'a>(&'a Lifetime);

impl VisitMut for Outlive<'_> {
    fn visit_receiver_mut(&mut self, receiver: &mut syn::Receiver) {
        if let Some((_, lifetime)) = &mut receiver.reference {
            self.visit_lifetime_mut(lifetime.get_or_insert_with(|| self.0.clone()));
        }
        self.visit_type_mut(&mut receiver.ty);
    }

    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        self.visit_lifetime_mut(reference.lifetime.get_or_insert_with(|| self.0.clone()));
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.0.clone();
        }
    }

    fn visit_type_impl_trait_mut(&mut self, ty: &mut TypeImplTrait) {
        // In front, since after `Fn() -> &T` a `+` would be ambiguous.
        ty.bounds.insert(0, TypeParamBound::Lifetime(self.0.clone()));
    }

    fn visit_type_bare_fn_mut(&mut self, _: &mut TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {}
    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}

/// Gives each elided lifetime, at any depth, the one that its function returns. Those of `fn(…)` and `Fn(…)` stay.
struct NameElided<F>(F);

impl<F: FnMut() -> Lifetime> VisitMut for NameElided<F> {
    fn visit_type_reference_mut(&mut self, reference: &mut TypeReference) {
        reference.lifetime.get_or_insert_with(&mut self.0);
        visit_mut::visit_type_reference_mut(self, reference);
    }

    fn visit_lifetime_mut(&mut self, lifetime: &mut Lifetime) {
        if lifetime.ident == "_" {
            *lifetime = self.0();
        }
    }

    fn visit_type_bare_fn_mut(&mut self, _: &mut TypeBareFn) {}
    fn visit_parenthesized_generic_arguments_mut(&mut self, _: &mut ParenthesizedGenericArguments) {}
    fn visit_expr_mut(&mut self, _: &mut Expr) {}
}
