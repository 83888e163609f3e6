//! Divides a Rust source file into the bodies of its functions, and all the rest: its *declarations*.
//!
//! A body matters only to the tests that can reach its function. A declaration may matter to any test. So a body is
//! set apart only if it is certain to be compiled into a function of that name and into nothing else. Any other
//! body counts as a declaration: that of a `const fn`, of a function in a macro call, and so on.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use proc_macro2::TokenStream;
use quote::ToTokens;
use serde::{Deserialize, Serialize};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{
    Attribute, Block, ImplItem, Item, ItemImpl, ItemMod, Meta, Signature, Token, TraitItem, Visibility,
};

use super::tokens::Tokens;
use crate::domain::unit::Fingerprint;

/// The attributes that leave a function's body under its own name, and make no use of its doc comment. Any other
/// may be a procedural macro that does something else.
const HARMLESS_ATTRIBUTES: [&str; 27] = [
    "allow",
    "async_trait",
    "async_trait::async_trait",
    "automatically_derived",
    "cfg",
    "cold",
    "deny",
    "deprecated",
    "doc",
    "expect",
    "forbid",
    "ignore",
    "inline",
    "instrument",
    "macro_export",
    "macro_use",
    "must_use",
    "non_exhaustive",
    "repr",
    "rustfmt::skip",
    "should_panic",
    "test",
    "tokio::main",
    "tokio::test",
    "tracing::instrument",
    "track_caller",
    "warn",
];

/// The derive macros that make no use of doc comments. Others do, such as clap's for its help text.
const HARMLESS_DERIVES: [&str; 11] = [
    "Clone",
    "Copy",
    "Debug",
    "Default",
    "Deserialize",
    "Eq",
    "Hash",
    "Ord",
    "PartialEq",
    "PartialOrd",
    "Serialize",
];

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub declarations: Fingerprint,
    /// The declarations under `#[cfg(test)]`, which other crates do not see.
    pub test_declarations: Fingerprint,
    pub doc_comments: Fingerprint,
    /// By their paths in the file, such as `Cart::total` or `tests::adds`.
    pub functions: BTreeMap<String, Function>,
    /// The names in `mod` items.
    pub modules: BTreeSet<String>,
    /// The macros that are defined here, and that [have a global effect](Tokens::has_global_effect) in a body.
    pub global_macros: BTreeSet<String>,
    /// The names of Rust files that the code may include as text, or as a module of another name.
    pub named_files: BTreeSet<String>,
}

/// One function, or several with the same path, as there are under different `cfg` attributes.
#[derive(Debug, Serialize, Deserialize)]
pub struct Function {
    pub fingerprint: Fingerprint,
    pub owner: Owner,
    /// An edit to the body can keep code from compiling that mentions the function but never runs it. For example,
    /// the body of an `async fn` decides whether its future is `Send`.
    pub affects_callers: bool,
    pub uses_positions: bool,
    /// The macros that the body calls.
    pub macros: BTreeSet<String>,
}

/// What a function's symbol has before the function's name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Owner {
    /// The file's module or crate.
    File,
    /// An inline module or a trait.
    Parent(String),
    /// An `impl` block, whose symbols have all these names of types and traits. A name that may be an alias is
    /// left out, since a symbol has the original name.
    Impl(Vec<String>),
}

impl Outline {
    /// Returns `None` if the file cannot be parsed, or if its layout may matter.
    pub fn of(source: &str) -> Option<Self> {
        let file = syn::parse_file(source).ok()?;
        let mut all = Tokens::new(file.to_token_stream());
        let has_includes = all.macros().any(|name| name.starts_with("include"));
        let names_files = has_includes || all.has(&["path", "="]);
        let doc_comments = Fingerprint::of_all(all.take_docs());
        let mut builder = Builder {
            outline: Self {
                doc_comments,
                modules: all.names_after(&["mod"]).map(Into::into).collect(),
                named_files: all.rust_file_names().filter(|_| names_files).map(Into::into).collect(),
                ..Self::default()
            },
            used_names: all.possible_function_names().collect(),
            declarations: [Vec::new(), Vec::new()],
            layout_matters: has_includes && all.has(&["(", "file", "!"]),
        };
        let scope = Scope { owner: Owner::File, path: String::new(), is_test_only: false, context: None };
        builder.declare(&scope, file.attrs.iter().map(ToTokens::to_token_stream).collect(), false);
        builder.add_items(&scope, file.items);
        let [declarations, test_declarations] = builder.declarations.map(Fingerprint::of_all);
        (!builder.layout_matters).then_some(Self { declarations, test_declarations, ..builder.outline })
    }
}

