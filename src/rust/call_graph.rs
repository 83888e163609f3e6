//! Which functions and data of a linked executable refer to which others.
//!
//! A function has an edge to each function that it calls or takes the address of, and to the data that it uses.
//! Data has an edge to whatever it points to, so creating a trait object reaches every method in its vtable.
//!
//! Most constants have no symbol, so where one ends is unknown. They are split into nodes only where a new constant
//! certainly begins. Otherwise a pointer into the middle of a table would cut the table short.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use super::image::{self, Image, Role, Symbol, WORD};
use super::references;

pub struct Node {
    /// The demangled symbols at the node's address. There are several if the linker has merged equal functions.
    pub names: Vec<String>,
    /// The node is a static that can be changed.
    pub is_variable: bool,
    /// Indices into [`CallGraph::nodes`].
    pub edges: Vec<usize>,
}

pub struct CallGraph {
    pub nodes: Vec<Node>,
    /// The nodes that any code may use without naming them, such as the list of constructors.
    implicit_roots: Vec<usize>,
}

impl CallGraph {
    /// Returns `None` unless the file is an [`Image`] for x86-64 or Arm64.
    pub fn read(path: &Path) -> Option<Self> {
        let (image, symbols) = (Image::read(path)?, image::read_symbols(path)?);
        let scan = references::scanner(image.architecture)?;
        let mut names: HashMap<u64, Vec<String>> = HashMap::new();
        for symbol in &symbols {
            let name = format!("{:#}", rustc_demangle::demangle(&symbol.name));
            names.entry(symbol.range.start).or_default().push(name.replace("r#", ""));
        }
        let mut layout = Layout::new(&image, &symbols);
        let code_references: HashMap<u64, Vec<u64>> = layout
            .parts()
            .filter(|(_, role)| *role == Role::Code)
            .map(|(range, _)| {
                Some((range.start, scan(image.bytes(range.start, range.end - range.start)?, range.start)))
            })
            .collect::<Option<_>>()?;
        layout.split_constants(code_references.values().flatten().copied(), &names);

        let mut graph = Self { nodes: Vec::new(), implicit_roots: Vec::new() };
        for (range, role) in layout.parts() {
            let targets = match code_references.get(&range.start) {
                Some(references) => references.clone(),
                None => image::words(range.clone()).filter_map(|address| image.pointer(address)).collect(),
            };
            let mut edges: Vec<usize> = targets.into_iter().filter_map(|it| layout.node_at(it)).collect();
            edges.sort_unstable();
            edges.dedup();
            graph.implicit_roots.extend((role == Role::Other).then_some(graph.nodes.len()));
            let names = names.remove(&range.start).unwrap_or_default();
            graph.nodes.push(Node { names, is_variable: role == Role::Variables, edges });
        }
        Some(graph)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.nodes.iter().flat_map(|node| &node.names).map(String::as_str)
    }

    /// The indices of the nodes that code can reach if it starts at `roots`.
    pub fn reachable(&self, roots: &[usize]) -> Vec<usize> {
        let mut is_reached = vec![false; self.nodes.len()];
        let (mut reached, mut waiting) = (Vec::new(), [roots, &self.implicit_roots].concat());
        while let Some(index) = waiting.pop() {
            if !std::mem::replace(&mut is_reached[index], true) {
                reached.push(index);
                waiting.extend(&self.nodes[index].edges);
            }
        }
        reached
    }
}

/// How an image is divided into nodes.
struct Layout<'a> {
    image: &'a Image,
    /// The address at which each node starts, in order. A node ends where the next begins, or with its section.
    starts: Vec<u64>,
}

impl<'a> Layout<'a> {
    fn new(image: &'a Image, symbols: &[Symbol]) -> Self {
        let is_divisible = |address: &u64| {
            matches!(image.role_at(*address), Some(Role::Code | Role::Constants | Role::Variables))
        };
        let starts = symbols.iter().map(|symbol| symbol.range.start).filter(is_divisible);
        let ends_of_data = symbols.iter().map(|symbol| symbol.range.end);
        let ends_of_data = ends_of_data.filter(|&end| image.role_at(end) == Some(Role::Constants));
        let sections =
            image.sections.iter().filter(|it| !matches!(it.role, Role::PlainConstants | Role::OffsetTable));
        let mut layout = Self { image, starts: Vec::new() };
        layout.split_at(starts.chain(ends_of_data).chain(sections.map(|section| section.range.start)));
        layout
    }

    fn split_at(&mut self, addresses: impl IntoIterator<Item = u64>) {
        self.starts.extend(addresses);
        self.starts.sort_unstable();
        self.starts.dedup();
    }

    /// Starts a node at each panic location and vtable that something refers to. These two are most of the unnamed
    /// constants, and can be recognised by their content.
    fn split_constants(
        &mut self,
        code_references: impl Iterator<Item = u64>,
        names: &HashMap<u64, Vec<String>>,
    ) {
        let image = self.image;
        let data = image.sections.iter().filter(|it| !matches!(it.role, Role::Code | Role::PlainConstants));
        let pointers = data.flat_map(image::Section::words).filter_map(|address| image.pointer(address));
        let is_vtable = |address: u64| {
            let drops =
                |function: u64| Some(names.get(&function)?.iter().any(|name| name.contains("::drop_")));
            let [destructor, size, alignment] = [0, 1, 2].map(|index| image.word(address + index * WORD));
            let has_destructor = destructor? == 0 || drops(image.pointer(address)?)?;
            let has_method = image.role_at(image.pointer(address + 3 * WORD)?) == Some(Role::Code);
            Some(
                has_destructor
                    && has_method
                    && alignment?.is_power_of_two()
                    && size?.is_multiple_of(alignment?),
            )
        };
        let is_unnamed = |address: u64| {
            let start = self.starts[self.starts.partition_point(|&start| start <= address) - 1];
            !names.contains_key(&start) || image.symbols_have_no_size()
        };
        let starts: Vec<u64> = code_references
            .chain(pointers)
            .filter(|&address| image.role_at(address) == Some(Role::Constants) && is_unnamed(address))
            .filter(|&address| image.is_location(address) || is_vtable(address) == Some(true))
            .collect();
        self.split_at(starts);
    }

    /// Each node's addresses, and the role of its section.
    fn parts(&self) -> impl Iterator<Item = (Range<u64>, Role)> {
        self.starts.iter().enumerate().filter_map(|(index, &start)| {
            let section = self.image.section_at(start)?;
            let next = self.starts.get(index + 1).copied().unwrap_or(u64::MAX);
            Some((start..next.min(section.range.end), section.role))
        })
    }

    /// The index of the node that a reference to `address` leads to.
    fn node_at(&self, address: u64) -> Option<usize> {
        let address = match self.image.role_at(address)? {
            Role::OffsetTable => self.image.pointer(address)?,
            _ => address,
        };
        match (self.image.role_at(address)?, self.starts.binary_search(&address)) {
            (_, Ok(index)) => Some(index),
            // Only a function's own jumps lead into the middle of it.
            (Role::Code | Role::PlainConstants | Role::OffsetTable, Err(_)) => None,
            (_, Err(next)) => Some(next - 1),
        }
    }
}
