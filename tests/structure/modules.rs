//! Reads a crate's modules, and works out which module defines each item that another names.
//!
//! It goes by syntax alone, so it does not see a method call on a type that the module never names.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};

/// For each module, the modules whose items it names, and those items.
pub type Imports = BTreeMap<String, BTreeMap<String, BTreeSet<String>>>;

type Segments = Vec<String>;

/// How many re-exports are followed. It ends the search for a name such as `use toml::toml`, which leads to itself.
const MAX_HOPS: usize = 8;

/// Modules by their full path, such as `crate::files::location`.
#[derive(Default)]
pub struct Crate(BTreeMap<String, Module>);

#[derive(Default)]
struct Module {
    defined: BTreeSet<String>,
    /// The names that `use` brings in, and where from.
    aliases: Vec<(String, Segments)>,
    globs: Vec<Segments>,
    /// Every path in its code and in its private `use`s.
    mentions: BTreeSet<Segments>,
}

impl Crate {
    pub fn read(root: &Path) -> Self {
        let mut modules = Self::default();
        Reader::new(&mut modules, "crate".into(), root.parent().unwrap().into()).read_file(root);
        modules
    }

    pub fn imports(&self) -> Imports {
        let mut imports = Imports::new();
        for (user, module) in &self.0 {
            let definers = imports.entry(user.clone()).or_default();
            for path in &module.mentions {
                if let Some((definer, item)) = self.find_item(user, path, MAX_HOPS)
                    && definer != *user
                {
                    definers.entry(definer).or_default().insert(item);
                }
            }
        }
        imports
    }

    /// The module that defines what `path` names in `scope`, and its name there. `None` if it is not this crate's.
    fn find_item(&self, scope: &str, path: &[String], hops: usize) -> Option<(String, String)> {
        let hops = hops.checked_sub(1)?;
        let (name, rest) = path.split_first()?;
        if !rest.is_empty()
            && let Some(inner) = self.find_module(scope, &path[..1], MAX_HOPS)
        {
            return self.find_item(&inner, rest, hops + 1);
        }
        let module = &self.0[scope];
        if module.defined.contains(name) {
            return Some((scope.into(), name.clone()));
        }
        let by_alias = module.sources_of(name).find_map(|source| self.find_item(scope, source, hops));
        by_alias.or_else(|| {
            let mut globbed = module.globs.iter().filter_map(|glob| self.find_module(scope, glob, MAX_HOPS));
            globbed.find_map(|other| self.find_item(&other, path, hops))
        })
    }

    fn find_module(&self, scope: &str, path: &[String], hops: usize) -> Option<String> {
        let hops = hops.checked_sub(1)?;
        let mut found = scope.to_owned();
        for name in path {
            let child = format!("{found}::{name}");
            found = match name.as_str() {
                "crate" => "crate".into(),
                "self" => found,
                "super" => found.rsplit_once("::")?.0.into(),
                _ if self.0.contains_key(&child) => child,
                _ => self.0[&found].sources_of(name).find_map(|source| self.find_module(&found, source, hops))?,
            };
        }
        Some(found)
    }
}

impl Module {
    fn sources_of(&self, name: &str) -> impl Iterator<Item = &Segments> {
        self.aliases.iter().filter(move |(alias, _)| alias == name).map(|(_, source)| source)
    }
}

/// Fills in one module, and starts a reader for each child.
struct Reader<'a> {
    modules: &'a mut Crate,
    name: String,
    /// Where the files of its children are.
    folder: PathBuf,
}

impl<'a> Reader<'a> {
    fn new(modules: &'a mut Crate, name: String, folder: PathBuf) -> Self {
        modules.0.entry(name.clone()).or_default();
        Self { modules, name, folder }
    }

    fn module(&mut self) -> &mut Module {
        self.modules.0.get_mut(&self.name).unwrap()
    }