/// Where in a file an item stands.
#[derive(Clone)]
struct Scope {
    owner: Owner,
    /// Empty, or ends with `::`.
    path: String,
    is_test_only: bool,
    /// Set in a test module that no other code can use: the fingerprint of its declarations. They count as part of
    /// each of its functions, so that adding such a module affects no other test.
    context: Option<Fingerprint>,
}

impl Scope {
    fn enter(&self, name: &str, owner: Owner) -> Self {
        Self { owner, path: format!("{}{name}::", self.path), ..self.clone() }
    }

    fn with(&self, attributes: &[Attribute]) -> Self {
        let is_cfg_test =
            |attribute: &Attribute| attribute.meta.to_token_stream().to_string() == "cfg (test)";
        Self { is_test_only: self.is_test_only || attributes.iter().any(is_cfg_test), ..self.clone() }
    }
}

struct Builder<'a> {
    outline: Outline,
    /// A test with one of these names could take the place of an imported function.
    used_names: HashSet<&'a str>,
    /// The tokens of the ordinary declarations, and those of the ones under `#[cfg(test)]`.
    declarations: [Vec<String>; 2],
    layout_matters: bool,
}

impl Builder<'_> {
    fn declare(&mut self, scope: &Scope, tokens: TokenStream, keeps_docs: bool) {
        let mut tokens = Tokens::new(tokens);
        if !keeps_docs {
            tokens.take_docs();
        }
        self.layout_matters |= !tokens.has(&["macro_rules"]) && tokens.uses_positions();
        if scope.context.is_none() {
            self.declarations[usize::from(scope.is_test_only)].extend(tokens.into_vec());
        }
    }

    /// Declares an item that is not looked into.
    fn declare_whole(&mut self, scope: &Scope, item: &impl ToTokens, is_macro_call: bool) {
        let attributes = attributes_of(item);
        let keeps_docs = is_macro_call || !are_harmless(&attributes);
        self.declare(&scope.with(&attributes), item.to_token_stream(), keeps_docs);
    }

    /// Declares the start of a module, trait or `impl` block whose `item` has been emptied, then lets `add_members`
    /// add what was in it, and then declares its end.
    fn add_block(&mut self, scope: &Scope, item: &impl ToTokens, add_members: impl FnOnce(&mut Self)) {
        self.declare(scope, item.to_token_stream(), false);
        add_members(self);
        self.declare(scope, quote::quote!(end), false);
    }

    fn add_items(&mut self, scope: &Scope, items: Vec<Item>) {
        let own_types: HashSet<String> = items.iter().filter_map(unconditional_type_name).collect();
        for item in items {
            match item {
                Item::Fn(ref it) if self.add_function(scope, &it.attrs, &it.vis, &it.sig, &it.block) => {}
                Item::Mod(module) if module.content.is_some() && are_harmless(&module.attrs) => {
                    self.add_module(&scope.with(&module.attrs), module);
                }
                Item::Impl(block) if are_harmless(&block.attrs) => {
                    self.add_impl(&scope.with(&block.attrs), block, &own_types);
                }
                Item::Trait(mut block) if are_harmless(&block.attrs) => {
                    let name = block.ident.unraw().to_string();
                    let scope = scope.with(&block.attrs).enter(&name, Owner::Parent(name.clone()));
                    let members = std::mem::take(&mut block.items);
                    self.add_block(&scope, &block, |it| it.add_trait_members(&scope, &members));
                }
                Item::Macro(ref it) if let Some(name) = &it.ident => {
                    if Tokens::new(it.mac.tokens.clone()).has_global_effect() {
                        self.outline.global_macros.insert(name.to_string());
                    }
                    self.declare_whole(scope, &item, false);
                }
                _ => self.declare_whole(scope, &item, matches!(item, Item::Macro(_))),
            }
        }
    }

    fn add_module(&mut self, outer: &Scope, mut module: ItemMod) {
        let name = module.ident.unraw().to_string();
        let mut scope = outer.enter(&name, Owner::Parent(name.clone()));
        let items = module.content.take().map(|(_, items)| items).unwrap_or_default();
        if scope.is_test_only && items.iter().all(is_private_to_module) {
            let context = items.iter().map(|item| match item {
                Item::Fn(function) if self.is_plain_test(&function.attrs, &function.sig) => {
                    TokenStream::new()
                }
                Item::Fn(function) => function.sig.to_token_stream(),
                other => other.to_token_stream(),
            });
            let context = Tokens::new(context.chain([module.to_token_stream()]).collect());
            scope.context = Some(Fingerprint::of_all(context.as_slice()));
        }
        self.add_block(&scope, &module, |it| it.add_items(&scope, items));
    }

    fn add_impl(&mut self, outer: &Scope, mut block: ItemImpl, own_types: &HashSet<String>) {
        let last_name = |path: &syn::Path| path.segments.last().map(|it| it.ident.unraw().to_string());
        let trait_name = block.trait_.as_ref().and_then(|(path, _)| last_name(path));
        let (type_name, is_own_type) = match &*block.self_ty {
            syn::Type::Path(it) if let Some(name) = last_name(&it.path) => {
                let is_parameter = block.generics.type_params().any(|parameter| parameter.ident == name);
                let is_own_type = it.path.segments.len() == 1 && own_types.contains(&name) && !is_parameter;
                (name, is_own_type)
            }
            other => (other.to_token_stream().to_string(), false),
        };
        // Only these two traits are told apart. They both have `fmt`, and every `assert_eq!` reaches `Debug`'s.
        let known_trait = trait_name.clone().filter(|name| name == "Debug" || name == "Display");
        let owner =
            Owner::Impl(is_own_type.then(|| type_name.clone()).into_iter().chain(known_trait).collect());
        let name = trait_name.map_or_else(|| type_name.clone(), |name| format!("<{type_name} as {name}>"));
        let (scope, members) = (outer.enter(&name, owner), std::mem::take(&mut block.items));
        self.add_block(&scope, &block, |builder| {
            for member in &members {
                match member {
                    ImplItem::Fn(it)
                        if builder.add_function(&scope, &it.attrs, &it.vis, &it.sig, &it.block) => {}
                    _ => builder.declare_whole(&scope, member, matches!(member, ImplItem::Macro(_))),
                }
            }
        });
    }

    fn add_trait_members(&mut self, scope: &Scope, members: &[TraitItem]) {
        for member in members {
            match member {
                TraitItem::Fn(it)
                    if let Some(body) = &it.default
                        && self.add_function(scope, &it.attrs, &Visibility::Inherited, &it.sig, body) => {}
                _ => self.declare_whole(scope, member, matches!(member, TraitItem::Macro(_))),
            }
        }
    }

    /// Whether a function is a test that no other code can mean by its name.
    fn is_plain_test(&self, attributes: &[Attribute], signature: &Signature) -> bool {
        attributes.iter().any(|it| ["test", "tokio::test"].contains(&name_of(&it.meta).as_str()))
            && !self.used_names.contains(signature.ident.to_string().as_str())
    }

    /// Returns false, and adds nothing, if the function's body has to count as a declaration.
    fn add_function(
        &mut self,
        scope: &Scope,
        attributes: &[Attribute],
        visibility: &Visibility,
        signature: &Signature,
        block: &Block,
    ) -> bool {
        let body = Tokens::new(block.to_token_stream());
        if !has_own_symbol(attributes, signature) || body.has_global_effect() {
            return false;
        }
        let header = quote::quote!(#(#attributes)* #visibility #signature {});
        if !(self.is_plain_test(attributes, signature) && matches!(visibility, Visibility::Inherited)) {
            self.declare(&scope.with(attributes), header.clone(), false);
        }
        let mut header = Tokens::new(header);
        header.take_docs();
        let path = format!("{}{}", scope.path, signature.ident.unraw());
        let function = self.outline.functions.entry(path).or_insert_with(|| Function {
            fingerprint: scope.context.unwrap_or_default(),
            owner: scope.owner.clone(),
            affects_callers: false,
            uses_positions: false,
            macros: BTreeSet::new(),
        });
        let text = Fingerprint::of_all(header.as_slice().iter().chain(body.as_slice()));
        function.fingerprint =
            Fingerprint::of_ids([function.fingerprint, scope.context.unwrap_or_default(), text]);
        if function.owner != scope.owner {
            function.owner = Owner::Impl(Vec::new());
        }
        function.affects_callers |= signature.asyncness.is_some()
            || Tokens::new(signature.output.to_token_stream()).has(&["impl"])
            || body.has(&["impl"])
            || body.has(&["const", "{"]);
        function.uses_positions |= body.uses_positions();
        function.macros.extend(body.macros().map(Into::into));
        true
    }
}

/// Whether each use of a function in unoptimised code is a reference to a symbol with the function's name.
fn has_own_symbol(attributes: &[Attribute], signature: &Signature) -> bool {
    are_harmless(attributes) && signature.constness.is_none() && signature.ident.to_string().is_ascii()
}

/// Whether nothing outside an item's module can be affected by it.
fn is_private_to_module(item: &Item) -> bool {
    let visibility = match item {
        Item::Use(it) => &it.vis,
        Item::Const(it) => &it.vis,
        Item::Static(it) => &it.vis,
        Item::Fn(it) if has_own_symbol(&it.attrs, &it.sig) => &it.vis,
        _ => return false,
    };
    matches!(visibility, Visibility::Inherited)
        && are_harmless(&attributes_of(item))
        && !Tokens::new(item.to_token_stream()).has_global_effect()
}

/// The name of a struct, enum or union that has no `cfg` attribute. Under one, the name could also be an alias.
fn unconditional_type_name(item: &Item) -> Option<String> {
    let (attributes, name) = match item {
        Item::Struct(it) => (&it.attrs, &it.ident),
        Item::Enum(it) => (&it.attrs, &it.ident),
        Item::Union(it) => (&it.attrs, &it.ident),
        _ => return None,
    };
    attributes.iter().all(|it| !it.path().is_ident("cfg")).then(|| name.unraw().to_string())
}