    fn read_file(&mut self, path: &Path) {
        let source = fs::read_to_string(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        let file = syn::parse_file(&source).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
        if !is_for_tests(&file.attrs) {
            self.read_items(&file.items);
        }
    }

    fn read_items(&mut self, items: &[syn::Item]) {
        for item in items {
            let (attributes, name) = attributes_and_name(item);
            if !is_for_tests(attributes) {
                self.module().defined.extend(name.map(ToString::to_string));
                self.visit_item(item);
            }
        }
    }

    fn read_use(&mut self, mut path: Segments, tree: &syn::UseTree, is_reexport: bool) {
        let (name, rename) = match tree {
            syn::UseTree::Path(step) => {
                path.push(step.ident.to_string());
                return self.read_use(path, &step.tree, is_reexport);
            }
            syn::UseTree::Group(group) => {
                for tree in &group.items {
                    self.read_use(path.clone(), tree, is_reexport);
                }
                return;
            }
            syn::UseTree::Glob(_) => return self.module().globs.push(path),
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        if name != "self" {
            path.push(name.to_string());
        }
        let alias = rename.or_else(|| path.last().cloned()).unwrap();
        if !is_reexport {
            self.module().mentions.insert(path.clone());
        }
        self.module().aliases.push((alias, path));
    }

    /// A macro's arguments have no known grammar, so every run of names joined by `::` counts as a path.
    fn read_tokens(&mut self, tokens: TokenStream) {
        let mut paths: Vec<Segments> = Vec::new();
        let mut punctuation = String::new();
        for token in tokens {
            match token {
                TokenTree::Punct(mark) => {
                    punctuation.push(mark.as_char());
                    continue;
                }
                TokenTree::Group(group) => self.read_tokens(group.stream()),
                TokenTree::Ident(name) => match (punctuation.as_str(), paths.last_mut()) {
                    ("::", Some(path)) => path.push(name.to_string()),
                    // A field or a method.
                    (".", _) => {}
                    _ => paths.push(vec![name.to_string()]),
                },
                TokenTree::Literal(_) => {}
            }
            punctuation.clear();
        }
        self.module().mentions.extend(paths);
    }
}

impl Visit<'_> for Reader<'_> {
    fn visit_item_mod(&mut self, item: &syn::ItemMod) {
        let folder = self.folder.join(item.ident.to_string());
        let mut child = Reader::new(self.modules, format!("{}::{}", self.name, item.ident), folder.clone());
        match &item.content {
            Some((_, items)) => child.read_items(items),
            None if folder.join("mod.rs").exists() => child.read_file(&folder.join("mod.rs")),
            None => child.read_file(&folder.with_extension("rs")),
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        let is_reexport = !matches!(item.vis, syn::Visibility::Inherited);
        self.read_use(Vec::new(), &item.tree, is_reexport);
    }

    fn visit_impl_item_fn(&mut self, function: &syn::ImplItemFn) {
        if !is_for_tests(&function.attrs) {
            visit::visit_impl_item_fn(self, function);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.module().mentions.insert(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.read_tokens(call.tokens.clone());
    }

    // The paths in these name no item.
    fn visit_attribute(&mut self, _: &syn::Attribute) {}
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}

fn attributes_and_name(item: &syn::Item) -> (&[syn::Attribute], Option<&syn::Ident>) {
    match item {
        syn::Item::Const(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Enum(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Fn(item) => (&item.attrs, Some(&item.sig.ident)),
        syn::Item::Macro(item) => (&item.attrs, item.ident.as_ref()),
        syn::Item::Static(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Struct(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Trait(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Type(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Union(item) => (&item.attrs, Some(&item.ident)),
        syn::Item::Impl(item) => (&item.attrs, None),
        syn::Item::Mod(item) => (&item.attrs, None),
        syn::Item::Use(item) => (&item.attrs, None),
        _ => (&[], None),
    }
}

fn is_for_tests(attributes: &[syn::Attribute]) -> bool {
    let lists = attributes.iter().filter_map(|attribute| attribute.meta.require_list().ok());
    let mut conditions =
        lists.filter(|list| list.path.is_ident("cfg")).map(|list| list.tokens.to_string().replace(' ', ""));
    conditions.any(|condition| condition == "test" || condition.starts_with("all(test,"))
}