fn attributes_of(item: &impl ToTokens) -> Vec<Attribute> {
    let parse =
        |input: ParseStream<'_>| Ok((input.call(Attribute::parse_outer)?, input.parse::<TokenStream>()?));
    parse.parse2(item.to_token_stream()).map(|(attributes, _)| attributes).unwrap_or_default()
}

fn name_of(attribute: &Meta) -> String {
    attribute.path().to_token_stream().to_string().replace(' ', "")
}

fn are_harmless(attributes: &[Attribute]) -> bool {
    attributes.iter().all(|attribute| is_harmless(&attribute.meta))
}

fn is_harmless(attribute: &Meta) -> bool {
    let arguments =
        || attribute.require_list()?.parse_args_with(Punctuated::<Meta, Token![,]>::parse_terminated);
    match name_of(attribute).as_str() {
        "cfg_attr" => arguments().is_ok_and(|it| it.iter().skip(1).all(is_harmless)),
        "derive" => arguments().is_ok_and(|it| it.iter().all(|it| HARMLESS_DERIVES.contains(&&*name_of(it)))),
        // `#[inline(always)]` is obeyed even in unoptimised code.
        "inline" => !Tokens::new(attribute.to_token_stream()).has(&["always"]),
        name => HARMLESS_ATTRIBUTES.contains(&name),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The parts of the outline that differ if `$` in the source is replaced by `before` or by `after`.
    fn changes(source: &str, before: &str, after: &str) -> String {
        let [old, new] = [before, after].map(|text| Outline::of(&source.replace('$', text)));
        let (Some(old), Some(new)) = (old, new) else { return "the whole file".to_owned() };
        let is_changed = |(name, function): &(&String, &Function)| {
            old.functions.get(*name).is_none_or(|old| old.fingerprint != function.fingerprint)
        };
        let mut changes: Vec<&str> =
            new.functions.iter().filter(is_changed).map(|(name, _)| name.as_str()).collect();
        changes.extend((old.declarations != new.declarations).then_some("declarations"));
        changes.extend((old.test_declarations != new.test_declarations).then_some("test declarations"));
        changes.join(", ")
    }

    #[test]
    fn a_body_is_set_apart_only_if_it_has_a_symbol_and_no_other_effect() {
        let table = [
            ("fn f() { $ } fn g() {}", "f"),
            ("mod m { impl<T> A<T> { #[inline] pub fn f() { $ } } }", "m::A::f"),
            (
                "impl fmt::Display for A { fn fmt() { $ } } trait T { fn f() { $ } }",
                "<A as Display>::fmt, T::f",
            ),
            ("#[cfg(a)] fn f() { $ } #[cfg(b)] fn f() {}", "f"),
            ("fn f() { struct A; impl T for A { fn g() { $ } } }", "f"),
            ("fn f() { impl T for A { fn g() { $ } } }", "declarations"),
            ("fn f() { #[unsafe(no_mangle)] fn g() { $ } }", "declarations"),
            ("const fn f() { $ }", "declarations"),
            ("#[inline(always)] fn f() { $ }", "declarations"),
            ("#[cfg_attr(a, inline(always))] fn f() { $ }", "declarations"),
            ("#[unknown] impl A { fn f() { $ } }", "declarations"),
            ("wrap! { fn f() { $ } }", "declarations"),
            ("macro_rules! m { () => { $ } }", "declarations"),
            ("fn f() -> [u8; $] {}", "f, declarations"),
            ("#[cfg(test)] const A: u8 = $;", "test declarations"),
            ("const LINE: u32 = line!() + $;", "the whole file"),
            ("fn f() { include_str!(file!()); $ }", "the whole file"),
            ("fn $", "the whole file"),
        ];
        for (source, expected) in table {
            assert_eq!(changes(source, "1", "2"), expected, "{source}");
        }
    }

    #[test]
    fn a_comment_counts_only_where_a_macro_may_read_it() {
        let table = [
            ("//! $\n/// $\nfn f() { /* $ */ } #[derive(Clone)] struct A { /** $ */ a: u8 }", ""),
            ("#[derive(Parser)] struct A { /** $ */ a: u8 }", "declarations"),
            ("wrap! { /** $ */ struct A; }", "declarations"),
        ];
        for (source, expected) in table {
            assert_eq!(changes(source, "one", "two"), expected, "{source}");
        }
    }

    #[test]
    fn a_new_test_is_no_declaration_unless_it_can_affect_other_code() {
        let table = [
            ("fn f() {} $", "#[test] fn new() {}", "new"),
            ("use a::*; fn f() { new() } $", "#[test] fn new() {}", "new, declarations"),
            ("fn f() {} $", "#[cfg(test)] mod t { use super::*; #[test] fn new() {} }", "t::new"),
            ("#[cfg(test)] mod t { #[test] fn old() {} $ }", "#[test] fn new() {}", "t::new"),
            ("#[cfg(test)] mod t { #[test] fn old() {} $ }", "use a::b;", "t::old"),
            ("$", "#[cfg(test)] mod t { impl T for A {} }", "test declarations"),
        ];
        for (source, added, expected) in table {
            assert_eq!(changes(source, "", added), expected, "{added}");
        }
    }
}
